// Long calls, pipelined through a few buffers for each rank that are small enough to stay in cache.
//
// A call is cut into rounds, which are numbered on from the call before. In each a rank writes one
// buffer, once all others have drained the round that it last held.
#pragma once

#include <weft/kit/coll_comm.hpp>

#include "board.hpp"

namespace weft::sm {

struct BulkLimits {
    size_t buffer; ///< Bytes in each of a rank's buffers.
    size_t chunk;  ///< Bytes that one rank hands another at a time, when each has a CPU.
    int slice_ranks;
    size_t slice_bytes;
    size_t chain_bytes;
};

class Bulk {
public:
    /// One round is being filled, one reduced and one copied out. The fourth absorbs jitter.
    static constexpr uint64_t depth = 4;

    Bulk(Board &board, const weft_team &team, const BulkLimits &limits)
        : board_(board), team_(team), limits_(limits) {}

    [[nodiscard]] size_t size() const { return team_.ranks * depth * limits_.buffer; }
    [[nodiscard]] bool mapped() const { return segment_ != nullptr; }
    void map(void *segment) { segment_ = static_cast<std::byte *>(segment); }

    [[nodiscard]] bool fits(const weft_call &call) const;
    kit::Task serve(kit::Comm comm);

    /// Grows whenever a call advances.
    [[nodiscard]] uint64_t marks() const { return marks_; }

private:
    kit::Task bcast(kit::Comm comm);
    kit::Task reduce(kit::Comm comm);
    kit::Task reduce_whole(kit::Comm comm);
    kit::Task reduce_sliced(kit::Comm comm);
    kit::Task reduce_chained(kit::Comm comm);
    kit::Task exchange(kit::Comm comm);

    [[nodiscard]] kit::Segments rounds(const kit::Comm &comm, size_t slices) const;

    /// Gives the next `count` rounds to a call, and returns the first.
    uint64_t claim(size_t count) { return std::exchange(next_round_, next_round_ + count); }

    /// Buffers pass from rank to rank, since a line is cheapest to write for the core that read it
    /// last.
    [[nodiscard]] std::byte *buffer(int rank, uint64_t round) const {
        const uint64_t place = (rank + round / depth) % team_.ranks;
        return segment_ + (place * depth + round % depth) * limits_.buffer;
    }

    void mark(Flag Seat::*flag, uint64_t round) {
        board_.publish(board_.seat(team_.rank).*flag, round);
        ++marks_;
    }

    // Things to await.
    auto marked(int rank, Flag Seat::*flag, uint64_t round) {
        return kit::until([=, this] { return board_.reached(rank, board_.seat(rank).*flag, round); });
    }
    auto all_posted(uint64_t round) {
        return kit::until([=, this] { return board_.all_reached(&Seat::posted, round, all_posted_); });
    }
    auto vacant(uint64_t round) {
        const uint64_t previous = round - std::min(round, depth);
        return kit::until(
            [=, this] { return board_.all_reached(&Seat::drained, previous, all_drained_); });
    }

    Board &board_;
    const weft_team &team_;
    BulkLimits limits_;
    std::byte *segment_ = nullptr;
    uint64_t next_round_ = 1;
    uint64_t marks_ = 0;
    uint64_t all_posted_ = 0;
    uint64_t all_drained_ = 0;
};

} // namespace weft::sm
