// Long calls, pipelined through a few buffers for each rank that are small enough to stay in cache.
//
// A call is cut into rounds. In each, a rank has one buffer, which it may post: fill for others to
// read. When it needs nothing more of a round, it marks that drained. These hold throughout:
//
// 1. A rank drains every round, in order, whether or not it posts or reads in it.
// 2. Round r has the memory of round r - depth, and is first written when all have drained that.
// 3. A buffer is read only between its writer's mark and the reader's draining of the round.
// 4. A rank posts fewer than `depth` rounds ahead of the one that it drains next. So the slowest rank
//    never waits for 2, and the pipeline cannot deadlock.
#pragma once

#include <weft/kit/coll_algorithms.hpp>

#include "board.hpp"
#include "rounds.hpp"
#include "tree.hpp"

namespace weft::sm {

/// A `buffer` or `chunk` of 0 is yet to be fitted to the cache.
struct BulkLimits {
    size_t buffer; ///< Bytes in each of a rank's buffers.
    size_t chunk;  ///< Bytes that one rank hands another at a time, when each has a CPU.
    int slice_ranks;
    size_t slice_bytes;
    size_t chain_bytes;
    size_t deal_bytes;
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

    /// All ranks call it together, before `size`.
    kit::Task fit_to_cache(kit::Comm comm);

    [[nodiscard]] bool fits(const weft_call &call) const;
    kit::Task serve(kit::Comm comm);

    /// Grows whenever a call advances.
    [[nodiscard]] uint64_t marks() const { return marks_; }

private:
    kit::Task bcast(kit::Comm comm);
    kit::Task gather(kit::Comm comm);
    kit::Task scatter(kit::Comm comm);
    kit::Task allgather(kit::Comm comm);
    kit::Task alltoall(kit::Comm comm);

    kit::Task reduce(kit::Comm comm);
    kit::Task reduce_whole(kit::Comm comm);
    kit::Task reduce_sliced(kit::Comm comm);
    kit::Task reduce_chained(kit::Comm comm);
    kit::Task reduce_scatter(kit::Comm comm);
    kit::Task scan(kit::Comm comm);

    [[nodiscard]] size_t round_size(size_t length, size_t slices) const;
    [[nodiscard]] size_t slot_size(size_t length) const {
        return std::min(round_size(length, 1), limits_.buffer / team_.ranks);
    }

    /// Gives the next rounds to a call.
    Rounds claim(kit::Segments parts) {
        assert(drained() + 1 == next_round_ && parts.longest() <= limits_.buffer);
        return {std::exchange(next_round_, next_round_ + parts.count()), parts};
    }

    /// Buffers pass from rank to rank, since a line is cheapest to write for the core that read it
    /// last. In a large team they stay, near their ranks.
    [[nodiscard]] std::byte *buffer(int rank, const Round &round) const {
        assert(round.number > drained());
        const uint64_t place =
            team_.ranks > Tree::fan ? rank : (rank + round.number / depth) % team_.ranks;
        return segment_ + (place * depth + round.number % depth) * limits_.buffer;
    }

    /// The part of a rank's buffer that is for one `reader`.
    [[nodiscard]] std::byte *slot(int rank, const Round &round, int reader) const {
        assert((reader + 1) * round.part.length <= limits_.buffer);
        return buffer(rank, round) + reader * round.part.length;
    }

    [[nodiscard]] uint64_t drained() const {
        return board_.seat(team_.rank).drained.load(std::memory_order_relaxed);
    }

    void mark(Flag Seat::*flag, const Round &round) {
        board_.publish(board_.seat(team_.rank).*flag, round.number);
        ++marks_;
    }

    /// Fills this rank's buffer with `data`, but for a part that no other rank reads.
    void post(const Round &round, kit::ConstBytes data, kit::Range gap = {});

    void drain(const Round &round) {
        assert(round.number == drained() + 1);
        mark(&Seat::drained, round);
    }

    // Things to await.
    auto marked(int rank, Flag Seat::*flag, const Round &round) {
        return kit::until([this, rank, flag, number = round.number] {
            return board_.reached(rank, board_.seat(rank).*flag, number);
        });
    }
    auto all_posted(const Round &round) {
        return kit::until([this, number = round.number] {
            return board_.all_reached(&Seat::posted, number, all_posted_);
        });
    }
    auto vacant(const Round &round) {
        const uint64_t previous = round.number - std::min(round.number, depth);
        assert(previous <= drained());
        return kit::until(
            [this, previous] { return board_.all_reached(&Seat::drained, previous, all_drained_); });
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
