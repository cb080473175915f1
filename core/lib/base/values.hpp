// The text of a setting, checked against its declaration.
#pragma once

#include <weft/plugin/plugin.h>

#include <cstdint>
#include <string_view>

namespace weft {

/// What goes in weft_value::number. Throws an Error that names `variable` and the valid values.
int64_t parse_value(const weft_parameter &parameter, std::string_view variable, std::string_view text);

} // namespace weft
