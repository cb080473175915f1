// Makes all atomics on one member's memory atomic with each other. A processor's own atomics would
// cover neither wide elements nor vector loops, and one costs what this does.
//
// It may lie in shared memory, and outlives a holder's death. A robust mutex of the C library does too,
// but doubles the time of a short atomic.
#pragma once

#include <atomic>
#include <cstdint>

namespace weft {

class AtomicsMutex {
public:
    /// This process, as others on its host can look for it.
    static uint64_t own_mark();

    class Held {
    public:
        Held(AtomicsMutex &mutex, uint64_t mark) : mutex_(mutex) {
            uint64_t nobody = 0;
            if (!mutex.holder_.compare_exchange_strong(nobody, mark, std::memory_order_acquire))
                [[unlikely]] {
                mutex.wait_for_turn(mark);
            }
        }
        Held(const Held &) = delete;
        Held &operator=(const Held &) = delete;
        ~Held() { mutex_.holder_.store(0, std::memory_order_release); }

    private:
        AtomicsMutex &mutex_;
    };

private:
    void wait_for_turn(uint64_t mark);

    std::atomic<uint64_t> holder_ = 0;
};

} // namespace weft
