// The lock that a call holds, which is biased towards the program.
//
// A program with one thread inside at a time marks its entry and exit with plain stores. The progress
// thread alone pays for a hand-over: it raises `slow_`, has the kernel put a barrier into the program's
// threads, and only then believes `inside_`. While `slow_` is up, calls take the mutex.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace weft {

class Lock {
public:
    /// From now on every call takes the mutex.
    void drop_bias();

    /// Must precede `claim`. It drops the bias if the kernel cannot help.
    void allow_claims();

    // ---- For calls. If the first two answer false, the slow path must follow. ----

    bool enter() {
        inside_.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        return !slow_.load(std::memory_order_acquire);
    }

    bool leave() {
        inside_.store(false, std::memory_order_release);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        return !slow_.load(std::memory_order_relaxed);
    }

    void lock();
    void unlock();
    [[nodiscard]] bool held_by_caller() const {
        return holder_.load(std::memory_order_relaxed) == std::this_thread::get_id();
    }

    /// Makes the present call hold the mutex until it leaves, so that other calls can nest in it.
    void hold();

    /// With the mutex, as a call leaves: lets the next one take the fast path.
    void restore_bias();

    // ---- For the progress thread ----

    void lock_in_background();

    /// With the mutex: true if no call is under way. The claim lasts until a call next takes the mutex.
    /// Whatever the answer, the next call to leave takes the slow path.
    bool claim();
    [[nodiscard]] bool claimed() const { return claimed_; }
    [[nodiscard]] bool wanted() const { return wanting_.load(std::memory_order_relaxed) > 0; }

    // ---- For the end of a process ----

    /// Shuts out other threads' calls for good, unless one keeps the mutex longer than `patience`.
    void seize(std::chrono::milliseconds patience);

    /// In the child of a fork, where the progress thread may have held the mutex.
    void forget_holder(std::thread::id gone);

private:
    std::atomic<bool> inside_ = false;
    std::atomic<bool> slow_ = false;
    bool biased_ = true;
    bool claimed_ = false;
    std::atomic<int> wanting_ = 0;
    std::atomic<std::thread::id> holder_{};
    std::mutex mutex_;
};

/// Tries for a mutex that a stuck or interrupted thread may never give up.
bool lock_within(std::mutex &mutex, std::chrono::milliseconds patience);

} // namespace weft
