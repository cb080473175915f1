// A device's epoll set and its timer.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <chrono>
#include <span>
#include <vector>
#include <weft/kit/fd.hpp>

namespace weft::tcp {

using Clock = std::chrono::steady_clock;

class Link;

class Poller {
public:
    Poller();

    [[nodiscard]] int fd() const { return epoll_.get(); }

    /// What is ready now, each with its descriptor in `data.fd`. Handling one event may close the
    /// descriptor of a later one, so a handler must bear being called for nothing.
    std::span<const epoll_event> poll();

    /// The link that watches a descriptor, if any does.
    [[nodiscard]] Link *link_of(size_t fd) const { return fd < links_.size() ? links_[fd] : nullptr; }

    /// Makes the timer ready at `time`, unless it is set for earlier.
    void wake_at(Clock::time_point time);

    /// Whether `fd` is the timer, which is then unset.
    bool take_timer(int fd);

private:
    friend class Watched;

    kit::Fd epoll_;
    kit::Fd timer_;
    Clock::time_point wake_ = Clock::time_point::max();
    std::vector<Link *> links_;
    std::array<epoll_event, 64> events_{};
};

/// A socket and its place in the epoll set. Closing alone would not give that place up while a forked
/// child has the socket too.
class Watched {
public:
    explicit Watched(Poller &poller, Link *link = nullptr) : poller_(poller), link_(link) {}
    Watched(const Watched &) = delete;
    Watched &operator=(const Watched &) = delete;
    ~Watched() { leave(); }

    [[nodiscard]] int get() const { return socket_.get(); }
    explicit operator bool() const { return static_cast<bool>(socket_); }

    /// Closes the present socket, and takes another, not yet watched.
    void reset(kit::Fd socket = {});
    kit::Fd release();

    void watch(uint32_t events) {
        if (events != events_) { change(events); }
    }
    void leave() noexcept;

private:
    void change(uint32_t events);

    Poller &poller_;
    Link *link_;
    kit::Fd socket_;
    uint32_t events_ = 0;
};

} // namespace weft::tcp
