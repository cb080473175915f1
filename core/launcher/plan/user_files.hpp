// Hostfiles, rankfiles and app files, as people save them.
#pragma once

#include <functional>

#include "text.hpp"

namespace weft::run {

/// Refuses a file that is missing, or too large to be one of these.
std::string read_user_file(const std::string &path);

/// Calls `parse` with the words and the number of each line that has any, and adds file and line to its
/// refusals.
void for_each_line(std::string_view text, std::string_view path,
                   const std::function<void(const std::vector<std::string_view> &, int)> &parse);

/// The same, where quotes hold a word together and a backslash joins lines. Nothing is expanded.
void for_each_command(std::string_view text, std::string_view path,
                      const std::function<void(const Words &)> &parse);

} // namespace weft::run
