// Short calls, in one step: each rank that has data posts a note, and each that needs data reads them.
//
// There is no coroutine, since a call is a few dozen instructions. A team of many ranks has its
// barriers and reductions climb a tree instead (tree_notes.hpp).
//
// A long call has the same notes with no payload. So whatever path a rank takes for its length, each
// that needs its data finds out whether they agree.
#pragma once

#include <weft/kit/coll_comm.hpp>

#include "board.hpp"
#include "fold.hpp"

namespace weft::sm {

/// What a rank posts in its note.
inline size_t note_length(const weft_call &call, int ranks) {
    const bool personal = call.operation == WEFT_COLL_SCATTER || call.operation == WEFT_COLL_ALLTOALL;
    return personal ? call.length * ranks : call.length;
}

class Notes {
public:
    Notes(const weft_coll_host &host, Board &board, const weft_team &team, size_t limit)
        : host_(host), board_(board), rank_(team.rank), ranks_(team.ranks),
          spare_(spare_size(ranks_, limit) + 2 * limit) {}

    /// Begins the next turn.
    void begin() {
        ++turn_;
        posted_ = false;
        heard_ = 0;
    }

    /// Says whether the call is over. It follows the pattern of `operation`, with or without its data.
    template <weft_operation operation, bool with_data = true> bool advance(weft_call &call) {
        constexpr bool from_root = operation == WEFT_COLL_BCAST || operation == WEFT_COLL_SCATTER;
        constexpr bool to_root = operation == WEFT_COLL_REDUCE || operation == WEFT_COLL_GATHER;
        constexpr bool scans = operation == WEFT_COLL_SCAN || operation == WEFT_COLL_EXSCAN;
        const bool is_root = (from_root || to_root) && call.root == rank_;

        if (from_root ? is_root : !is_root && (!scans || rank_ + 1 < ranks_)) {
            const void *data = operation == WEFT_COLL_BCAST ? call.receive : call.send;
            if (!post(call, data, with_data ? note_length(call, ranks_) : 0)) { return false; }
        }
        if (from_root && !is_root && !hear(call, call.root)) { return false; }
        if (!from_root && (is_root || !to_root) && !hear_first(call, scans ? rank_ : ranks_)) {
            return false;
        }
        if (with_data && (is_root || !to_root)) { take<operation>(call); }
        finish();
        return true;
    }

    // The steps of a turn. Each may be taken again until it says true.

    bool post(const weft_call &call, const void *data, size_t length) {
        if (posted_) { return true; }
        // All have to be done with the note that this one replaces.
        if (turn_ > all_finished_ + Board::depth &&
            !board_.all_reached(&Seat::finished, turn_ - Board::depth, all_finished_)) {
            return false;
        }
        Note &note = board_.note(rank_, turn_);
        assert(length <= board_.payload_room());
        note.sizes = kit::sizes_of(call);
        copy(note.payload(), data, length);
        board_.publish(note.turn, turn_);
        posted_ = true;
        return true;
    }

    bool hear(weft_call &call, int rank) {
        const Note &note = board_.note(rank, turn_);
        return board_.reached(rank, note.turn, turn_) &&
               kit::check_sizes(host_, call, rank, note.sizes);
    }

    void finish() { board_.publish(board_.seat(rank_).finished, turn_); }

    [[nodiscard]] const std::byte *payload_of(int rank) const {
        return board_.note(rank, turn_).payload();
    }
    [[nodiscard]] std::byte *spare() const { return spare_.data(); }

    /// All ranks are known to have begun the turn that lies so far back.
    void note_all_began(uint64_t turns_ago) {
        all_finished_ = std::max(all_finished_, turn_ - turns_ago - 1);
    }

private:
    static void copy(void *target, const void *source, size_t length) {
        if (length == sizeof(double)) {
            std::memmove(target, source, sizeof(double));
        } else if (length > 0) {
            std::memmove(target, source, length);
        }
    }

    bool hear_first(weft_call &call, int count) {
        for (; heard_ < count; ++heard_) {
            if (heard_ != rank_ && !hear(call, heard_)) { return false; }
        }
        if (count == ranks_) { note_all_began(0); }
        return true;
    }

    /// Makes the result from the notes that have been heard.
    template <weft_operation operation> void take(const weft_call &call) const {
        // Not from this rank's own note, whose cache line a reader may have taken away.
        const auto given_by = [&](int rank) {
            return rank == rank_ ? static_cast<const std::byte *>(call.send) : payload_of(rank);
        };
        auto *out = static_cast<std::byte *>(call.receive);
        const size_t length = call.length;

        if constexpr (operation == WEFT_COLL_BCAST) {
            if (call.root != rank_) { copy(out, payload_of(call.root), length); }
        } else if constexpr (operation == WEFT_COLL_SCATTER) {
            kit::copy({given_by(call.root) + rank_ * length, length}, out);
        } else if constexpr (operation == WEFT_COLL_REDUCE || operation == WEFT_COLL_ALLREDUCE) {
            Fold(*call.reducer, length, given_by)(ranks_, out, spare());
        } else if constexpr (operation == WEFT_COLL_REDUCE_SCATTER) {
            // In place, the result would overlap the operand without being it.
            const weft_extent piece = call.send_blocks[rank_];
            const auto operand = [&](int rank) {
                return (call.send == call.receive ? payload_of(rank) : given_by(rank)) + piece.offset;
            };
            if (piece.length > 0) { Fold(*call.reducer, piece.length, operand)(ranks_, out, spare()); }
        } else if constexpr (operation == WEFT_COLL_ALLGATHERV) {
            for (int rank = 0; rank < ranks_; ++rank) {
                const kit::Bytes block = kit::receive_blocks(call)[rank];
                copy(block.data(), given_by(rank), block.size());
            }
        } else if constexpr (operation == WEFT_COLL_SCAN) {
            Prefix(*call.reducer, length, given_by).inclusive(rank_, out, spare());
        } else if constexpr (operation == WEFT_COLL_EXSCAN) {
            if (rank_ > 0) { Prefix(*call.reducer, length, given_by).exclusive(rank_, out, spare()); }
        } else {
            const size_t for_me = operation == WEFT_COLL_ALLTOALL ? rank_ * length : 0;
            for (int rank = 0; rank < ranks_; ++rank) {
                copy(out + rank * length, given_by(rank) + for_me, length);
            }
        }
    }

    const weft_coll_host &host_;
    Board &board_;
    int rank_;
    int ranks_;
    uint64_t turn_ = 0;
    uint64_t all_finished_ = 0;
    bool posted_ = false;
    int heard_ = 0;
    kit::Scratch spare_;
};

} // namespace weft::sm
