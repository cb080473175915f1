#include "reach/carrier.hpp"

#include <fcntl.h>

#include <csignal>
#include <filesystem>

#include "io/process.hpp"

namespace weft::run {
namespace {

class ChildCarrier final : public Carrier {
public:
    ChildCarrier(EventLoop &loop, pid_t pid, kit::Fd channel, kit::Fd errors, Events events)
        : pid_(pid), channel_(loop, std::move(channel), events.bytes),
          errors_(loop, std::move(errors), events.errors), ended_(std::move(events.ended)) {}

    void write(std::string_view bytes) override { channel_.write(bytes); }
    void drain_errors() override { errors_.drain(); }
    void close() override { channel_.close(); }

    void kill(int signal) override {
        if (pid_ != 0) { ::kill(-pid_, signal); }
    }

    void on_exit(pid_t pid, int status) override {
        if (pid != pid_) { return; }
        pid_ = 0;
        channel_.drain();
        channel_.close();
        errors_.drain();
        ended_(describe_end(status));
    }

private:
    pid_t pid_;
    Stream channel_, errors_;
    std::function<void(const std::string &)> ended_;
};

/// As exec would. Held open in a copy, the launcher's sockets would hide its death.
void close_own_descriptors() {
    std::vector<int> descriptors;
    std::error_code ignored;
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
        descriptors.push_back(std::stoi(entry.path().filename()));
    }
    for (const int fd : descriptors) {
        if (fcntl(fd, F_GETFD) == FD_CLOEXEC) { ::close(fd); }
    }
}

} // namespace

Carrier::Maker by_command(EventLoop &loop, Words command, const Environment &environment) {
    return [&loop, command = std::move(command),
            variables = assignments(environment)](Carrier::Events events) {
        Pipe channel = Pipe::both_ways(), errors = Pipe::from_child();
        const int theirs = channel.theirs.get();
        const Child child = start_process({.path = command[0],
                                           .argv = command,
                                           .environment = variables,
                                           .descriptors = {{theirs, STDIN_FILENO},
                                                           {theirs, STDOUT_FILENO},
                                                           {errors.theirs.get(), STDERR_FILENO}}});
        return std::make_unique<ChildCarrier>(loop, child.pid, std::move(channel.ours),
                                              std::move(errors.ours), std::move(events));
    };
}

Carrier::Maker by_fork(EventLoop &loop, std::function<int()> serve) {
    return [&loop, serve = std::move(serve)](Carrier::Events events) {
        Pipe channel = Pipe::both_ways();
        const pid_t pid = kit::check(fork(), "fork");
        if (pid == 0) {
            dup2(channel.theirs.get(), STDIN_FILENO);
            dup2(channel.theirs.get(), STDOUT_FILENO);
            close_own_descriptors();
            _exit(serve());
        }
        return std::make_unique<ChildCarrier>(loop, pid, std::move(channel.ours), kit::Fd(),
                                              std::move(events));
    };
}

} // namespace weft::run
