#include "progress/lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cassert>
#include <new>

namespace weft {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

} // namespace

void Lock::drop_bias() {
    biased_ = false;
    slow_ = true;
}

void Lock::allow_claims() {
    if (biased_ && !membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) { drop_bias(); }
}

void Lock::lock() {
    assert(!held_by_caller());
    if (!mutex_.try_lock()) {
        ++wanting_;
        mutex_.lock();
        --wanting_;
    }
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    claimed_ = false;
}

void Lock::unlock() {
    assert(held_by_caller());
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
}

void Lock::hold() {
    if (held_by_caller()) { return; }
    lock();
    slow_.store(true, std::memory_order_relaxed);
}

void Lock::restore_bias() {
    if (biased_) { slow_.store(false, std::memory_order_release); }
}

void Lock::lock_in_background() {
    // A mutex is not fair, and a thread that came straight back would starve the program.
    while (wanted()) { std::this_thread::sleep_for(std::chrono::microseconds(200)); }
    mutex_.lock();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

bool Lock::claim() {
    assert(held_by_caller());
    if (claimed_ || !biased_) { return claimed_ = true; }
    slow_ = true;
    return claimed_ = membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) && !inside_;
}

void Lock::seize(std::chrono::milliseconds patience) {
    if (held_by_caller()) { return; }
    ++wanting_;
    if (!lock_within(mutex_, patience)) { return; }
    holder_ = std::this_thread::get_id();
    slow_ = true;
}

void Lock::forget_holder(std::thread::id gone) {
    if (holder_ != gone && holder_ != std::thread::id()) { return; }
    holder_ = std::thread::id();
    wanting_ = 0;
    new (&mutex_) std::mutex;
}

bool lock_within(std::mutex &mutex, std::chrono::milliseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!mutex.try_lock()) {
        if (std::chrono::steady_clock::now() > deadline) { return false; }
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    return true;
}

} // namespace weft
