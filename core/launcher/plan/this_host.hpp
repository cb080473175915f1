// The many names of the host that weftrun runs on.
#pragma once

#include "text.hpp"

namespace weft::run {

const std::string &this_host();

/// Also by its short or its full name, or by a loopback address.
bool is_this_host(std::string_view name);

} // namespace weft::run
