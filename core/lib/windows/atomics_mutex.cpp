#include "windows/atomics_mutex.hpp"

#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace weft {
namespace {

/// A process id means something only in its own namespace.
bool has_died(uint64_t holder, uint64_t own) {
    return holder >> 32 == own >> 32 && kill(static_cast<pid_t>(holder & UINT32_MAX), 0) != 0 &&
           errno == ESRCH;
}

} // namespace

uint64_t AtomicsMutex::own_mark() {
    struct stat space{};
    stat("/proc/self/ns/pid", &space);
    return uint64_t{space.st_ino} << 32 | static_cast<uint32_t>(getpid());
}

void AtomicsMutex::wait_for_turn(uint64_t mark) {
    constexpr uint64_t spins = 256;
    constexpr uint64_t yields = 1024;
    for (uint64_t tries = 0;; ++tries) {
        uint64_t holder = holder_.load(std::memory_order_relaxed);
        const bool free = holder == 0 || (tries > yields && has_died(holder, mark));
        if (free && holder_.compare_exchange_weak(holder, mark, std::memory_order_acquire)) { return; }
        if (tries > yields) {
            usleep(50);
        } else if (tries > spins) {
            sched_yield();
        }
    }
}

} // namespace weft
