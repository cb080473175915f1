#include "agent/executable.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace weft::run {

std::string find_executable(const Program &program, std::string_view search_path) {
    namespace fs = std::filesystem;
    const fs::path directory = program.directory;
    if (access((directory / ".").c_str(), X_OK) != 0) {
        throw CannotStart(
            1, fmt::format("cannot enter the directory {}: {}", program.directory, strerror(errno)));
    }

    const std::string &name = program.argv[0];
    const bool bare = name.find('/') == name.npos;
    std::vector<fs::path> candidates;
    for (const std::string_view folder : split(bare ? search_path : "", ":")) {
        candidates.push_back(directory / folder / name);
    }
    candidates.push_back(directory / name);
    candidates.push_back(fs::path(program.origin) / name);

    bool exists = false;
    for (const fs::path &path : candidates) {
        std::error_code error;
        const fs::file_status status = fs::status(path, error);
        exists = exists || fs::exists(status);
        if (fs::is_regular_file(status) && access(path.c_str(), X_OK) == 0) { return path; }
    }
    if (exists) {
        throw CannotStart(CannotStart::not_runnable,
                          fmt::format("{} is not an executable file", quote(name)));
    }
    throw CannotStart(CannotStart::not_found, fmt::format("the program {} was not found{}", quote(name),
                                                          bare ? " in PATH" : ""));
}

} // namespace weft::run
