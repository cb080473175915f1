// One thread, epoll and timers: what both the launcher and its agents run on.
#pragma once

#include <sys/signalfd.h>

#include <chrono>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>
#include <weft/kit/fd.hpp>

namespace weft::run {

using Action = std::function<void()>;
using Clock = std::chrono::steady_clock;

/// An action may destroy the object that set it.
class EventLoop {
public:
    EventLoop();

    /// A null action ends the watch. That must come before the descriptor is closed.
    void on_readable(int fd, Action action) { watch(fd, &Watch::readable, std::move(action)); }
    void on_writable(int fd, Action action) { watch(fd, &Watch::writable, std::move(action)); }

    /// Waits for events or a timer, and runs their actions.
    void turn();

private:
    friend class Timer;
    struct Watch {
        Action readable;
        Action writable;
    };
    using Deadline = std::pair<Clock::time_point, const class Timer *>;

    void watch(int fd, Action Watch::*which, Action action);
    void run(int fd, Action Watch::*which);

    kit::Fd epoll_;
    std::unordered_map<int, Watch> watches_;
    std::set<int> files_; ///< Always ready, so epoll refuses them.
    std::map<Deadline, Action> timers_;
};

class Timer {
public:
    explicit Timer(EventLoop &loop) : loop_(loop) {}
    Timer(const Timer &) = delete;
    ~Timer() { cancel(); }

    /// Replaces what was set before.
    void set(Clock::duration delay, Action action);
    void cancel() { loop_.timers_.erase({due_, this}); }
    [[nodiscard]] bool is_set() const { return loop_.timers_.contains({due_, this}); }

private:
    EventLoop &loop_;
    Clock::time_point due_;
};

/// Turns signals into events. It also blocks SIGPIPE, so that a write to nobody just fails.
class Signals {
public:
    Signals(EventLoop &loop, const std::vector<int> &numbers,
            std::function<void(const signalfd_siginfo &)> handler);

private:
    kit::Fd fd_;
};

} // namespace weft::run
