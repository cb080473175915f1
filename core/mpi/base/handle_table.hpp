#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace weft::mpi {

inline constinit bool threaded = false; ///< MPI_THREAD_MULTIPLE was asked for.
inline constinit std::mutex shared_state;

/// Guards small shared things. It is never held across a call to Weft or to the program.
using Lock = std::scoped_lock<std::mutex>;

/// Maps small numbers to objects. Look-ups take no lock. It has no destructor, because programs call
/// MPI from theirs.
class HandleTable {
public:
    static constexpr uint32_t limit = 1 << 24;

    void *find(uintptr_t index) const {
        return index < size_.load(std::memory_order_acquire)
                   ? slots_.load(std::memory_order_acquire)[index]
                   : nullptr;
    }

    uint32_t add(void *object); ///< Throws std::bad_alloc when full.
    void remove(uint32_t index);

private:
    std::atomic<void **> slots_ = nullptr;
    std::atomic<uintptr_t> size_ = 0;
    uint32_t capacity_ = 0;
    std::vector<uint32_t> *vacant_ = nullptr;
};

} // namespace weft::mpi
