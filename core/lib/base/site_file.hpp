// The site's defaults: NAME=value lines in etc/weft.conf under the prefix.
#pragma once

#include <fmt/core.h>

#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/lines.hpp"
#include "base/trim.hpp"

namespace weft {

struct Assignment {
    std::string value;
    std::string origin; ///< For people: "environment", "default", or a file and line.
};

/// A missing file is an empty one. Lines may be written as for a shell, with `export` and quotes.
inline std::map<std::string, Assignment> read_site_file(const std::string &prefix) {
    const std::string path = prefix + "/etc/weft.conf";
    std::map<std::string, Assignment> assignments;
    std::ifstream file(path);
    const std::string contents{std::istreambuf_iterator<char>(file), {}};
    if (contents.find('\0') != std::string::npos) {
        throw std::runtime_error(path + " is UTF-16 or not text; save it as UTF-8");
    }
    std::string_view text = contents;
    for (int number = 1; !text.empty(); ++number) {
        std::string_view line = take_line(text);
        line = trim(line.substr(0, line.find('#')));
        if (line.starts_with("export ")) { line.remove_prefix(7); }
        if (line.empty()) { continue; }

        const std::string origin = fmt::format("{}:{}", path, number);
        const size_t equals = line.find('=');
        if (equals == std::string_view::npos) {
            throw std::runtime_error(fmt::format("{}: expected NAME=value, found {:?}", origin, line));
        }
        std::string_view value = trim(line.substr(equals + 1));
        if (value.size() > 1 && value[0] == value.back() && (value[0] == '"' || value[0] == '\'')) {
            value = value.substr(1, value.size() - 2);
        }
        assignments[std::string(trim(line.substr(0, equals)))] = {std::string(value), origin};
    }
    return assignments;
}

} // namespace weft
