#include "progress/watchdog.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include <utility>

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr auto usual_delay = 1500us;
constexpr auto hurried_delay = 30us;

// Setting a timer takes a few microseconds, so it is done as late as is safe.
constexpr auto renew_after = 1100us;

} // namespace

void Watchdog::open() {
    timer_.reset(
        kit::check(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create"));
    arm(false);
}

void Watchdog::close() {
    timer_.reset();
    armed_ = false;
    renew_at_ = Clock::time_point::max();
}

void Watchdog::arm(bool hurry) {
    if (!timer_ || std::exchange(armed_, true)) { return; }
    if (!hurry) { return renew(Clock::now()); }
    renew_at_ = {};
    set(hurried_delay);
}

void Watchdog::renew(Clock::time_point now) {
    renew_at_ = now + renew_after;
    set(usual_delay);
}

bool Watchdog::expired() {
    uint64_t count = 0;
    if (read(timer_.get(), &count, sizeof count) <= 0) { return false; }
    armed_ = false;
    return true;
}

void Watchdog::set(std::chrono::nanoseconds delay) {
    const itimerspec once{.it_interval = {}, .it_value = {.tv_sec = 0, .tv_nsec = delay.count()}};
    timerfd_settime(timer_.get(), 0, &once, nullptr);
}

} // namespace weft
