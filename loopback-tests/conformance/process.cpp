#include "process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

namespace conform {

using weft::kit::check;
using weft::kit::Fd;

Process::Process(const std::function<void()> &body, int stop_signal)
    : stop_signal_(stop_signal), errors_(check(memfd_create("errors", MFD_CLOEXEC), "memfd_create")) {
    // Unlike a pipe, a socket can be written after the child's death without a SIGPIPE.
    std::array<int, 2> ends{};
    check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    const Fd child_input(ends[0]);
    input_.reset(ends[1]);
    check(pipe2(ends.data(), O_CLOEXEC), "pipe");
    output_.reset(ends[0]);
    const Fd child_output(ends[1]);

    std::fflush(nullptr);
    pid_ = check(fork(), "fork");
    if (pid_ > 0) { return; }
    prctl(PR_SET_PDEATHSIG, stop_signal);
    dup2(child_input.get(), STDIN_FILENO);
    dup2(child_output.get(), STDOUT_FILENO);
    dup2(errors_.get(), STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    body();
    _exit(EXIT_FAILURE);
}

Process::~Process() {
    stop();
    for (int waited = 0; !ended(); ++waited) {
        if (waited == 5000) { kill(pid_, SIGKILL); }
        usleep(1000);
    }
}

void Process::signal(int number) const {
    if (pid_ > 0) { kill(pid_, number); }
}

void Process::stop() {
    if (stop_signal_ != 0) { signal(std::exchange(stop_signal_, 0)); }
}

std::vector<std::string> Process::read_lines() {
    std::array<char, 16384> piece{};
    const ssize_t size = read(output_.get(), piece.data(), piece.size());
    if (size <= 0) {
        output_.reset();
        return {};
    }
    partial_.append(piece.data(), static_cast<size_t>(size));
    std::vector<std::string> lines;
    for (size_t end = 0; (end = partial_.find('\n')) != partial_.npos; partial_.erase(0, end + 1)) {
        lines.push_back(partial_.substr(0, end));
    }
    return lines;
}

void Process::write(std::string_view text) {
    send(input_.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

std::string Process::errors() const {
    std::string text(size_t{16} << 10, '\0');
    text.resize(static_cast<size_t>(check(pread(errors_.get(), text.data(), text.size(), 0), "read")));
    return text;
}

bool Process::ended() {
    if (pid_ > 0 && waitpid(pid_, &status_, WNOHANG) != 0) { pid_ = 0; }
    return pid_ == 0;
}

std::string Process::fate() const {
    if (WIFEXITED(status_)) { return fmt::format("an exit with status {}", WEXITSTATUS(status_)); }
    return fmt::format("signal {} ({})", WTERMSIG(status_), strsignal(WTERMSIG(status_)));
}

void execute(const std::vector<std::string> &command) {
    std::vector<char *> words;
    words.reserve(command.size() + 1);
    for (const std::string &word : command) { words.push_back(const_cast<char *>(word.c_str())); }
    words.push_back(nullptr);
    execvp(words[0], words.data());
    fmt::print(stderr, "cannot run {}: {}\n", words[0], std::strerror(errno));
    _exit(127);
}

bool isolate_network() {
    if (unshare(CLONE_NEWNET) < 0) {
        const uid_t user = geteuid();
        const gid_t group = getegid();
        if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0) { return false; }
        std::ofstream("/proc/self/setgroups") << "deny";
        std::ofstream("/proc/self/uid_map") << fmt::format("{0} {0} 1", user);
        std::ofstream("/proc/self/gid_map") << fmt::format("{0} {0} 1", group);
    }
    const Fd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ifreq loopback{};
    std::strcpy(loopback.ifr_name, "lo");
    loopback.ifr_flags = IFF_UP;
    return ioctl(control.get(), SIOCSIFFLAGS, &loopback) == 0;
}

} // namespace conform
