#include "progress/wait.hpp"

#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

namespace weft {
namespace {

using namespace std::chrono_literals;

// A wait this long is not for a neighbour's quick reply, so it can afford to look further.
constexpr auto linked_sweep_after = 5us;
constexpr auto full_sweep_after = 25us;

} // namespace

void Waiter::end() noexcept {
    unlink();
    if (engine_.handlers.on_wait) { engine_.handlers.on_wait(*this, true); }
}

void Waiter::back_off(bool events) noexcept {
    turns_ = 0;
    const Clock::time_point now = Clock::now();
    if (!linked()) {
        began = now;
        engine_.waiters.push_back(*this);
    }
    if (engine_.handlers.on_wait) { engine_.handlers.on_wait(*this, false); }
    const bool was_idle = std::exchange(idle_, true);
    if (!was_idle) {
        idle_since_ = now;
        engine_.note_activity();
    }

    const Clock::duration idle = now - idle_since_;
    const Clock::duration spin = engine_.crowded ? 0s : engine_.spin_;
    const bool should_sleep = was_idle && (idle >= spin + engine_.yield_ || !activity.spins);
    if (should_sleep && !engine_.sleeper_) { return sleep(); }

    const Clock::duration since_full = now - engine_.last_full_;
    // Where ranks take turns, most of a wait is the others' time, and a system call would be theirs
    // too.
    if (idle >= full_sweep_after && since_full >= full_sweep_after && !engine_.crowded) {
        engine_.sweep_next(Engine::Sweep::full);
    } else if (idle >= linked_sweep_after || since_full >= Engine::full_sweep_interval) {
        engine_.sweep_next(Engine::Sweep::linked);
    }
    let_others_in(!events && idle >= spin);
}

/// If another thread has gone to sleep on the descriptors and nothing has happened since this one
/// looked, this one sleeps behind it.
void Waiter::let_others_in(bool yield) {
    if (!engine_.threaded) {
        if (yield) { sched_yield(); }
        return;
    }
    const uint64_t seen = engine_.activity_;
    engine_.lock.unlock();
    if (yield) { sched_yield(); }
    engine_.lock.lock();

    const auto has_news = [&] { return !engine_.sleeper_ || engine_.activity_ != seen; };
    if (!has_news()) {
        if (const auto until = prepare_to_sleep()) {
            engine_.woken_.wait_until(engine_.lock, *until, has_news);
        }
    }
    engine_.kick_sleeper();
}

/// When to wake at the latest, or nothing if the wait may be over already.
std::optional<Clock::time_point> Waiter::prepare_to_sleep() {
    if (engine_.handlers.before_sleep(activity)) { return std::nullopt; }
    const Clock::time_point now = Clock::now();
    Clock::time_point until =
        std::min(activity.deadline, now + (activity.polled ? Engine::first_sleep : 1h));
    if (engine_.hang_ > 0s && !reported_) {
        until = std::min(until, began + engine_.hang_);
        reported_ = now >= began + engine_.hang_;
        if (reported_) { engine_.handlers.on_hang(*this); }
    }
    return until;
}

void Waiter::sleep() {
    engine_.sweep_next(Engine::Sweep::full);
    const auto until = prepare_to_sleep();
    const Clock::duration limit = until ? engine_.arm(*until - Clock::now()) : 0s;
    if (limit <= 0s || sleep_on_descriptors(limit)) { idle_ = false; }
}

/// Sleeps for all waiters, and says whether something woke it.
bool Waiter::sleep_on_descriptors(Clock::duration limit) {
    std::vector<pollfd> fds = engine_.descriptors();
    const size_t watch_count = engine_.watches.size();
    const size_t first_watch = fds.size() - watch_count;
    fds.push_back({engine_.kick_.get(), POLLIN, 0});
    for (const Waiter &waiter : engine_.waiters) { fds.push_back({waiter.activity.fd, POLLIN, 0}); }

    engine_.sleeper_ = true;
    if (engine_.threaded) { engine_.lock.unlock(); }
    const bool woken = sleep_on(fds, limit);
    if (engine_.threaded) { engine_.lock.lock(); }
    engine_.sleeper_ = false;

    if (eventfd_t count = 0; std::exchange(engine_.kicked_, false)) {
        eventfd_read(engine_.kick_.get(), &count);
    }
    if (engine_.threaded) { engine_.woken_.notify_all(); }
    if (std::ranges::any_of(std::span(fds).subspan(first_watch, watch_count), &pollfd::revents)) {
        engine_.last_watched_ = {};
    }
    return woken;
}

} // namespace weft
