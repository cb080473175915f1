// Times the entry points, for WEFT_PROFILE.
#pragma once

#include "base/arguments.hpp"

#include <atomic>

namespace weft::mpi {

/// One function's sums.
struct Tally {
    std::atomic<uint64_t> calls, bytes, ticks;
    const char *name;
    Tally *next;
};

inline constinit bool timing = false;

void begin_timing();
void end_timing(); ///< Hands the sums to the profile.

/// Lasts for one call. With no profile it costs two branches, and holds nothing.
class Timed {
public:
    [[gnu::always_inline]] Timed(Tally &tally, const char *name, auto... data) {
        if (timing) [[unlikely]] { enter(tally, name, bytes_of(data...)); }
    }
    Timed(const Timed &) = delete;
    [[gnu::always_inline]] ~Timed() {
        if (timing) [[unlikely]] { leave(); }
    }

private:
    // The arguments have not been checked yet.
    static uint64_t bytes_of() { return 0; }
    static uint64_t bytes_of(const void *buffer, MPI_Count count, MPI_Datatype type);
    static uint64_t bytes_of(const void *buffer, const auto *counts, MPI_Datatype type, MPI_Comm comm) {
        return counts ? bytes_of(buffer, sum_over_peers(counts, comm), type) : 0;
    }
    static MPI_Count sum_over_peers(Counts counts, MPI_Comm comm);

    static void enter(Tally &tally, const char *name, uint64_t bytes);
    static void leave();
};

} // namespace weft::mpi
