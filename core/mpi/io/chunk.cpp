#include "chunk.hpp"

#include "datatypes/layout_walk.hpp"

#include <bit>
#include <cstring>

namespace weft::mpi {
namespace {

struct StrideLister {
    Strides strides;

    bool take(Address at, int64_t count, int64_t size, int64_t step) {
        if (count == 0 || size == 0) { return true; }
        const bool solid = count == 1 || step == size;
        const Stride next = {static_cast<uint32_t>(at), static_cast<uint32_t>(solid ? 1 : count),
                             static_cast<uint32_t>(solid ? count * size : size),
                             static_cast<uint32_t>(solid ? 0 : step)};
        if (strides.empty() || !solid || !extend(strides.back(), next)) { strides.push_back(next); }
        return true;
    }

    static bool extend(Stride &last, const Stride &piece) {
        if (last.count == 1 && last.end() == piece.at) {
            last.size += piece.size;
            return true;
        }
        if (last.size != piece.size) { return false; }
        if (last.count == 1) { last.step = piece.at - last.at; }
        if (last.at + int64_t{last.count} * last.step != piece.at) { return false; }
        ++last.count;
        return true;
    }
};

} // namespace

Strides strides_of(const Layout &layout, int64_t origin, int64_t offset, int64_t size) {
    StrideLister lister;
    Walker<StrideLister>::walk(layout, origin, offset, size, lister);
    return std::move(lister.strides);
}

template <bool gathering> void Portion::copy(int64_t offset, char *piece, int64_t size) {
    while (offset < before_current_) { before_current_ -= strides[--current_].bytes(); }
    while (size > 0) {
        assert(current_ < strides.size());
        const Stride stride = strides[current_];
        const int64_t skip = offset - before_current_;
        if (skip >= stride.bytes()) {
            before_current_ += stride.bytes();
            ++current_;
            continue;
        }
        const int64_t length = std::min(size, stride.bytes() - skip);
        char *place = chunk + stride.at + skip / stride.size * stride.step;
        for (int64_t within = skip % stride.size, left = length; left > 0;
             within = 0, place += stride.step) {
            const int64_t part = std::min(left, stride.size - within);
            memcpy(gathering ? piece : place + within, gathering ? place + within : piece, part);
            piece += part;
            left -= part;
        }
        offset += length;
        size -= length;
    }
}

const weft_packer portion_packer = {
    [](void *portion, uint64_t offset, void *piece, size_t size) {
        static_cast<Portion *>(portion)->copy<true>(offset, static_cast<char *>(piece), size);
    },
    [](void *portion, uint64_t offset, const void *piece, size_t size) {
        static_cast<Portion *>(portion)->copy<false>(
            offset, static_cast<char *>(const_cast<void *>(piece)), size);
    },
};

void Coverage::add(const Strides &strides) {
    constexpr uint64_t ones = ~uint64_t{0};
    uint64_t *words = words_.data();
    for (const Stride &stride : strides) {
        for (uint64_t i = 0, begin = stride.at; i < stride.count; ++i, begin += stride.step) {
            const uint64_t end = begin + stride.size, first = begin / 64, last = end / 64;
            const uint64_t head = ones << begin % 64, tail = ~(ones << end % 64);
            if (first == last) {
                words[first] |= head & tail;
                continue;
            }
            words[first] |= head;
            std::fill(words + first + 1, words + last, ones);
            words[last] |= tail;
        }
    }
}

/// Returns -1 if there is no such byte. The last one is never covered.
int64_t Coverage::find(int64_t from, bool covered) const {
    for (size_t word = from / 64, skip = from % 64; word < words_.size(); ++word, skip = 0) {
        const uint64_t matches = (covered ? words_[word] : ~words_[word]) >> skip << skip;
        if (matches != 0) { return static_cast<int64_t>(word * 64) + std::countr_zero(matches); }
    }
    return -1;
}

void Coverage::each_range(const std::function<void(int64_t, int64_t)> &visit) const {
    for (int64_t begin = find(0, true); begin >= 0;) {
        const int64_t end = find(begin, false);
        visit(begin, end);
        begin = find(end, true);
    }
}

} // namespace weft::mpi
