#include "io/event_loop.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace weft::run {

EventLoop::EventLoop() : epoll_(kit::check(epoll_create1(EPOLL_CLOEXEC), "epoll")) {}

void EventLoop::watch(int fd, Action Watch::*which, Action action) {
    Watch &watch = watches_[fd];
    const auto interest = [&] {
        return (watch.readable ? EPOLLIN : 0U) | (watch.writable ? EPOLLOUT : 0U);
    };
    const uint32_t before = interest();
    watch.*which = std::move(action);
    epoll_event event{.events = interest(), .data = {.fd = fd}};

    if (event.events == 0) {
        watches_.erase(fd);
        if (files_.erase(fd) == 0 && before != 0) {
            epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
        }
    } else if (event.events != before && !files_.contains(fd)) {
        const int result =
            epoll_ctl(epoll_.get(), before == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, &event);
        if (result < 0 && errno == EPERM) {
            files_.insert(fd);
        } else {
            kit::check(result, "epoll");
        }
    }
}

void EventLoop::run(int fd, Action Watch::*which) {
    const auto found = watches_.find(fd);
    if (found == watches_.end()) { return; }
    const Action action = found->second.*which; // A copy outlives the watch.
    if (action) { action(); }
}

void EventLoop::turn() {
    int64_t wait = files_.empty() ? -1 : 0;
    if (wait != 0 && !timers_.empty()) {
        const auto left = timers_.begin()->first.first - Clock::now();
        wait = std::clamp<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(left).count(), 0,
                                   INT32_MAX);
    }
    std::array<epoll_event, 64> events{};
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(wait));
    if (count < 0 && errno != EINTR) { kit::check(count, "epoll"); }

    for (int i = 0; i < count; ++i) {
        const epoll_event &event = events.at(i);
        if ((event.events & ~EPOLLOUT) != 0) { run(event.data.fd, &Watch::readable); }
        if ((event.events & ~EPOLLIN) != 0) { run(event.data.fd, &Watch::writable); }
    }
    for (const int fd : std::set(files_)) {
        run(fd, &Watch::readable);
        run(fd, &Watch::writable);
    }
    while (!timers_.empty() && timers_.begin()->first.first <= Clock::now()) {
        timers_.extract(timers_.begin()).mapped()();
    }
}

void Timer::set(Clock::duration delay, Action action) {
    cancel();
    due_ = Clock::now() + delay;
    loop_.timers_[{due_, this}] = std::move(action);
}

Signals::Signals(EventLoop &loop, const std::vector<int> &numbers,
                 std::function<void(const signalfd_siginfo &)> handler) {
    signal(SIGCHLD, SIG_DFL); // If it was inherited as ignored, children leave no status.
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) { sigaddset(&set, number); }
    fd_.reset(kit::check(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC), "signalfd"));
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, nullptr);

    loop.on_readable(fd_.get(), [fd = fd_.get(), handler = std::move(handler)] {
        signalfd_siginfo info{};
        if (read(fd, &info, sizeof info) == sizeof info) { handler(info); }
    });
}

} // namespace weft::run
