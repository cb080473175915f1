#include "process/process.hpp"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/text.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

/// Waits up to a second for the launcher to empty a pipe. On an abort, Hydra drops what it has not
/// read.
void let_launcher_read(int fd) {
    struct stat file{};
    if (fstat(fd, &file) != 0 || !S_ISFIFO(file.st_mode)) { return; }
    for (int waited = 0, unread = 0; waited < 1000 && ioctl(fd, FIONREAD, &unread) == 0 && unread > 0;
         ++waited) {
        usleep(1000);
    }
}

/// Only eight bits of a status reach the parent, and a failure must not turn into 0.
int exit_code(int status) { return status != 0 && status % 256 == 0 ? 1 : status & 0xff; }

void start_progress_thread(Process &own) {
    try {
        own.progress_thread.start();
    } catch (const std::system_error &error) {
        print_line(fmt::format("{}no progress thread, so messages move only inside calls: {}",
                               own.job->log_prefix(), error.what()));
        return;
    }
    pthread_atfork([] { process->progress_thread.before_fork(); },
                   [] { process->progress_thread.after_fork_in_parent(); },
                   [] { process->progress_thread.after_fork_in_child(); });
    // What `exit` goes on to destroy may be a buffer of the program's, or a plugin's library.
    std::atexit([] { process->progress_thread.halt(); });
}

} // namespace

Process *process = new Process;

void Process::join(bool threaded) {
    if (std::exchange(ever_joined, true)) {
        throw Error(WEFT_ERR_STATE, "weft_init has been called before");
    }
    control.open();
    job.emplace(requests, blocks, control, overrides).join();
    if (threaded) { engine.allow_threads(); }
    in_job = true;
    if (job->settings["PROGRESS_THREAD"].number != 0) { start_progress_thread(*this); }
}

void Process::leave() {
    progress_thread.stop();
    const Guard guard(engine);
    const std::optional<Error> failure = job->leave();
    in_job = false;
    job.reset();
    control.close();
    if (failure) { throw Error(*failure); }
}

void Process::abort(int status, const char *message) {
    if (message != nullptr) { print_line((job ? job->log_prefix() : "") + message); }
    std::fflush(nullptr);
    if (in_job) {
        engine.lock.seize(200ms);
        let_launcher_read(STDOUT_FILENO);
        let_launcher_read(STDERR_FILENO);
    }
    if (in_job) { job->modex.abort(status, message != nullptr ? message : "weft_abort"); }
    _exit(exit_code(status));
}

} // namespace weft
