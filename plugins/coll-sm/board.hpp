// The segment on which the ranks of a team signal to each other and post short payloads.
//
// A flag has one writer and only grows, so nothing is ever reset and a late reader misses nothing.
#pragma once

#include <weft/plugin/coll.h>

#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>

namespace weft::sm {

using Flag = std::atomic<uint64_t>;
static_assert(Flag::is_always_lock_free);

/// Two cache lines, since CPUs fetch them in pairs.
inline constexpr size_t apart = 128;

/// What a rank says in one call. The first 48 bytes of a payload cross in the flag's cache line.
struct alignas(16) Note {
    Flag turn;
    uint64_t sizes; ///< As in weft_call.

    std::byte *payload() { return reinterpret_cast<std::byte *>(this + 1); }
};

/// What a rank has done. Its notes follow.
struct Seat {
    /// The last turn whose notes it is done with. Rarely read, so writing it seldom misses.
    alignas(apart) Flag finished;

    /// The last round of a long call for which it has filled its buffer, reduced its slice, and read
    /// all that it needs from the others.
    alignas(apart) Flag posted;
    Flag folded;
    Flag drained;

    Flag place; ///< 1 + where it is bound, as build_tree takes it.

    /// While it sleeps, 1 + the rank that it waits for. That rank clears it.
    alignas(apart) std::atomic<int32_t> asleep_for;
};

class Board {
public:
    /// How many notes a rank can be ahead of the slowest.
    static constexpr uint64_t depth = 64;

    Board(const weft_coll_host &host, const weft_team &team, size_t payload)
        : host_(host), team_(team), note_size_((sizeof(Note) + payload + apart - 1) / apart * apart),
          seat_size_(sizeof(Seat) + depth * note_size_) {}

    [[nodiscard]] size_t size() const { return apart + team_.ranks * seat_size_; }
    [[nodiscard]] size_t payload_room() const { return note_size_ - sizeof(Note); }
    [[nodiscard]] bool mapped() const { return segment_ != nullptr; }
    void map(void *segment) { segment_ = static_cast<std::byte *>(segment); }

    [[nodiscard]] Seat &seat(int rank) const { return *reinterpret_cast<Seat *>(place(rank)); }
    [[nodiscard]] Note &note(int rank, uint64_t turn) const {
        return *reinterpret_cast<Note *>(place(rank) + sizeof(Seat) + turn % depth * note_size_);
    }

    /// Sets one of this rank's flags. There is no fence before the look for sleepers: one that is
    /// missed sleeps for a millisecond and looks again.
    void publish(Flag &flag, uint64_t value) const {
        assert(flag.load(std::memory_order_relaxed) < value);
        flag.store(value, std::memory_order_release);
        if (sleepers().load(std::memory_order_acquire) != 0) [[unlikely]] { wake_sleepers(); }
    }

    /// Whether a flag of `rank` has got to `value`. If not, that is what this rank waits for.
    bool reached(int rank, const Flag &flag, uint64_t value) {
        if (flag.load(std::memory_order_acquire) >= value) { return true; }
        awaited_ = {&flag, value, rank};
        return false;
    }

    /// The same for one flag of every other rank. `known` is the caller's to keep for that flag: a
    /// value that all have reached, which saves looking again.
    bool all_reached(Flag Seat::*flag, uint64_t value, uint64_t &known);

    /// As weft_coll_ops::arm.
    weft_result arm();

private:
    struct Awaited {
        const Flag *flag = nullptr;
        uint64_t value = 0;
        int rank = 0;
    };

    [[nodiscard]] std::byte *place(int rank) const { return segment_ + apart + rank * seat_size_; }

    /// How many seats have `asleep_for` set, or briefly more.
    [[nodiscard]] std::atomic<int32_t> &sleepers() const {
        return *reinterpret_cast<std::atomic<int32_t> *>(segment_);
    }
    void wake_sleepers() const;

    const weft_coll_host &host_;
    const weft_team &team_;
    size_t note_size_;
    size_t seat_size_;
    std::byte *segment_ = nullptr;
    Awaited awaited_;
};

} // namespace weft::sm
