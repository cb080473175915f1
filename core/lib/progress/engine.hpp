// The progress engine: turns that poll the devices and run queued work.
#pragma once

#include <poll.h>
#include <weft/plugin/transport.h>

#include <condition_variable>
#include <functional>
#include <span>
#include <vector>
#include <weft/kit/fd.hpp>

#include "base/list.hpp"
#include "base/settings.hpp"
#include "progress/lock.hpp"
#include "progress/watchdog.hpp"

namespace weft {

/// How soundly a process may sleep. The least of all answers holds.
enum class Sleep { never, briefly, lightly, soundly };

/// What goes on outside the transports' upcalls, such as a peer's backlog or a collective.
struct Work : Hook {
    /// Says whether anything happened. To run again on the next turn, it calls Engine::keep.
    virtual bool run() = 0;
    virtual Sleep arm() = 0;

    bool parked = false; ///< It is in some other list than the engine's.

protected:
    ~Work() {
        if (linked()) { unlink(); }
    }
};

/// A transport's device, as a source of events.
struct Source {
    weft_transport_ops ops;
    weft_device *handle = nullptr;

    // Only active sources are polled on every turn. See Engine::deactivate_quiet_sources.
    bool active = false;
    bool had_events = false;
    uint32_t quiet_ticks = 0;
    uint32_t links = 0;

    weft_device_info info{};

    bool poll(uint32_t flags) {
        if (ops.progress(handle, flags) == 0) { return false; }
        had_events = true;
        return true;
    }
};

/// A descriptor that is served whatever the process waits for.
struct Watch {
    int fd;
    std::function<void()> on_readable;
};

struct Activity;
class Waiter;

class Engine {
public:
    /// How far a turn looks: at the active sources, at those with a link, or at all and their
    /// listeners.
    enum class Sweep { active, linked, full };

    /// What the engine tells the floors above.
    struct Handlers {
        /// Many times a second, for what no event announces. Says whether anything happened.
        std::function<bool()> periodic = [] { return false; };

        /// True if the wait may be over, so that there is no need to sleep.
        std::function<bool(const Activity &)> before_sleep = [](const Activity &) { return false; };

        /// A wait has lasted WEFT_HANG_SECONDS.
        std::function<void(const Waiter &)> on_hang = [](const Waiter &) {};

        /// For a profile, and else empty: a wait that did not finish at once goes on, or is over.
        std::function<void(Waiter &, bool over)> on_wait;
    };

    /// What the plugin ABI promises of the first sleep after any activity.
    static constexpr Clock::duration first_sleep = std::chrono::milliseconds(1);

    /// The longest sleep of work that wants Handlers::periodic to be called.
    static constexpr Clock::duration light_sleep = std::chrono::milliseconds(500);

    Lock lock;
    uint64_t turns = 0;
    bool threaded = false;      ///< Several of the program's threads may call at once.
    bool crowded = false;       ///< The machine's ranks outnumber their CPUs.
    bool in_background = false; ///< This turn is the progress thread's, and may not call the program.
    List<Waiter> waiters;       ///< Those that did not finish at once.
    std::vector<Watch> watches;
    Handlers handlers;
    Watchdog watchdog;

    void configure(const Settings &settings);
    void allow_threads();
    void set_crowded(bool is_crowded);

    void add_source(Source &source);
    void remove_watch(int fd);

    /// Drops the sources and handlers, at the end of the job.
    void clear();

    /// Polls once, and says whether anything happened.
    bool turn(uint32_t flags = 0) noexcept {
        if (++turns >= sweep_at_) [[unlikely]] { return sweep(); }
        bool events = false;
        // By index, since an upcall can activate another source.
        for (size_t i = 0; i < active_.size(); ++i) { events |= active_[i]->poll(flags); }
        if (!work_.empty()) { events |= run_work(); }
        return events;
    }

    /// A turn for a caller that does not wait, and may not come back soon.
    bool poll(Sweep reach = Sweep::linked) noexcept;

    /// For a call that can finish without a turn. In a long run of those, the rest still goes on.
    void count_call() noexcept {
        if (++calls_ % calls_between_polls == 0) [[unlikely]] { poll(); }
    }

    /// For a call that leaves `bytes` to move after it has returned.
    void note_started(uint64_t bytes) {
        if (bytes >= worth_hurrying) [[unlikely]] { hurry(); }
    }

    /// Has Handlers::periodic called no later than this, if the process takes turns or sleeps.
    void wake_by(Clock::time_point time) { alarm_ = std::min(alarm_, time); }

    /// Gives up the CPU, and meanwhile the lock.
    void yield();

    void activate(Source &source) {
        if (!source.active) [[unlikely]] { make_active(source); }
    }

    void schedule(Work &work) {
        fresh_work_ = true;
        keep(work);
    }

    void keep(Work &work) {
        if (!work.linked()) { work_.push_back(work); }
    }

    /// Schedules work if it is parked.
    void hasten(Work &work) {
        if (!work.parked) [[likely]] { return; }
        work.parked = false;
        work.unlink();
        schedule(work);
    }

    /// This call was made from inside another.
    [[nodiscard]] bool nested() const { return nesting_ > 0; }

private:
    friend class Guard;
    friend class Waiter;
    friend class ProgressThread;

    // A full sweep costs a system call for each source, which this keeps under 1% of the time.
    static constexpr Clock::duration full_sweep_interval = std::chrono::microseconds(200);
    static constexpr uint32_t calls_between_polls = 1024;
    static constexpr uint64_t worth_hurrying = uint64_t{2} << 20;

    void enter_slowly();
    void leave_slowly();
    void hurry();

    bool sweep() noexcept;
    void sweep_next(Sweep reach);
    bool run_work() noexcept;
    void make_active(Source &source);
    void deactivate_quiet_sources();
    bool serve_watches();

    /// Prepares the plugins for a sleep, and says how long it may be: zero if there is work now.
    Clock::duration arm(Clock::duration wanted);

    /// Those of the sources, and then those of the watches.
    [[nodiscard]] std::vector<pollfd> descriptors() const;
    void note_activity();
    void kick_sleeper();

    uint64_t sweep_at_ = 0;
    std::vector<Source *> active_;
    List<Work> work_;
    bool fresh_work_ = false;
    uint32_t calls_ = 0;
    uint32_t patience_ = 1; ///< Turns between a waiter's looks at the clock.
    uint32_t nesting_ = 0;

    std::vector<Source *> sources_;
    Sweep sweep_ = Sweep::full;
    Clock::time_point last_full_, last_watched_;
    Clock::time_point alarm_ = Clock::time_point::max();
    Clock::duration spin_{}, yield_{}, hang_{};
    bool hurried_ = false;

    uint64_t activity_ = 0;        ///< Grows when anything happens that may end a wait.
    bool had_first_sleep_ = false; ///< Since then.

    std::condition_variable_any woken_;
    kit::Fd kick_;
    bool sleeper_ = false; ///< A waiter sleeps on the descriptors, and if `threaded`, outside the lock.
    bool kicked_ = false;
};

/// Holds the lock for one call.
class Guard {
public:
    explicit Guard(Engine &engine) : engine_(engine) {
        if (!engine.lock.enter()) [[unlikely]] { engine.enter_slowly(); }
    }
    ~Guard() {
        if (!engine_.lock.leave()) [[unlikely]] { engine_.leave_slowly(); }
    }
    Guard(const Guard &) = delete;
    Guard &operator=(const Guard &) = delete;

private:
    Engine &engine_;
};

/// Sleeps until a descriptor is ready, which it says, or for `limit`.
bool sleep_on(std::span<pollfd> descriptors, Clock::duration limit);

} // namespace weft
