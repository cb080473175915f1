// Copies between a layout and any piece of its packed form. Finding the piece's start costs a division
// and a binary search at each level, so no state is kept from one piece to the next.
#include "layout.hpp"

#include <algorithm>
#include <cassert>
#include <cstring>

namespace weft::mpi {
namespace {

/// Each step copies until its layout or the piece ends, after skipping `skip` packed bytes.
template <bool packing> class Copier {
public:
    Copier(char *piece, int64_t size) : piece_(piece), left_(size) {}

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

private:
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

    /// Inlined, so that a constant size becomes one load and one store.
    [[gnu::always_inline]] void blocks(Address at, int64_t count, int64_t size, int64_t stride) {
        char *piece = piece_;
        for (int64_t i = 0; i < count; ++i, at += stride, piece += size) {
            auto *memory = reinterpret_cast<char *>(at);
            memcpy(packing ? piece : memory, packing ? memory : piece, size);
        }
        piece_ = piece;
        left_ -= count * size;
    }

    void bytes(Address at, int64_t size) { blocks(at, 1, std::min(size, left_), 0); }

    char *piece_;
    int64_t left_;
};

template <bool packing>
void copy_piece(const Layout &layout, Address array, int64_t offset, char *piece, int64_t size) {
    if (size > 0) {
        assert(offset >= 0 && layout.size > 0);
        Copier<packing>(piece, size)
            .array(layout, array, (offset + size - 1) / layout.size + 1, offset);
    }
}

} // namespace

void pack(const Layout &layout, Address array, int64_t offset, void *piece, int64_t size) {
    copy_piece<true>(layout, array, offset, static_cast<char *>(piece), size);
}

void unpack(const Layout &layout, Address array, int64_t offset, const void *piece, int64_t size) {
    copy_piece<false>(layout, array, offset, static_cast<char *>(const_cast<void *>(piece)), size);
}

} // namespace weft::mpi
