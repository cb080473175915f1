#include "progress/thread.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <new>

#include "base/threads.hpp"
#include "progress/wait.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

/// About what a sleep and a wake-up cost. The next piece of a long message often comes sooner.
constexpr auto spin_after_events = 30us;

/// For a plugin that refuses to sleep, but has nothing to show for it.
constexpr auto shortest_sleep = 100us;

/// Since Linux 6.12, a thread that asks for short slices runs as soon as it wakes, even on a CPU where
/// the program computes. Older kernels ignore the request.
void ask_for_short_slices() {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes{}; // The kernel's sched_attr, which the C library does not declare.
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) { return; }
    if (attributes.policy != SCHED_OTHER) { return; }
    attributes.runtime = std::chrono::nanoseconds(100us).count();
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

} // namespace

void ProgressThread::start() {
    engine_.lock.allow_claims();
    engine_.watchdog.open();
    halted_ = false;
    try {
        thread_ = start_thread("weft-progress", [this] { run(); });
    } catch (...) {
        engine_.watchdog.close();
        throw;
    }
}

void ProgressThread::interrupt() {
    ++interrupting_;
    turns_.lock();
    --interrupting_;
}

void ProgressThread::halt() {
    halted_ = true;
    if (thread_.get_id() == std::this_thread::get_id()) { return; }
    interrupt();
    turns_.unlock();
}

void ProgressThread::stop() {
    if (!thread_.joinable()) { return; }
    halt();
    engine_.watchdog.fire();
    // From inside a call, the thread may be waiting for the lock, and can end only later.
    if (engine_.lock.held_by_caller()) { return thread_.detach(); }
    thread_.join();
    const Guard guard(engine_);
    engine_.watchdog.close();
}

void ProgressThread::before_fork() { interrupt(); }
void ProgressThread::after_fork_in_parent() { turns_.unlock(); }

void ProgressThread::after_fork_in_child() {
    turns_.unlock();
    if (!thread_.joinable()) { return; }
    engine_.lock.forget_holder(thread_.get_id());
    engine_.watchdog.close();
    new (&thread_) std::thread;
}

void ProgressThread::run() {
    ask_for_short_slices();
    for (Rest rest; !halted_;) {
        rest.descriptors.push_back({engine_.watchdog.fd(), POLLIN, 0});
        const bool woken = sleep_on(rest.descriptors, rest.limit);
        engine_.lock.lock_in_background();
        rest = serve(woken);
        engine_.lock.unlock();
    }
}

ProgressThread::Rest ProgressThread::serve(bool woken) {
    const std::lock_guard taking_turns(turns_);
    const bool program_is_away = engine_.watchdog.expired() || engine_.lock.claimed();
    // If a call is under way, or has been since the claim, its end arms the watchdog.
    if (halted_ || !program_is_away || !engine_.lock.claim() || !engine_.waiters.empty()) { return {}; }

    engine_.in_background = true;
    engine_.last_watched_ = {};
    const bool events = take_turns();
    if (woken || events) { engine_.note_activity(); }

    Rest rest;
    const bool has_work = must_give_way() || engine_.handlers.before_sleep({});
    rest.limit = has_work ? 0s : engine_.arm(rest.limit);
    if (!events || must_give_way()) {
        rest.limit = std::max<Clock::duration>(rest.limit, shortest_sleep);
    }
    if (!must_give_way()) { rest.descriptors = engine_.descriptors(); }
    engine_.in_background = false;
    return rest;
}

/// Until nothing more happens, or until the program is back. Says whether anything did.
bool ProgressThread::take_turns() {
    if (!engine_.poll(Engine::Sweep::full)) { return false; }
    const Clock::duration spin = engine_.crowded ? 0us : spin_after_events;
    for (Clock::time_point last_event = Clock::now(); !must_give_way();) {
        if (engine_.turn(WEFT_PROGRESS_MANY)) {
            last_event = Clock::now();
        } else if (Clock::now() - last_event >= spin) {
            break;
        }
    }
    return true;
}

} // namespace weft
