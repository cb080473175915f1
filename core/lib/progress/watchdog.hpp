// The timer that wakes the progress thread once the program has stopped making progress itself.
//
// A program that communicates keeps putting it off, so the thread never runs and takes no CPU from it.
#pragma once

#include <chrono>
#include <weft/kit/fd.hpp>

namespace weft {

using Clock = std::chrono::steady_clock;

class Watchdog {
public:
    /// Until then, the rest does nothing.
    void open();
    void close();
    [[nodiscard]] bool is_open() const { return static_cast<bool>(timer_); }
    [[nodiscard]] int fd() const { return timer_.get(); }

    /// With the mutex, as a call leaves. In a hurry, the usual delay would spoil an overlap.
    void arm(bool hurry);

    /// With the mutex: the next `arm` sets the timer afresh.
    void disarm() { armed_ = false; }

    /// The program has just made progress.
    void postpone(Clock::time_point now) {
        if (now >= renew_at_) { renew(now); }
    }

    /// For the thread, with the mutex.
    bool expired();

    /// From any thread.
    void fire() { set(std::chrono::nanoseconds(1)); }

private:
    void renew(Clock::time_point now);
    void set(std::chrono::nanoseconds delay);

    kit::Fd timer_;
    bool armed_ = false;
    Clock::time_point renew_at_ = Clock::time_point::max();
};

} // namespace weft
