// Visits the bytes of any piece of a layout's packed form. Finding the piece's start costs a division
// and a binary search at each level, so no state is kept from one piece to the next.
#pragma once

#include "layout.hpp"

#include <algorithm>
#include <cassert>

namespace weft::mpi {

/// A `Sink` has `bool take(at, count, size, stride)`, which gets `count` blocks and says whether it
/// wants more. Each step goes on until its layout or the piece ends, after skipping `skip` packed
/// bytes.
template <class Sink> class Walker {
public:
    static void walk(const Layout &layout, Address array, int64_t offset, int64_t size, Sink &sink) {
        if (size <= 0) { return; }
        assert(offset >= 0 && layout.size > 0);
        Walker(sink, size).array(layout, array, (offset + size - 1) / layout.size + 1, offset);
    }

private:
    Walker(Sink &sink, int64_t size) : sink_(sink), left_(size) {}

    void array(const Layout &layout, Address origin, int64_t count, int64_t skip) {
        if (layout.contiguous(count)) {
            return bytes(origin + layout.true_lb + skip, count * layout.size - skip);
        }
        if (layout.dense) {
            return strided(origin + layout.true_lb, count, layout.size, layout.extent(), skip);
        }
        for (int64_t i = whole(skip, layout.size); i < count && left_ > 0; ++i, skip = 0) {
            element(layout, origin + i * layout.extent(), skip);
        }
    }

    /// Takes whole units off `skip`. Most steps have none, and are spared the division.
    static int64_t whole(int64_t &skip, int64_t unit) {
        if (skip < unit) { return 0; }
        const int64_t units = skip / unit;
        skip %= unit;
        return units;
    }

    void element(const Layout &layout, Address origin, int64_t skip) {
        assert(!layout.parts.empty() && skip < layout.size);
        const Part &last = layout.parts.back();
        const int64_t round = last.packed_offset + last.count * last.element->size;
        if (layout.parts.size() == 1 && last.element->contiguous(last.count)) {
            return strided(origin + last.offset + last.element->true_lb, layout.repeats, round,
                           layout.stride, skip);
        }
        for (int64_t i = whole(skip, round); i < layout.repeats && left_ > 0; ++i) {
            auto part = layout.parts.begin();
            if (skip > 0) {
                part = std::partition_point(part, layout.parts.end(),
                                            [&](const Part &p) { return p.packed_offset <= skip; }) -
                       1;
                skip -= part->packed_offset;
            }
            for (; part != layout.parts.end() && left_ > 0; ++part, skip = 0) {
                array(*part->element, origin + i * layout.stride + part->offset, part->count, skip);
            }
        }
    }

    void strided(Address at, int64_t count, int64_t size, int64_t stride, int64_t skip) {
        int64_t i = whole(skip, size);
        if (skip > 0) { bytes(at + i++ * stride + skip, size - skip); }
        const int64_t run = (count - i) * size <= left_ ? count - i : left_ / size;
        at += i * stride;
        switch (size) {
        case 1: blocks(at, run, 1, stride); break;
        case 2: blocks(at, run, 2, stride); break;
        case 4: blocks(at, run, 4, stride); break;
        case 8: blocks(at, run, 8, stride); break;
        case 16: blocks(at, run, 16, stride); break;
        default: blocks(at, run, size, stride);
        }
        if (i + run < count) { bytes(at + run * stride, size); }
    }

    /// Inlined, so that a constant size reaches the sink.
    [[gnu::always_inline]] void blocks(Address at, int64_t count, int64_t size, int64_t stride) {
        if (left_ == 0) { return; }
        left_ = sink_.take(at, count, size, stride) ? left_ - count * size : 0;
    }

    void bytes(Address at, int64_t size) { blocks(at, 1, std::min(size, left_), 0); }

    Sink &sink_;
    int64_t left_;
};

} // namespace weft::mpi
