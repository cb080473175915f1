// What weft-bench measures. Rank 0 decides, and the other ranks follow its orders.
#pragma once

#include <cstddef>
#include <string>

namespace weft::bench {

/// The nonblocking sends in one turn of a stream.
constexpr int window = 64;

/// Messages go between ranks 0 and 1, and collectives are on the world.
enum class Loop {
    none,
    latency, ///< Half a round trip.
    stream,  ///< One message of a window of nonblocking sends.
    mpi_latency,
    mpi_stream,
    line, ///< The floors.
    socket,
    copy,
    barrier,
    allreduce,
    bcast,
    alltoall,
    match_posted,     ///< `size` receives, which the messages match last first.
    match_unexpected, ///< `size` messages, which the receives match last first.
    blocked,          ///< Percent of a CPU that rank 0 uses in a receive of `size` milliseconds.
    computing,        ///< Percent of a CPU that Weft takes while rank 0 computes for as long.
    overlap_send,     ///< Percent of a transfer's time that a sleep of the same length hides.
    overlap_allreduce,
    shared_memory, ///< MiB a rank, once all have talked to all at sizes up to `size`.
};

struct Pair {
    std::string transport; ///< Between ranks 0 and 1.
    bool one_host;         ///< If not, there are no floors.
};

/// All ranks call it first.
Pair meet();

/// On rank 0: runs a loop `count` times everywhere. Gives microseconds for one, unless noted above.
double run(Loop loop, size_t size, long count);

/// The other ranks call `follow`, which returns when rank 0 calls `dismiss`.
void follow();
void dismiss();

} // namespace weft::bench
