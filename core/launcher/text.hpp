// The pieces of text that every parser and message here is made of.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/trim.hpp"

namespace weft::run {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

/// Input that cannot be used. The message is one line for the user.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <class... Args> [[noreturn]] void refuse(fmt::format_string<Args...> format, Args &&...args) {
    throw Refusal(fmt::format(format, std::forward<Args>(args)...));
}

/// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const Words &words, std::string_view separator);

/// Whether `word` is one of `words`, which spaces separate.
bool lists(std::string_view words, std::string_view word);

std::string lower(std::string_view text);

/// In quotes, with invisible bytes escaped, and cut short if long.
std::string quote(std::string_view text);

/// "1 rank", "2 ranks".
std::string count_of(int64_t count, std::string_view noun);

std::optional<int64_t> to_number(std::string_view text);

/// Refuses anything but a whole number within the bounds, calling it `what`.
int64_t number(std::string_view text, std::string_view what, int64_t least, int64_t most);

/// Ascending numbers as "0-3,7", and back. Reading skips whatever is malformed or not below `limit`.
std::string format_ranges(const std::vector<int> &numbers);
std::vector<int> parse_ranges(std::string_view text, int limit);

/// The same notation as a user types it, in any order. Refuses all else.
std::vector<int> parse_list(std::string_view text, int limit);

/// For a shell. It quotes only where it must, so that a plain path also suits a command that uses none.
std::string for_shell(const std::string &word);

/// Empty if the variable is not set.
std::string value_of(const Environment &environment, const std::string &name);
Environment parse_environment(const Words &assignments);
Words assignments(const Environment &environment);

/// A line of `key=value` fields, as PMI and the control channel have. It refers to the line.
class Fields {
public:
    /// The field named `tail` takes the rest of the line, spaces included.
    Fields(std::string_view line, std::string_view tail);

    /// Empty if absent.
    std::string_view operator[](std::string_view key) const;

    /// The same, and the words after it up to the next field.
    [[nodiscard]] std::string_view with_spaces(std::string_view key) const;

private:
    struct Field {
        std::string_view key;
        std::string_view value;
        std::string_view with_spaces;
    };

    [[nodiscard]] Field find(std::string_view key) const;

    std::vector<Field> fields_;
};

/// Cuts a stream into lines.
class Lines {
public:
    static constexpr size_t limit = size_t{64} << 10;

    /// The lines that `bytes` completes. Refuses one that is longer than the limit.
    Words add(std::string_view bytes);

private:
    std::string partial_;
};

} // namespace weft::run
