#include "progress.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>

#include "diagnosis/report.hpp"
#include "job.hpp"
#include "messages/protocol.hpp"
#include "peers/directory.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t turns_between_clock_reads = 512;
constexpr uint32_t spinning_patience = 128;
constexpr uint32_t ticks_to_cool = 16;

// A full sweep costs a system call for each device, which this interval keeps under 1% of the time.
constexpr auto full_interval = 200us;
constexpr auto watch_interval = 20ms;

// A wait this long is not for a neighbour's quick reply, so it can afford to look further.
constexpr auto linked_sweep_after = 5us;
constexpr auto full_sweep_after = 25us;

// What the plugin ABI promises of the first sleep.
constexpr Clock::duration nap = 1ms;

} // namespace

void Engine::configure(const Settings &settings) {
    spin_ = std::chrono::microseconds(settings["SPIN_MICROSECONDS"].number);
    yield_ = std::chrono::microseconds(settings["YIELD_MICROSECONDS"].number);
    hang_ = std::chrono::seconds(settings["HANG_SECONDS"].number);
}

void Engine::allow_threads() {
    kick_ = kit::Fd(kit::check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
    threaded = true;
    set_crowded(crowded);
}

void Engine::set_crowded(bool is_crowded) {
    crowded = is_crowded;
    patience_ = crowded || threaded ? 1 : spinning_patience;
}

void Engine::lock() {
    mutex_.lock();
    kick_sleeper();
}

void Engine::unlock() {
    note_activity();
    mutex_.unlock();
}

/// Whatever this thread does next may change what the sleeper should wait for.
void Engine::kick_sleeper() {
    if (sleeper_ && !std::exchange(kicked_, true)) { eventfd_write(kick_.get(), 1); }
}

void Engine::note_activity() {
    ++activity_;
    napped_ = false;
}

void Engine::make_hot(Device &device) {
    device.hot = true;
    device.quiet_ticks = 0;
    hot.push_back(&device);
}

/// A device that stays quiet while another works is left out of most turns, so that idle sockets add
/// no system call to a spin on shared memory.
void Engine::cool() {
    const auto &devices = job->devices;
    if (std::none_of(devices.begin(), devices.end(), [](auto &device) { return device->stirred; })) {
        return;
    }
    for (const auto &device : devices) {
        device->quiet_ticks = std::exchange(device->stirred, false) ? 0 : device->quiet_ticks + 1;
        if (device->hot && (device->quiet_ticks >= ticks_to_cool || device->links == 0)) {
            device->hot = false;
            std::erase(hot, device.get());
        }
    }
}

void Engine::sweep_next(Sweep sweep) {
    sweep_ = std::max(sweep_, sweep);
    wide_turn_at_ = 0;
}

bool Engine::wide_turn() noexcept {
    wide_turn_at_ = turns + turns_between_clock_reads;
    const Clock::time_point now = Clock::now();
    const bool tick = now - last_full_ >= full_interval;
    const Sweep sweep = std::exchange(sweep_, Sweep::hot);
    const bool full = tick || sweep == Sweep::full;

    bool events = false;
    for (const auto &device : job->devices) {
        if (!full && !device->hot && (sweep == Sweep::hot || device->links == 0)) { continue; }
        if (device->poll(full ? WEFT_PROGRESS_FULL : 0)) {
            events = true;
            heat(*device);
        }
    }
    if (full) { last_full_ = now; }
    if (tick) { cool(); }
    if (now - last_watched_ >= watch_interval) {
        last_watched_ = now;
        events |= serve_watches();
        events |= fail_hopeless();
        directory.dial_awaited();
    }
    return run_chores() || events;
}

bool Engine::glance() noexcept {
    sweep_next(Sweep::linked);
    return turn();
}

void Engine::yield() {
    if (threaded) { unlock(); }
    sched_yield();
    if (threaded) { lock(); }
}

bool Engine::run_chores() noexcept {
    fresh_chores_ = false;
    bool events = false;
    // Chores come and go as they run, so a marker shows where this round ends.
    chores_.push_back(end_of_round_);
    while (chores_.begin().at != &end_of_round_) { events |= chores_.pop_front().run(); }
    end_of_round_.unlink();
    return events || fresh_chores_;
}

bool Engine::serve_watches() {
    bool events = false;
    for (const Watch watch : std::vector(watches)) {
        pollfd readable{watch.fd, POLLIN, 0};
        if (poll(&readable, 1, 0) <= 0) { continue; }
        watch.on_readable();
        events = true;
    }
    return events;
}

Sleep Engine::arm() {
    Sleep depth = fresh_chores_ ? Sleep::never : Sleep::soundly;
    for (Chore &chore : chores_) { depth = std::min(depth, chore.arm()); }
    for (const auto &device : job->devices) {
        if (device->ops.arm == nullptr) {
            depth = std::min(depth, Sleep::briefly);
        } else if (depth != Sleep::never && device->ops.arm(device->handle) != WEFT_OK) {
            depth = Sleep::never;
        }
    }
    return depth;
}

/// Says whether something woke it.
bool Engine::sleep(Clock::duration limit) {
    std::vector<pollfd> fds{{kick_.get(), POLLIN, 0}};
    for (const Waiter &waiter : waiters) { fds.push_back({waiter.activity.fd, POLLIN, 0}); }
    for (const auto &device : job->devices) {
        if (device->ops.arm != nullptr) { fds.push_back({device->info.fd, POLLIN, 0}); }
    }
    const size_t first_watch = fds.size();
    for (const Watch &watch : watches) { fds.push_back({watch.fd, POLLIN, 0}); }

    const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
    const timespec timeout{seconds.count(), std::chrono::nanoseconds(limit - seconds).count()};
    sleeper_ = true;
    if (threaded) { mutex_.unlock(); }
    const int ready = ppoll(fds.data(), fds.size(), &timeout, nullptr);
    if (threaded) { mutex_.lock(); }
    sleeper_ = false;

    if (eventfd_t count = 0; std::exchange(kicked_, false)) { eventfd_read(kick_.get(), &count); }
    if (threaded) { woken_.notify_all(); }
    const auto watched = std::span(fds).subspan(first_watch);
    if (std::any_of(watched.begin(), watched.end(), [](const pollfd &fd) { return fd.revents != 0; })) {
        last_watched_ = {};
    }
    return ready > 0;
}

void Waiter::rest(bool events) noexcept {
    turns_ = 0;
    const Clock::time_point now = Clock::now();
    if (!linked()) {
        began = now;
        engine.waiters.push_back(*this);
    }
    const bool busy = !std::exchange(idle_, true);
    if (busy) {
        idle_since_ = now;
        engine.note_activity();
    }

    const Clock::duration idle = now - idle_since_;
    const Clock::duration spin = engine.crowded ? 0s : engine.spin_;
    const bool weary = !busy && (idle >= spin + engine.yield_ || !activity.patient);
    if (weary && !engine.sleeper_) { return sleep(); }

    if (idle >= full_sweep_after && now - engine.last_full_ >= full_sweep_after) {
        engine.sweep_next(Engine::Sweep::full);
    } else if (idle >= linked_sweep_after || now - engine.last_full_ >= full_interval) {
        engine.sweep_next(Engine::Sweep::linked);
    }
    step_aside(!events && idle >= spin);
}

/// Lets other processes and threads in. If a thread has gone to sleep on the descriptors and nothing
/// has happened since this one looked, this one sleeps behind it.
void Waiter::step_aside(bool yield) {
    if (!engine.threaded) {
        if (yield) { sched_yield(); }
        return;
    }
    const uint64_t seen = engine.activity_;
    engine.mutex_.unlock();
    if (yield) { sched_yield(); }
    std::unique_lock held(engine.mutex_);

    const auto stirred = [&] { return !engine.sleeper_ || engine.activity_ != seen; };
    if (!stirred()) {
        if (const auto until = prepare_to_sleep()) { engine.woken_.wait_until(held, *until, stirred); }
    }
    engine.kick_sleeper();
    held.release();
}

/// When to wake at the latest, or nothing if the wait may be over already.
std::optional<Clock::time_point> Waiter::prepare_to_sleep() {
    if (fail_hopeless(activity.requests, activity.needs_all)) { return std::nullopt; }
    const Clock::time_point now = Clock::now();
    Clock::time_point until = std::min(activity.deadline, now + (activity.polled ? nap : 1h));
    if (engine.hang_ > 0s && !reported_) {
        until = std::min(until, began + engine.hang_);
        reported_ = now >= began + engine.hang_;
        if (reported_) { report_hang(*this); }
    }
    return until;
}

void Waiter::sleep() {
    engine.sweep_next(Engine::Sweep::full);
    directory.dial_awaited();
    const auto until = prepare_to_sleep();
    const Sleep depth = until ? engine.arm() : Sleep::never;
    if (depth != Sleep::never) {
        Clock::duration limit = std::max<Clock::duration>(*until - Clock::now(), 0s);
        if (!engine.napped_ || depth == Sleep::briefly) { limit = std::min(limit, nap); }
        engine.napped_ = engine.napped_ || limit == nap;
        if (!engine.sleep(limit)) { return; }
    }
    idle_ = false;
}

} // namespace weft
