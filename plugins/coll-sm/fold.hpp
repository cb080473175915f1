// Reduces the operands of all ranks, which one process can see.
#pragma once

#include <weft/kit/coll_bytes.hpp>

namespace weft::sm {

/// Groups operands as weft_team::reproducible asks, always: that takes no more arithmetic than going
/// from left to right. Only the last step writes `out`, so it may be an operand.
template <class Operand> class Fold {
public:
    /// `operand(rank)` is the address of that rank's bytes, and `spare` has `spare_size` of room.
    Fold(const weft_reducer &reducer, size_t length, Operand operand)
        : reducer_(reducer), length_(length), operand_(operand) {}

    void operator()(int ranks, std::byte *out, std::byte *spare) const {
        if (ranks == 2) { return reducer_.apply(&reducer_, operand_(0), operand_(1), out, length_); }
        run(0, ranks, out, spare);
    }

private:
    const std::byte *run(int first, int count, std::byte *out, std::byte *spare) const {
        if (count == 1) { return operand_(first); }
        const int half = static_cast<int>(std::bit_floor(static_cast<unsigned>(count - 1)));
        const std::byte *left = run(first, half, spare, spare + length_);
        const std::byte *right = run(first + half, count - half, spare + length_, spare + 2 * length_);
        reducer_.apply(&reducer_, left, right, out, length_);
        return out;
    }

    const weft_reducer &reducer_;
    size_t length_;
    Operand operand_;
};

/// Reduces the first operands as a scan by recursive doubling does, so that no plugin's choice changes
/// a bit.
template <class Operand> class Prefix {
public:
    Prefix(const weft_reducer &reducer, size_t length, Operand operand)
        : reducer_(reducer), length_(length), operand_(operand) {}

    /// Up to and with `last`.
    void inclusive(int last, std::byte *out, std::byte *spare) const {
        kit::copy({window(last, static_cast<int>(std::bit_ceil<unsigned>(last + 1)), spare), length_},
                  out);
    }

    /// Those before `rank`, which is not 0.
    void exclusive(int rank, std::byte *out, std::byte *spare) const {
        kit::copy({operand_(rank - 1), length_}, out);
        for (int width = 2; width <= rank; width *= 2) {
            reducer_.apply(&reducer_, window(rank - width, width, spare), out, out, length_);
        }
    }

private:
    /// The `width` operands that end with `last`, or as many as there are.
    const std::byte *window(int last, int width, std::byte *spare) const {
        if (width == 1) { return operand_(last); }
        if (last < width / 2) { return window(last, width / 2, spare); }
        const std::byte *right = window(last, width / 2, spare);
        reducer_.apply(&reducer_, window(last - width / 2, width / 2, spare + length_), right, spare,
                       length_);
        return spare;
    }

    const weft_reducer &reducer_;
    size_t length_;
    Operand operand_;
};

/// Room for the partial sums of either.
inline size_t spare_size(int ranks, size_t length) {
    return 2 * length * std::bit_width(static_cast<unsigned>(ranks - 1));
}

} // namespace weft::sm
