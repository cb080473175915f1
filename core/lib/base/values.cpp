#include "base/values.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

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

} // namespace weft
