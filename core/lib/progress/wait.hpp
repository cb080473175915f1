// A wait: it spins, then yields, then sleeps. docs/architecture.md has the diagram.
#pragma once

#include <optional>
#include <span>

#include "progress/engine.hpp"

struct weft_request;

namespace weft {

/// What a thread waits for.
struct Activity {
    const char *name = ""; ///< For reports, when `requests` does not say it.
    std::span<weft_request *const> requests{};
    bool needs_all = true; ///< Of the requests.
    int fd = -1;           ///< Its being readable may end the wait.
    bool polled = false;   ///< Nothing will wake the thread for it.
    bool spins = true;     ///< Spinning pays: the answer comes through a transport.
    Clock::time_point deadline = Clock::time_point::max();
};

class Waiter : public Hook {
public:
    const Activity &activity;
    Clock::time_point began; ///< Set once it is among the engine's waiters.
    size_t late = 0;         ///< For a profile: the first request that was last seen unfinished.

    Waiter(Engine &engine, const Activity &what) : activity(what), engine_(engine) {}
    Waiter(const Waiter &) = delete;
    Waiter &operator=(const Waiter &) = delete;
    ~Waiter() {
        if (linked()) { end(); }
    }

    void after_turn(bool events) {
        if (events) { idle_ = false; }
        if (++turns_ >= engine_.patience_) { back_off(events); }
    }

private:
    void end() noexcept;
    void back_off(bool events) noexcept;
    void let_others_in(bool yield);
    void sleep();
    bool sleep_on_descriptors(Clock::duration limit);
    std::optional<Clock::time_point> prepare_to_sleep();

    Engine &engine_;
    uint32_t turns_ = 0;
    bool idle_ = false;
    bool reported_ = false;
    Clock::time_point idle_since_;
};

/// Makes progress until `done`. The caller holds the Guard.
template <class Done>
[[gnu::always_inline]] inline void wait(Engine &engine, const Activity &activity, Done done) {
    if (done()) { return; }
    const uint32_t flags = activity.requests.size() > 1 ? WEFT_PROGRESS_MANY : 0;
    for (Waiter waiter(engine, activity);;) {
        const bool events = engine.turn(flags);
        if (done()) { return; }
        waiter.after_turn(events);
    }
}

} // namespace weft
