// Starts processes, and describes their ends.
#pragma once

#include <sys/types.h>

#include "text.hpp"

namespace weft::run {

struct Command {
    std::string path; ///< Without a slash, it is looked for in our own PATH.
    Words argv;
    Words environment;
    std::vector<std::pair<int, int>> descriptors; ///< Ours, and the number that each gets in the child.
    std::string directory{};
    std::vector<int> cpus{};
    bool must_bind = false;
    /// A rank gets a process group and dies with us. Any other command gets a session, which shields
    /// it from the terminal's signals.
    bool is_rank = false;
};

struct Child {
    pid_t pid;
    std::vector<int> cpus; ///< Its real affinity as it began.
};

/// Returns once the child runs its program, or throws std::system_error.
Child start_process(const Command &command);

/// Gives this process all the descriptors that it may have. Children get the former limit.
void raise_descriptor_limit();

Environment current_environment();

/// Of a status from waitpid: "exited with status 3", "was killed by SIGSEGV (Segmentation fault)".
std::string describe_end(int status);

/// Of the same: what a shell would give as `$?`.
int exit_code(int status);

} // namespace weft::run
