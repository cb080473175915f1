#include "io/process.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <weft/kit/fd.hpp>

#include "plan/survey.hpp"

namespace weft::run {
namespace {

std::optional<rlimit> former_descriptor_limit;

std::vector<char *> c_strings(const Words &words) {
    std::vector<char *> pointers;
    for (const std::string &word : words) { pointers.push_back(const_cast<char *>(word.c_str())); }
    pointers.push_back(nullptr);
    return pointers;
}

/// Memory that the child shares with us until it execs. It must not allocate.
struct Launch {
    const Command &command;
    std::vector<char *> argv = c_strings(command.argv);
    std::vector<char *> environment = c_strings(command.environment);
    CpuSet cpus{command.cpus};
    const char *failed_step = nullptr;
    int error = 0;

    void step(const char *name, int result) {
        if (result >= 0) { return; }
        failed_step = name;
        error = errno;
        _exit(127);
    }

    [[noreturn]] void become_child() {
        step("setsid", command.is_rank ? setpgid(0, 0) : setsid());
        if (command.is_rank) { prctl(PR_SET_PDEATHSIG, SIGKILL); }
        for (const auto &[ours, number] : command.descriptors) { step("dup2", dup2(ours, number)); }
        if (!command.directory.empty()) { step("chdir", chdir(command.directory.c_str())); }
        const int bound = command.cpus.empty() ? 0 : sched_setaffinity(0, CpuSet::bytes, cpus.get());
        if (command.must_bind) { step("binding", bound); }
        sched_getaffinity(0, CpuSet::bytes, cpus.get());
        if (former_descriptor_limit) { setrlimit(RLIMIT_NOFILE, &*former_descriptor_limit); }

        // A shell starts background jobs with some of these ignored, and exec would keep that.
        for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGPIPE}) { signal(number, SIG_DFL); }
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        // A rank's path is resolved, and execvpe would hand a binary for another CPU to the shell.
        const auto exec = command.is_rank ? execve : execvpe;
        step("exec", exec(command.path.c_str(), argv.data(), environment.data()));
        _exit(127);
    }

    // posix_spawn can set neither affinity nor the death signal, and fork would copy our page tables.
    [[gnu::noinline]] pid_t start() {
        const pid_t pid = vfork(); // NOLINT(bugprone-unsafe-functions)
        if (pid == 0) { become_child(); }
        return kit::check(pid, "fork");
    }
};

} // namespace

Child start_process(const Command &command) {
    Launch launch{command};
    const pid_t pid = launch.start();
    if (launch.failed_step != nullptr) {
        waitpid(pid, nullptr, 0);
        throw std::system_error(launch.error, std::generic_category(), launch.failed_step);
    }
    return {pid, launch.cpus.list()};
}

void raise_descriptor_limit() {
    rlimit limit{};
    if (former_descriptor_limit || getrlimit(RLIMIT_NOFILE, &limit) != 0) { return; }
    former_descriptor_limit = limit;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

Environment current_environment() {
    Words words;
    for (char **entry = environ; *entry != nullptr; ++entry) { words.emplace_back(*entry); }
    return parse_environment(words);
}

std::string describe_end(int status) {
    if (!WIFSIGNALED(status)) { return fmt::format("exited with status {}", WEXITSTATUS(status)); }
    const int number = WTERMSIG(status);
    const char *name = sigabbrev_np(number);
    return fmt::format("was killed by {} ({}{})",
                       name ? fmt::format("SIG{}", name) : fmt::format("signal {}", number),
                       strsignal(number), WCOREDUMP(status) ? ", core dumped" : "");
}

int exit_code(int status) { return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status); }

} // namespace weft::run
