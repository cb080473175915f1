#include "agent/executable.hpp"

#include <link.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace weft::run {

namespace {

/// The shared libraries that a native ELF file names. None for a script or anything damaged.
Words needed_libraries(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    const auto read_at = [&](uint64_t offset, auto &record) {
        file.seekg(static_cast<std::streamoff>(offset));
        return file.read(reinterpret_cast<char *>(&record), sizeof record).good();
    };
    ElfW(Ehdr) header{};
    if (!read_at(0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) { return {}; }

    ElfW(Shdr) section{};
    for (size_t i = 0; section.sh_type != SHT_DYNAMIC; ++i) {
        if (i == header.e_shnum || !read_at(header.e_shoff + i * sizeof section, section)) {
            return {};
        }
    }
    ElfW(Shdr) strings{};
    if (!read_at(header.e_shoff + section.sh_link * sizeof strings, strings)) { return {}; }

    Words libraries;
    ElfW(Dyn) entry{};
    for (uint64_t at = section.sh_offset; read_at(at, entry) && entry.d_tag != DT_NULL;
         at += sizeof entry) {
        if (entry.d_tag != DT_NEEDED) { continue; }
        file.seekg(static_cast<std::streamoff>(strings.sh_offset + entry.d_un.d_val));
        std::getline(file, libraries.emplace_back(), '\0');
    }
    return libraries;
}

/// The replacing module refuses these too, even behind a script, but only once ranks have started.
void refuse_other_abis(const std::string &path, const std::string &name) {
    for (const std::string &library : needed_libraries(path)) {
        const bool is_mpi =
            lists("libmpi libmpich libmpi_abi", library.substr(0, library.find(".so.")));
        if (is_mpi && !lists("libmpi.so.12 libmpich.so.12 libmpi.so.40 libmpi_abi.so.1", library)) {
            throw CannotStart(
                1, fmt::format("{} needs {}, whose ABI Weft does not have; rebuild it with weftcc",
                               name, library));
        }
    }
}

} // namespace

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
        if (!fs::is_regular_file(status) || access(path.c_str(), X_OK) != 0) { continue; }
        if (program.replace_mpi) { refuse_other_abis(path, name); }
        return path;
    }
    if (exists) {
        throw CannotStart(CannotStart::not_runnable,
                          fmt::format("{} is not an executable file", quote(name)));
    }
    throw CannotStart(CannotStart::not_found, fmt::format("the program {} was not found{}", quote(name),
                                                          bare ? " in PATH" : ""));
}

bool is_bare_script(const std::string &executable) {
    std::string start(256, '\0');
    std::ifstream file(executable, std::ios::binary);
    start.resize(file.read(start.data(), std::ssize(start)).gcount());
    return file.is_open() && !start.starts_with("#!") && start.find('\0') == std::string::npos;
}

Words arguments_for(const Program &program, const std::string &executable) {
    Words argv = program.argv;
    const std::filesystem::path from_origin = std::filesystem::path(program.origin) / argv[0];
    if (program.directory != program.origin && executable == from_origin) { argv[0] = executable; }
    return argv;
}

} // namespace weft::run
