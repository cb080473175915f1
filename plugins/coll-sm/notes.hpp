// Short calls, in one step: each rank that has data posts a note, and each that needs data reads them.
//
// There is no tree, since a rank that shares a CPU pays for each level with a trip through the
// scheduler, and no coroutine, since a call is a few dozen instructions.
//
// A long call has the same notes with no payload. So whatever path a rank takes for its length, each
// that needs its data finds out whether they agree.
#pragma once

#include <weft/kit/coll_comm.hpp>

#include "board.hpp"
#include "fold.hpp"

namespace weft::sm {

class Notes {
public:
    Notes(const weft_coll_host &host, Board &board, const weft_team &team, size_t limit)
        : host_(host), board_(board), rank_(team.rank), ranks_(team.ranks),
          spare_(spare_size(ranks_, limit)) {}

    void begin() {
        ++turn_;
        posted_ = false;
        heard_ = 0;
    }

    /// Says whether the call is over. It follows the pattern of `operation`, with or without its data.
    template <weft_operation operation, bool with_data = true> bool advance(weft_call &call) {
        constexpr bool rooted = operation == WEFT_COLL_BCAST || operation == WEFT_COLL_REDUCE;
        const bool is_root = rooted && call.root == rank_;
        const bool writes = !rooted || is_root == (operation == WEFT_COLL_BCAST);
        const bool reads = !rooted || !writes;

        if (writes && !posted_) {
            const void *data = operation == WEFT_COLL_BCAST ? call.receive : call.send;
            if (!post(call, data, with_data ? call.length : 0)) { return false; }
        }
        if (reads && operation == WEFT_COLL_BCAST) {
            if (!hear(call, call.root)) { return false; }
            if (with_data) { copy(call.receive, board_.note(call.root, turn_).payload(), call.length); }
        } else if (reads) {
            if (!hear_all(call)) { return false; }
            if (with_data) { reduce(call); }
        }
        board_.publish(board_.seat(rank_).finished, turn_);
        return true;
    }

private:
    static void copy(void *target, const void *source, size_t length) {
        if (length == sizeof(double)) {
            std::memcpy(target, source, sizeof(double));
        } else if (length > 0) {
            std::memcpy(target, source, length);
        }
    }

    bool post(const weft_call &call, const void *data, size_t length) {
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

    bool hear_all(weft_call &call) {
        for (; heard_ < ranks_; ++heard_) {
            if (heard_ != rank_ && !hear(call, heard_)) { return false; }
        }
        all_finished_ = std::max(all_finished_, turn_ - 1);
        return true;
    }

    void reduce(const weft_call &call) const {
        // Not from this rank's own note, whose cache line a reader may have taken away.
        const auto operand = [&](int rank) -> const std::byte * {
            return rank == rank_ ? static_cast<const std::byte *>(call.send)
                                 : board_.note(rank, turn_).payload();
        };
        Fold(*call.reducer, call.length, operand)(ranks_, static_cast<std::byte *>(call.receive),
                                                  spare_.data());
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
