#include "plugins/parameters.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <optional>

#include "base/site_file.hpp"
#include "error.hpp"

namespace weft {
namespace {

std::optional<int64_t> index_in(std::string_view list, const std::string &word) {
    const std::vector<std::string> words = split_list(list);
    const auto found = std::find(words.begin(), words.end(), word);
    if (found == words.end()) { return std::nullopt; }
    return found - words.begin();
}

std::optional<int64_t> parse_number(const weft_parameter &parameter, std::string_view text) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc()) { return std::nullopt; }

    if (const std::string unit(trim({end, text.end()})); !unit.empty()) {
        const auto index = index_in("k kb kib m mb mib g gb gib", unit);
        if (parameter.type != WEFT_PARAMETER_BYTES || !index ||
            __builtin_mul_overflow(number, int64_t{1024} << (*index / 3 * 10), &number)) {
            return std::nullopt;
        }
    }
    if (number < parameter.minimum || number > parameter.maximum) { return std::nullopt; }
    return number;
}

size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j < row.size(); ++j) {
            const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
            diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
        }
    }
    return row.back();
}

} // namespace

int64_t parse_value(const weft_parameter &parameter, std::string_view variable, std::string_view text) {
    const std::string word = lower_case(trim(text));
    const auto invalid = [&](const std::string &valid) {
        return Error(WEFT_ERR_SETTING, "{}={:?} is not valid; use {}", variable, text, valid);
    };
    switch (parameter.type) {
    case WEFT_PARAMETER_INTEGER:
    case WEFT_PARAMETER_BYTES:
        if (const auto number = parse_number(parameter, word)) { return *number; }
        throw invalid(
            fmt::format("a whole number from {} to {}{}", parameter.minimum, parameter.maximum,
                        parameter.type == WEFT_PARAMETER_BYTES ? " (K, M or G may follow)" : ""));
    case WEFT_PARAMETER_BOOLEAN:
        if (const auto index = index_in("0 1 no yes false true off on", word)) { return *index % 2; }
        throw invalid("one of: 1, yes, true, on, 0, no, false, off");
    case WEFT_PARAMETER_CHOICE: {
        const char *choices = parameter.choices != nullptr ? parameter.choices : "";
        if (const auto index = index_in(choices, word)) { return *index; }
        throw invalid("one of: " + join(split_list(choices)));
    }
    default: return 0;
    }
}

std::string variable_prefix(std::string_view kind, std::string_view plugin) {
    std::string prefix = fmt::format("WEFT_{}_{}_", kind, plugin);
    for (char &letter : prefix) { letter = static_cast<char>(std::toupper(uint8_t(letter))); }
    return prefix;
}

std::vector<std::string> split_list(std::string_view list) {
    constexpr std::string_view separators = ", \t\r\n";
    std::vector<std::string> words;
    for (size_t first = 0; (first = list.find_first_not_of(separators, first)) != list.npos;) {
        const size_t end = list.find_first_of(separators, first);
        words.push_back(lower_case(list.substr(first, end - first)));
        first = end;
    }
    return words;
}

std::string join(std::span<const std::string> words, std::string_view separator) {
    std::string text;
    for (const std::string &word : words) {
        if (&word != words.data()) { text += separator; }
        text += word;
    }
    return text;
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char &letter : lower) { letter = static_cast<char>(std::tolower(uint8_t(letter))); }
    return lower;
}

std::string nearest(std::string_view word, std::span<const std::string> candidates) {
    const std::string lower = lower_case(word);
    std::string best;
    size_t least = SIZE_MAX;
    for (const std::string &candidate : candidates) {
        if (const size_t distance = edit_distance(lower, lower_case(candidate)); distance < least) {
            least = distance;
            best = candidate;
        }
    }
    return best;
}

} // namespace weft
