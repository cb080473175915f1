#include "progress/engine.hpp"

#include <sched.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t turns_between_sweeps = 512;
constexpr uint32_t spinning_patience = 128;
constexpr uint32_t quiet_ticks_to_deactivate = 16;
constexpr auto watch_interval = 20ms;

} // namespace

void Engine::configure(const Settings &settings) {
    spin_ = std::chrono::microseconds(settings["SPIN_MICROSECONDS"].number);
    yield_ = std::chrono::microseconds(settings["YIELD_MICROSECONDS"].number);
    hang_ = std::chrono::seconds(settings["HANG_SECONDS"].number);
}

void Engine::allow_threads() {
    kick_ = kit::Fd(kit::check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"));
    threaded = true;
    lock.drop_bias();
    set_crowded(crowded);
}

void Engine::set_crowded(bool is_crowded) {
    crowded = is_crowded;
    patience_ = crowded || threaded ? 1 : spinning_patience;
}

void Engine::add_source(Source &source) {
    sources_.push_back(&source);
    active_.reserve(sources_.size());
}

void Engine::remove_watch(int fd) {
    std::erase_if(watches, [&](const Watch &watch) { return watch.fd == fd; });
}

void Engine::clear() {
    active_.clear();
    sources_.clear();
    handlers = {};
}

void Engine::enter_slowly() {
    if (lock.held_by_caller()) {
        ++nesting_;
        return;
    }
    lock.lock();
    kick_sleeper();
}

void Engine::leave_slowly() {
    // Without the mutex, the progress thread found this call under way and asks to hear of its end.
    if (!lock.held_by_caller()) {
        lock.lock();
    } else if (nesting_ > 0) {
        --nesting_;
        return;
    }
    note_activity();
    watchdog.arm(hurried_);
    lock.restore_bias();
    lock.unlock();
}

/// If the program waits at once instead, its first turn is a sweep, which puts the watchdog off again.
void Engine::hurry() {
    if (in_background || std::exchange(hurried_, true)) { return; }
    lock.hold();
    watchdog.disarm();
    sweep_next(Sweep::active);
}

/// Whatever this thread does next may change what the sleeper should wait for.
void Engine::kick_sleeper() {
    if (sleeper_ && !std::exchange(kicked_, true)) { eventfd_write(kick_.get(), 1); }
}

void Engine::note_activity() {
    ++activity_;
    had_first_sleep_ = false;
}

void Engine::make_active(Source &source) {
    source.active = true;
    source.quiet_ticks = 0;
    active_.push_back(&source);
}

/// A source that stays quiet while another works is left out of most turns, so that idle sockets add
/// no system call to a spin on shared memory.
void Engine::deactivate_quiet_sources() {
    if (std::ranges::none_of(sources_, &Source::had_events)) { return; }
    for (Source *source : sources_) {
        source->quiet_ticks = std::exchange(source->had_events, false) ? 0 : source->quiet_ticks + 1;
        if (source->active &&
            (source->quiet_ticks >= quiet_ticks_to_deactivate || source->links == 0)) {
            source->active = false;
            std::erase(active_, source);
        }
    }
}

void Engine::sweep_next(Sweep reach) {
    sweep_ = std::max(sweep_, reach);
    sweep_at_ = 0;
}

bool Engine::sweep() noexcept {
    sweep_at_ = turns + turns_between_sweeps;
    const Clock::time_point now = Clock::now();
    const bool tick = now - last_full_ >= full_sweep_interval;
    const Sweep reach = std::exchange(sweep_, Sweep::active);
    const bool full = tick || reach == Sweep::full;
    hurried_ = false;
    if (!in_background) { watchdog.postpone(now); }

    bool events = false;
    for (Source *source : sources_) {
        const bool reached = full || source->active || (reach == Sweep::linked && source->links > 0);
        if (reached && source->poll(full ? WEFT_PROGRESS_FULL : 0)) {
            events = true;
            activate(*source);
        }
    }
    if (full) { last_full_ = now; }
    if (tick) { deactivate_quiet_sources(); }
    if (now - last_watched_ >= watch_interval || now >= alarm_) {
        if (now >= alarm_) { alarm_ = Clock::time_point::max(); }
        last_watched_ = now;
        events |= serve_watches();
        events |= handlers.periodic();
    }
    return run_work() || events;
}

bool Engine::poll(Sweep reach) noexcept {
    if (nested()) { return false; }
    sweep_next(reach);
    return turn();
}

void Engine::yield() {
    const bool shares = threaded && !nested();
    if (shares) { leave_slowly(); }
    sched_yield();
    if (shares) { enter_slowly(); }
}

bool Engine::run_work() noexcept {
    fresh_work_ = false;
    bool events = false;
    // What is scheduled or kept meanwhile waits for the next round.
    List<Work> round;
    round.splice(work_);
    while (!round.empty()) { events |= round.pop_front().run(); }
    return events || fresh_work_;
}

bool Engine::serve_watches() {
    bool events = false;
    // A copy, since a handler may remove its own watch.
    for (const Watch &watch : std::vector(watches)) {
        pollfd readable{watch.fd, POLLIN, 0};
        if (::poll(&readable, 1, 0) <= 0) { continue; }
        watch.on_readable();
        events = true;
    }
    return events;
}

Clock::duration Engine::arm(Clock::duration wanted) {
    Sleep depth = fresh_work_ ? Sleep::never : Sleep::soundly;
    for (Work &work : work_) { depth = std::min(depth, work.arm()); }
    for (Source *source : sources_) {
        if (source->ops.arm == nullptr) {
            depth = std::min(depth, Sleep::briefly);
        } else if (depth != Sleep::never && source->ops.arm(source->handle) != WEFT_OK) {
            depth = Sleep::never;
        }
    }
    if (depth == Sleep::never) { return {}; }
    if (alarm_ != Clock::time_point::max()) {
        wanted = std::clamp(alarm_ - Clock::now(), Clock::duration(), std::max(wanted, {}));
    }
    if (depth == Sleep::lightly) { wanted = std::min(wanted, light_sleep); }
    if (had_first_sleep_ && depth > Sleep::briefly) { return wanted; }
    had_first_sleep_ |= wanted >= first_sleep;
    return std::min(wanted, first_sleep);
}

std::vector<pollfd> Engine::descriptors() const {
    std::vector<pollfd> all;
    for (const Source *source : sources_) {
        if (source->ops.arm != nullptr) { all.push_back({source->info.fd, POLLIN, 0}); }
    }
    for (const Watch &watch : watches) { all.push_back({watch.fd, POLLIN, 0}); }
    return all;
}

bool sleep_on(std::span<pollfd> descriptors, Clock::duration limit) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
    const timespec timeout{seconds.count(), std::chrono::nanoseconds(limit - seconds).count()};
    return ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr) > 0;
}

} // namespace weft
