// Lists of words, and lines for people.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/trim.hpp"

namespace weft {

/// The words of a list, in lower case. Commas and spaces both separate them.
std::vector<std::string> split_list(std::string_view list);

std::string join(std::span<const std::string> words, std::string_view separator = ", ");
std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

/// The candidate that takes the fewest edits to reach from `word`.
std::string nearest(std::string_view word, std::span<const std::string> candidates);

/// Such as "0-3,7", for rising numbers.
std::string format_ranges(std::span<const uint64_t> numbers);

/// Writes "weft: text" to stderr as one piece, so that ranks' lines do not mix.
void print_line(std::string_view text);

} // namespace weft
