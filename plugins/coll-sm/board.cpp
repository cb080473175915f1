#include "board.hpp"

#include <algorithm>

namespace weft::sm {

bool Board::all_reached(Flag Seat::*flag, uint64_t value, uint64_t &known) {
    if (known >= value) { return true; }
    uint64_t least = UINT64_MAX;
    for (int rank = 0; rank < team_.ranks; ++rank) {
        if (rank == team_.rank) { continue; }
        const Flag &theirs = seat(rank).*flag;
        if (!reached(rank, theirs, value)) { return false; }
        least = std::min(least, theirs.load(std::memory_order_acquire));
    }
    known = least;
    return true;
}

weft_result Board::arm() {
    if (awaited_.flag == nullptr) { return WEFT_OK; }
    // Counted first, so that the count is never short while a waker clears the seat.
    ++sleepers();
    if (seat(team_.rank).asleep_for.exchange(awaited_.rank + 1) != 0) { --sleepers(); }
    if (awaited_.flag->load() < awaited_.value) { return WEFT_OK; }
    // The call may have gone on to wait for messages, and must then be let sleep.
    awaited_ = {};
    return WEFT_BUSY;
}

void Board::wake_sleepers() const {
    for (int rank = 0; rank < team_.ranks; ++rank) {
        std::atomic<int32_t> &asleep_for = seat(rank).asleep_for;
        int32_t me = team_.rank + 1;
        if (asleep_for.load() == me && asleep_for.compare_exchange_strong(me, 0)) {
            --sleepers();
            host_.wake(&team_, rank);
        }
    }
}

} // namespace weft::sm
