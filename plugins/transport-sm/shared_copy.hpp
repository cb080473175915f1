// A long message that both ends copy at once, each byte one time: the receiver reads pieces from the
// front, and the sender, if it is at hand, writes pieces from the back.
//
// Whoever has claimed a piece may trust the other fields, since the receiver replaces them only when
// every piece is accounted for. So a sender that comes late just helps with the next message.
#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace weft::sm {

/// It lies in memory that the two share.
class SharedCopy {
public:
    /// Each address is valid in one of the two processes.
    struct Piece {
        std::byte *source;
        std::byte *target;
        size_t length;
    };

    /// For the receiver, once the last copy is settled. `step` is the length of a piece.
    void begin(const Piece &whole, size_t step) {
        assert(is_settled());
        whole_ = whole;
        step_ = step;
        count_ = static_cast<uint32_t>((whole.length + step - 1) / step);
        written_.store(0, std::memory_order_relaxed);
        spoilt_.store(false, std::memory_order_relaxed);
        unclaimed_.store({0, count_}, std::memory_order_release);
    }

    std::optional<Piece> claim_first() { return claim({1, 0}); }
    std::optional<Piece> claim_last() { return claim({0, 1}); }

    /// For the sender, after each piece that it claimed.
    void report(bool copied) {
        if (!copied) { spoilt_.store(true, std::memory_order_relaxed); }
        written_.fetch_add(1, std::memory_order_release);
    }

    /// For the receiver: no piece is left, and the sender is done with its own.
    [[nodiscard]] bool is_settled() const {
        const Range left = unclaimed_.load(std::memory_order_relaxed);
        return left.first == left.end && written_.load(std::memory_order_acquire) == count_ - left.end;
    }

    /// For the receiver, once it is settled: how many bytes at the end the sender may have failed at.
    [[nodiscard]] size_t missing() const {
        const size_t read = unclaimed_.load(std::memory_order_relaxed).end * step_;
        return spoilt_.load(std::memory_order_relaxed) ? whole_.length - read : 0;
    }

private:
    struct alignas(8) Range {
        uint32_t first;
        uint32_t end;
    };
    static_assert(std::atomic<Range>::is_always_lock_free);

    std::optional<Piece> claim(Range bite) {
        Range left = unclaimed_.load(std::memory_order_relaxed);
        do {
            if (left.first == left.end) { return std::nullopt; }
        } while (!unclaimed_.compare_exchange_weak(left, {left.first + bite.first, left.end - bite.end},
                                                   std::memory_order_acquire));
        const size_t offset = (bite.first != 0 ? left.first : left.end - 1) * step_;
        return Piece{whole_.source + offset, whole_.target + offset,
                     std::min(step_, whole_.length - offset)};
    }

    std::atomic<Range> unclaimed_;
    std::atomic<uint32_t> written_;
    std::atomic<bool> spoilt_;
    uint32_t count_;
    Piece whole_;
    size_t step_;
};

} // namespace weft::sm
