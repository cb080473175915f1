#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <numeric>
#include <utility>

namespace weft {
namespace {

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

std::string upper_case(std::string_view text) {
    std::string upper(text);
    for (char &letter : upper) { letter = static_cast<char>(std::toupper(uint8_t(letter))); }
    return upper;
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

std::string format_ranges(std::span<const uint64_t> numbers) {
    std::vector<std::string> ranges;
    for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) { ++last; }
        ranges.push_back(first == last ? std::to_string(numbers[first])
                                       : fmt::format("{}-{}", numbers[first], numbers[last]));
    }
    return join(ranges, ",");
}

void print_line(std::string_view text) { std::fputs(fmt::format("weft: {}\n", text).c_str(), stderr); }

} // namespace weft
