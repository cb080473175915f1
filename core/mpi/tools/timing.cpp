#include "timing.hpp"

#include "communicators/comm.hpp"
#include "datatypes/datatype.hpp"

#include <chrono>

namespace weft::mpi {
namespace {

using Clock = std::chrono::steady_clock;

/// Two looks at the system's clock would cost all that a call may.
uint64_t ticks_now() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return Clock::now().time_since_epoch().count();
#endif
}

/// What a callback calls counts towards the call that it interrupts.
struct Current {
    Tally *tally;
    uint64_t began;
    int depth;
};

constinit thread_local Current current{};
constinit std::atomic<Tally *> tallies = nullptr; ///< Those that have been used.
constinit Clock::time_point first_time;
constinit uint64_t first_ticks = 0;

/// Gives the old sum.
uint64_t add(std::atomic<uint64_t> &sum, uint64_t more) {
    if (threaded) { return sum.fetch_add(more, std::memory_order_relaxed); }
    const uint64_t old = sum.load(std::memory_order_relaxed);
    sum.store(old + more, std::memory_order_relaxed);
    return old;
}

} // namespace

void begin_timing() {
    first_time = Clock::now();
    first_ticks = ticks_now();
    timing = true;
}

void end_timing() {
    timing = false;
    const double tick = std::chrono::duration<double>(Clock::now() - first_time).count() /
                        static_cast<double>(ticks_now() - first_ticks);
    for (const Tally *tally = tallies; tally; tally = tally->next) {
        if (tally->ticks == 0) { continue; } // The call that ends the job.
        check(weft_profile_add(tally->name, tally->calls, tally->bytes,
                               tick * static_cast<double>(tally->ticks)));
    }
}

uint64_t Timed::bytes_of(const void *buffer, MPI_Count count, MPI_Datatype type) {
    const Datatype *found = buffer != MPI_IN_PLACE && count > 0 ? Datatype::find(type) : nullptr;
    return found ? static_cast<uint64_t>(count) * found->size : 0;
}

MPI_Count Timed::sum_over_peers(Counts counts, MPI_Comm comm) {
    const Comm *found = Comm::find(comm);
    uint64_t sum = 0;
    for (int peer = 0; found && peer < found->peers; ++peer) { sum += counts[peer]; }
    return static_cast<MPI_Count>(sum);
}

void Timed::enter(Tally &tally, const char *name, uint64_t bytes) {
    Current &call = current;
    if (call.depth++ > 0) { return; }
    if (add(tally.calls, 1) == 0) {
        tally.name = name;
        tally.next = tallies.exchange(&tally);
    }
    if (bytes > 0) { add(tally.bytes, bytes); }
    call.tally = &tally;
    call.began = ticks_now();
}

void Timed::leave() {
    Current &call = current;
    // The call that began the job was not entered.
    if (call.depth == 0) { return; }
    if (--call.depth == 0) { add(call.tally->ticks, ticks_now() - call.began); }
}

} // namespace weft::mpi
