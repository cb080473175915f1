#include "poller.hpp"

#include <sys/timerfd.h>

#include <algorithm>

namespace weft::tcp {

Poller::Poller()
    : epoll_(kit::check(epoll_create1(EPOLL_CLOEXEC), "cannot make an epoll set")),
      timer_(kit::check(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
                        "cannot make a timer")) {
    epoll_event event{.events = EPOLLIN, .data = {.fd = timer_.get()}};
    kit::check(epoll_ctl(fd(), EPOLL_CTL_ADD, timer_.get(), &event), "cannot watch a timer");
}

std::span<const epoll_event> Poller::poll() {
    return std::span(events_).first(std::max(0, epoll_wait(fd(), events_.data(), events_.size(), 0)));
}

void Poller::wake_at(Clock::time_point time) {
    if (time >= wake_) { return; }
    wake_ = time;
    const int64_t nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
    itimerspec setting{};
    setting.it_value = {.tv_sec = nanoseconds / std::nano::den,
                        .tv_nsec = nanoseconds % std::nano::den};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

bool Poller::take_timer(int fd) {
    uint64_t expiries = 0;
    if (fd != timer_.get() || read(fd, &expiries, sizeof expiries) < 0) { return false; }
    wake_ = Clock::time_point::max();
    return true;
}

void Watched::reset(kit::Fd socket) {
    leave();
    socket_ = std::move(socket);
}

kit::Fd Watched::release() {
    leave();
    return std::move(socket_);
}

void Watched::leave() noexcept {
    if (std::exchange(events_, 0) == 0) { return; }
    epoll_ctl(poller_.fd(), EPOLL_CTL_DEL, get(), nullptr);
    poller_.links_[get()] = nullptr;
}

void Watched::change(uint32_t events) {
    poller_.links_.resize(std::max<size_t>(poller_.links_.size(), get() + 1));
    epoll_event event{.events = events, .data = {.fd = get()}};
    kit::check(epoll_ctl(poller_.fd(), events_ == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, get(), &event),
               "cannot watch a socket");
    poller_.links_[get()] = link_;
    events_ = events;
}

} // namespace weft::tcp
