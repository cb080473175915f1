// One descriptor that stands for all of a plugin's sockets and its timer, for the host to sleep on.
#pragma once

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <chrono>
#include <cstdint>
#include <span>
#include <vector>
#include <weft/kit/fd.hpp>

namespace weft::kit {

/// An epoll set. Failures throw std::system_error.
class Epoll {
public:
    Epoll() : set_(check(epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll set")) {}

    [[nodiscard]] int fd() const { return set_.get(); }

    void add(int fd, uint32_t events = EPOLLIN) { control(EPOLL_CTL_ADD, fd, events); }
    void change(int fd, uint32_t events) { control(EPOLL_CTL_MOD, fd, events); }

    /// Closing alone leaves a descriptor in the set for as long as a forked child has a copy.
    void remove(int fd) noexcept { epoll_ctl(set_.get(), EPOLL_CTL_DEL, fd, nullptr); }

    /// What is ready, each with its descriptor in `data.fd`, valid until the next call. Handling one
    /// event may close the descriptor of a later one, so a handler must bear being called for nothing.
    std::span<const epoll_event> poll(int timeout_ms = 0) noexcept {
        const int count = epoll_wait(fd(), ready_.data(), static_cast<int>(ready_.size()), timeout_ms);
        return std::span(ready_).first(static_cast<size_t>(std::max(count, 0)));
    }

private:
    void control(int operation, int fd, uint32_t events) {
        epoll_event event{.events = events, .data = {.fd = fd}};
        check(epoll_ctl(set_.get(), operation, fd, &event), "cannot watch a descriptor");
    }

    Fd set_;
    std::array<epoll_event, 64> ready_{};
};

/// A descriptor that is readable from a set time until it is set again.
class Timer {
public:
    using Clock = std::chrono::steady_clock;
    static constexpr Clock::time_point never = Clock::time_point::max();

    Timer() : timer_(check(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), "cannot make a timer")) {}
    explicit Timer(Epoll &set) : Timer() { set.add(fd()); }

    [[nodiscard]] int fd() const { return timer_.get(); }

    void set(Clock::time_point time) noexcept {
        due_ = time;
        itimerspec setting{};
        if (time != never) {
            // Zero would turn it off.
            const int64_t ns =
                std::max<int64_t>(time.time_since_epoch() / std::chrono::nanoseconds(1), 1);
            setting.it_value = {.tv_sec = ns / std::nano::den, .tv_nsec = ns % std::nano::den};
        }
        timerfd_settime(fd(), TFD_TIMER_ABSTIME, &setting, nullptr);
    }

    /// Keeps an earlier time, so that many deadlines can share the timer. When it expires, clear it and
    /// give it those that remain.
    void expire_by(Clock::time_point time) noexcept {
        if (time < due_) { set(time); }
    }

    void clear() noexcept { set(never); }

private:
    Fd timer_;
    Clock::time_point due_ = never;
};

template <class Owner> class Watched;

/// An epoll set that finds the owner of a socket in constant time.
template <class Owner> class Poller : public Epoll {
public:
    /// Null unless a Watched with an owner has that descriptor in the set now.
    [[nodiscard]] Owner *owner_of(int fd) const {
        return static_cast<size_t>(fd) < owners_.size() ? owners_[fd] : nullptr;
    }

private:
    friend class Watched<Owner>;
    std::vector<Owner *> owners_; ///< By descriptor.
};

/// A socket and its place in a Poller, which it gives up before it closes.
template <class Owner> class Watched {
public:
    explicit Watched(Poller<Owner> &poller, Owner *owner = nullptr) : poller_(poller), owner_(owner) {}
    Watched(const Watched &) = delete;
    Watched &operator=(const Watched &) = delete;
    ~Watched() { leave(); }

    [[nodiscard]] int get() const { return socket_.get(); }
    explicit operator bool() const { return static_cast<bool>(socket_); }

    /// Closes the present socket, and takes another, not yet watched.
    void reset(Fd socket = {}) noexcept {
        leave();
        socket_ = std::move(socket);
    }

    Fd release() noexcept {
        leave();
        return std::move(socket_);
    }

    void watch(uint32_t events = EPOLLIN) {
        if (events != events_) { change(events); }
    }

    void leave() noexcept {
        if (std::exchange(events_, 0) == 0) { return; }
        poller_.remove(get());
        poller_.owners_[get()] = nullptr;
    }

private:
    [[gnu::noinline]] void change(uint32_t events) {
        assert(socket_ && events != 0);
        poller_.owners_.resize(std::max<size_t>(poller_.owners_.size(), get() + 1));
        if (events_ == 0) {
            poller_.add(get(), events);
        } else {
            poller_.change(get(), events);
        }
        poller_.owners_[get()] = owner_;
        events_ = events;
    }

    Poller<Owner> &poller_;
    Owner *owner_;
    Fd socket_;
    uint32_t events_ = 0; ///< 0 while it is not in the set.
};

} // namespace weft::kit
