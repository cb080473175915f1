// The memory of an allocated window: one segment for each host, or else each member's own.
#pragma once

#include "windows/window.hpp"

namespace weft {

/// Gives this member memory that no other maps. Throws an Error.
void allocate_privately(Window &window);

/// Replaces that by a segment which all of `ranks`, the members on this host, map. They all call it,
/// and all get the same answer: nothing, or why it could not be.
std::optional<std::string> allocate_together(Window &window, const std::vector<int> &ranks,
                                             bool contiguous);

} // namespace weft
