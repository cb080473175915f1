#pragma once

#include <algorithm>
#include <string_view>

namespace weft {

/// Removes the first line of a file's text, whichever system's line ends it has.
inline std::string_view take_line(std::string_view &text) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
    // On any line, because files get joined with cat.
    if (line.starts_with("\xEF\xBB\xBF")) { line.remove_prefix(3); }
    return line;
}

} // namespace weft
