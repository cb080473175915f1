// The progress engine: turns that move messages, and waits that spin, then yield, then sleep.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <span>
#include <vector>
#include <weft/kit/fd.hpp>

#include "list.hpp"
#include "peers/device.hpp"

struct weft_request;

namespace weft {

using Clock = std::chrono::steady_clock;

/// How soundly a process may sleep. The least of all answers holds.
enum class Sleep { never, briefly, soundly };

/// Work that goes on outside the transports' upcalls: a peer's backlog, or a collective.
struct Chore : Hook {
    /// Says whether anything happened. To run again on the next turn, it calls Engine::keep.
    virtual bool run() = 0;
    virtual Sleep arm() = 0;

protected:
    ~Chore() = default;
};

/// What a thread waits for.
struct Activity {
    const char *name = ""; ///< For reports, when `requests` does not say it.
    std::span<weft_request *const> requests{};
    bool needs_all = true; ///< Of the requests.
    int fd = -1;           ///< Its being readable may end the wait.
    bool polled = false;   ///< Nothing will wake the thread for it.
    bool patient = true;   ///< Spinning pays: the answer comes through a transport.
    Clock::time_point deadline = Clock::time_point::max();
};

/// A descriptor that is served whatever the process waits for.
struct Watch {
    int fd;
    void (*on_readable)();
};

class Waiter;

class Engine {
public:
    uint64_t turns = 0;
    std::vector<Device *> hot;
    bool threaded = false;
    bool crowded = false;
    List<Waiter> waiters; ///< Those that did not finish at once.
    std::vector<Watch> watches;

    void configure(const Settings &settings);
    void allow_threads();
    void set_crowded(bool is_crowded);

    /// Polls once, and says whether anything happened.
    bool turn(uint32_t flags = 0) noexcept {
        if (++turns >= wide_turn_at_) [[unlikely]] { return wide_turn(); }
        bool events = false;
        // By index, since an upcall can heat another device.
        for (size_t i = 0; i < hot.size(); ++i) { events |= hot[i]->poll(flags); }
        if (!chores_.empty()) { events |= run_chores(); }
        return events;
    }

    /// A turn for a caller that does not wait, and may not come back soon.
    bool glance() noexcept;

    /// Gives up the CPU, and meanwhile the lock.
    void yield();

    void heat(Device &device) {
        if (!device.hot) [[unlikely]] { make_hot(device); }
    }

    void schedule(Chore &chore) {
        fresh_chores_ = true;
        keep(chore);
    }

    void keep(Chore &chore) {
        if (!chore.linked()) { chores_.push_back(chore); }
    }

    void lock();
    void unlock();

private:
    friend class Waiter;

    enum class Sweep { hot, linked, full };

    bool wide_turn() noexcept;
    bool run_chores() noexcept;
    void make_hot(Device &device);
    void cool();
    bool serve_watches();
    void sweep_next(Sweep sweep);
    Sleep arm();
    bool sleep(Clock::duration limit);
    void note_activity();
    void kick_sleeper();

    uint64_t wide_turn_at_ = 0;
    List<Chore> chores_;
    Hook end_of_round_;
    bool fresh_chores_ = false;
    uint32_t patience_ = 1; ///< Turns between looks at the clock.
    Sweep sweep_ = Sweep::full;
    Clock::time_point last_full_, last_watched_;
    Clock::duration spin_{}, yield_{}, hang_{};

    uint64_t activity_ = 0; ///< Grows when anything happens that may end a wait.
    bool napped_ = false;   ///< The short first sleep since then is over.

    std::mutex mutex_;
    std::condition_variable woken_;
    kit::Fd kick_;
    bool sleeper_ = false; ///< A thread sleeps on the descriptors, outside the lock.
    bool kicked_ = false;
};

inline Engine engine;

/// Serialises calls from threads, at the cost of one branch when there are none.
class Guard {
public:
    Guard() {
        if (engine.threaded) [[unlikely]] { engine.lock(); }
    }
    ~Guard() {
        if (engine.threaded) [[unlikely]] { engine.unlock(); }
    }
    Guard(const Guard &) = delete;
    Guard &operator=(const Guard &) = delete;
};

class Waiter : public Hook {
public:
    const Activity &activity;
    Clock::time_point began; ///< Set once it is among the engine's waiters.

    explicit Waiter(const Activity &what) : activity(what) {}
    Waiter(const Waiter &) = delete;
    Waiter &operator=(const Waiter &) = delete;
    ~Waiter() {
        if (linked()) { unlink(); }
    }

    void after_turn(bool events) {
        if (events) { idle_ = false; }
        if (++turns_ >= engine.patience_) { rest(events); }
    }

private:
    void rest(bool events) noexcept;
    void step_aside(bool yield);
    void sleep();
    std::optional<Clock::time_point> prepare_to_sleep();

    uint32_t turns_ = 0;
    bool idle_ = false;
    bool reported_ = false;
    Clock::time_point idle_since_;
};

/// Makes progress until `done`. The caller holds the Guard.
template <class Done> [[gnu::always_inline]] inline void wait(const Activity &activity, Done done) {
    if (done()) { return; }
    const uint32_t flags = activity.requests.size() > 1 ? WEFT_PROGRESS_MANY : 0;
    for (Waiter waiter(activity);;) {
        const bool events = engine.turn(flags);
        if (done()) { return; }
        waiter.after_turn(events);
    }
}

} // namespace weft
