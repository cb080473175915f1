// All the state of a rank.
#pragma once

#include <optional>

#include "process/job.hpp"
#include "progress/thread.hpp"

namespace weft {

struct Process {
    // These serve before and after the job too.
    Engine engine;
    Requests requests{engine};
    Blocks blocks;
    Control control{engine};
    ProgressThread progress_thread{engine};
    Overrides overrides;
    std::optional<std::vector<Setting>> listed_settings; ///< Once the program has asked.

    /// After a failed start it stays, with its modex open, so that the launcher sees this rank's exit
    /// as the failure that it is.
    std::optional<Job> job;
    bool ever_joined = false;
    bool in_job = false;

    /// These throw an Error. The caller holds no lock.
    void join(bool threaded);
    void leave();

    [[noreturn]] void abort(int status, const char *message);
};

/// The library's one global. It is never destroyed: exit handlers and other threads may still use Weft
/// while the process ends. A test may point it at each of many ranks in turn.
[[gnu::visibility("hidden")]] extern Process *process;

} // namespace weft
