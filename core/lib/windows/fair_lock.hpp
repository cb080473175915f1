// The lock of one member's memory: a ticket lock for readers and writers, which may lie in shared
// memory.
#pragma once

#include <weft/weft.h>

#include <atomic>
#include <cassert>
#include <utility>

#include "progress/watchdog.hpp"

namespace weft {

class FairLock {
public:
    /// One process's place in the queue.
    class Claim {
    public:
        const weft_lock_mode mode;

        /// An `impatient` reader takes no ticket, so that it can stop waiting for those who have one.
        Claim(FairLock &lock, weft_lock_mode wanted, bool impatient)
            : mode(wanted), lock_(lock), impatient_(impatient) {
            assert(!impatient || mode == WEFT_LOCK_SHARED);
            number_ = impatient ? lock.next_.load() : lock.next_++;
            if (impatient) { patience_ends_ = Clock::now() + patience; }
        }

        /// True once it holds the lock.
        bool try_enter() { return mode == WEFT_LOCK_EXCLUSIVE ? enter_alone() : enter_shared(); }

        /// After a member's death the lock may be its for ever. True if it has since stood still.
        bool gives_up() {
            const uint32_t serving = lock_.serving_;
            if (std::exchange(last_served_, serving) != serving || moved_at_ == Clock::time_point()) {
                moved_at_ = Clock::now();
            }
            return Clock::now() - moved_at_ > patience_after_death;
        }

    private:
        static constexpr auto patience = std::chrono::milliseconds(200);
        static constexpr auto patience_after_death = std::chrono::milliseconds(500);

        bool enter_alone() {
            uint32_t nobody = 0;
            if (!is_due() || !lock_.holders_.compare_exchange_strong(nobody, writer)) { return false; }
            ++lock_.serving_;
            return true;
        }

        // A reader is counted even while a writer is inside, which keeps the next writer out.
        bool enter_shared() {
            if (!counted_) {
                if (!is_due() && !(impatient_ && Clock::now() > patience_ends_)) { return false; }
                counted_ = true;
                ++lock_.holders_;
                if (!impatient_) { ++lock_.serving_; }
            }
            return (lock_.holders_ & writer) == 0;
        }

        [[nodiscard]] bool is_due() const {
            return static_cast<int32_t>(lock_.serving_ - number_) >= 0;
        }

        FairLock &lock_;
        bool impatient_;
        uint32_t number_;
        bool counted_ = false;
        Clock::time_point patience_ends_;
        uint32_t last_served_ = 0;
        Clock::time_point moved_at_;
    };

    void release(weft_lock_mode mode) { holders_ -= mode == WEFT_LOCK_EXCLUSIVE ? writer : 1; }

private:
    static constexpr uint32_t writer = 1U << 31;

    std::atomic<uint32_t> next_ = 0;    ///< The next ticket.
    std::atomic<uint32_t> serving_ = 0; ///< Every ticket before it has entered.
    std::atomic<uint32_t> holders_ = 0; ///< The readers, and `writer`.
};

} // namespace weft
