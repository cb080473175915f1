// The text of a setting, checked against its declaration.
#pragma once

#include <weft/plugin/plugin.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

/// What goes in weft_value::number. Throws an Error that names `variable` and the valid values.
int64_t parse_value(const weft_parameter &parameter, std::string_view variable, std::string_view text);

/// WEFT_<KIND>_<NAME>_, in capitals.
std::string variable_prefix(std::string_view kind, std::string_view plugin);

/// The words of a list, in lower case. Commas and spaces both separate them.
std::vector<std::string> split_list(std::string_view list);

std::string join(std::span<const std::string> words, std::string_view separator = ", ");
std::string lower_case(std::string_view text);

/// The candidate that takes the fewest edits to reach from `word`.
std::string nearest(std::string_view word, std::span<const std::string> candidates);

} // namespace weft
