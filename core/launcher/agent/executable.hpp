// Finds a program's file on this host, and checks that it can run.
#pragma once

#include "io/channel.hpp"

namespace weft::run {

/// Why a rank cannot start, with the exit status that a shell gives for the like.
struct CannotStart : std::runtime_error {
    static constexpr int not_runnable = 126;
    static constexpr int not_found = 127;

    CannotStart(int status, const std::string &why) : std::runtime_error(why), status(status) {}
    int status;
};

/// An absolute path. A bare name is looked for in `search_path`, then in the program's directory.
/// Links are kept, since a program may depend on its name, as Python does in a virtual environment.
std::string find_executable(const Program &program, std::string_view search_path);

/// Text with no #! line, which a shell would run itself.
bool is_bare_script(const std::string &executable);

/// The program's arguments. Its name gives way to `executable` if that was found where the job was
/// asked for, and the rank runs elsewhere: programs look for their own files by that name.
Words arguments_for(const Program &program, const std::string &executable);

} // namespace weft::run
