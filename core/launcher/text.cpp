#include "text.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

namespace weft::run {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
        const size_t end = text.find_first_of(separators, at);
        pieces.push_back(text.substr(at, end - at));
        at = end;
    }
    return pieces;
}

std::string join(const Words &words, std::string_view separator) {
    std::string text;
    for (const std::string &word : words) {
        if (&word != words.data()) { text += separator; }
        text += word;
    }
    return text;
}

bool lists(std::string_view words, std::string_view word) {
    return std::ranges::count(split(words, " "), word) > 0;
}

std::string lower(std::string_view text) {
    std::string result(text);
    for (char &c : result) { c = static_cast<char>(std::tolower(static_cast<unsigned char>(c))); }
    return result;
}

std::string quote(std::string_view text) {
    constexpr size_t longest = 200;
    return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

std::string count_of(int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<int64_t> to_number(std::string_view text) {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end()) { return std::nullopt; }
    return value;
}

int64_t number(std::string_view text, std::string_view what, int64_t least, int64_t most) {
    const auto value = to_number(text);
    if (!value || *value < least || *value > most) {
        refuse("{} must be a whole number from {} to {}, not {}", what, least, most, quote(text));
    }
    return *value;
}

std::string format_ranges(const std::vector<int> &numbers) {
    Words ranges;
    for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
        while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) { ++last; }
        ranges.push_back(first == last ? std::to_string(numbers[first])
                                       : fmt::format("{}-{}", numbers[first], numbers[last]));
    }
    return join(ranges, ",");
}

std::vector<int> parse_ranges(std::string_view text, int limit) {
    std::vector<int> numbers;
    for (const std::string_view range : split(text, ",\n")) {
        const size_t dash = range.find('-');
        const auto first = to_number(range.substr(0, dash));
        const auto last = to_number(range.substr(dash + 1));
        if (!first || !last || (!numbers.empty() && *first <= numbers.back())) { continue; }
        for (int64_t n = *first; n <= *last && n < limit; ++n) {
            numbers.push_back(static_cast<int>(n));
        }
    }
    return numbers;
}

std::vector<int> parse_list(std::string_view text, int limit) {
    std::set<int> numbers;
    for (const std::string_view range : split(text, ", ")) {
        const size_t dash = range.find('-');
        const auto first = to_number(range.substr(0, dash)), last = to_number(range.substr(dash + 1));
        if (!first || !last || *first > *last || *last >= limit) {
            refuse("{} is not a number below {}, or a range of them", quote(range), limit);
        }
        for (int64_t number = *first; number <= *last; ++number) {
            numbers.insert(static_cast<int>(number));
        }
    }
    if (numbers.empty()) { refuse("expected numbers, found {}", quote(text)); }
    return {numbers.begin(), numbers.end()};
}

std::string for_shell(const std::string &word) {
    const auto plain = [](unsigned char c) {
        return std::isalnum(c) || std::string_view("/._-+").find(c) != std::string_view::npos;
    };
    if (std::ranges::all_of(word, plain)) { return word; }
    std::string quoted = "'";
    for (const char c : word) { quoted += c == '\'' ? "'\\''" : std::string(1, c); }
    return quoted + '\'';
}

std::string value_of(const Environment &environment, const std::string &name) {
    const auto found = environment.find(name);
    return found == environment.end() ? "" : found->second;
}

Environment parse_environment(const Words &assignments) {
    Environment environment;
    for (const std::string &word : assignments) {
        const size_t equals = word.find('=');
        if (equals != word.npos) { environment[word.substr(0, equals)] = word.substr(equals + 1); }
    }
    return environment;
}

Words assignments(const Environment &environment) {
    Words words;
    for (const auto &[name, value] : environment) {
        words.push_back(fmt::format("{}={}", name, value));
    }
    return words;
}

Fields::Fields(std::string_view line, std::string_view tail) {
    for (const std::string_view word : split(line, " \t\r")) {
        const size_t equals = word.find('=');
        if (equals == word.npos) {
            if (!fields_.empty()) {
                fields_.back().with_spaces = {fields_.back().value.begin(), word.end()};
            }
            continue;
        }
        const std::string_view key = word.substr(0, equals);
        const std::string_view value(word.begin() + equals + 1, key == tail ? line.end() : word.end());
        fields_.push_back({.key = key, .value = value, .with_spaces = value});
        if (key == tail) { break; }
    }
}

Fields::Field Fields::find(std::string_view key) const {
    for (const Field &field : fields_) {
        if (field.key == key) { return field; }
    }
    return {};
}

std::string_view Fields::operator[](std::string_view key) const { return find(key).value; }

std::string_view Fields::with_spaces(std::string_view key) const { return find(key).with_spaces; }

Words Lines::add(std::string_view bytes) {
    Words lines;
    for (;;) {
        const size_t end = bytes.find('\n');
        partial_ += bytes.substr(0, end);
        if (partial_.size() >= limit) {
            partial_.clear();
            refuse("a line longer than the limit of {} bytes", limit);
        }
        if (end == bytes.npos) { return lines; }
        lines.push_back(std::exchange(partial_, {}));
        bytes.remove_prefix(end + 1);
    }
}

} // namespace weft::run
