// The progress thread, which takes turns while the program is outside Weft.
//
// It sleeps on the watchdog until the program stops making progress. It then claims the lock, works
// while there is work, and sleeps on the plugins' descriptors until the program comes back.
#pragma once

#include <mutex>
#include <thread>

#include "progress/engine.hpp"

namespace weft {

class ProgressThread {
public:
    explicit ProgressThread(Engine &engine) : engine_(engine) {}

    /// Throws a std::system_error. No call may be under way.
    void start();

    /// No turn of the thread's follows. Any thread may call it, inside Weft or not.
    void halt();

    /// The same, and it frees the thread.
    void stop();

    // A child must not inherit the engine in the middle of a turn.
    void before_fork();
    void after_fork_in_parent();
    void after_fork_in_child();

private:
    /// What to sleep on next, besides the watchdog.
    struct Rest {
        std::vector<pollfd> descriptors{};
        Clock::duration limit = std::chrono::hours(1);
    };

    void run();
    Rest serve(bool woken);
    bool take_turns();
    [[nodiscard]] bool must_give_way() const { return engine_.lock.wanted() || interrupting_ > 0; }
    void interrupt();

    Engine &engine_;
    std::thread thread_;
    std::mutex turns_; ///< Held while it takes turns. Unlike the lock, no call holds it for long.
    std::atomic<int> interrupting_ = 0;
    std::atomic<bool> halted_ = false;
};

} // namespace weft
