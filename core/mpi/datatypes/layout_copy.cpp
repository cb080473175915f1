// Copies between a layout and its packed form, and lists where its bytes lie.
#include "layout_walk.hpp"

#include <cstring>

namespace weft::mpi {
namespace {

template <bool packing> struct Copier {
    char *piece;

    /// Inlined, so that a constant size becomes one load and one store.
    [[gnu::always_inline]] bool take(Address at, int64_t count, int64_t size, int64_t stride) {
        char *next = piece;
        for (int64_t i = 0; i < count; ++i, at += stride, next += size) {
            auto *memory = reinterpret_cast<char *>(at);
            memcpy(packing ? next : memory, packing ? memory : next, size);
        }
        piece = next;
        return true;
    }
};

struct Lister {
    std::vector<weft_block> &runs;
    size_t most;
    int64_t listed = 0;

    bool take(Address at, int64_t count, int64_t size, int64_t stride) {
        for (int64_t i = 0; i < count; ++i, at += stride, listed += size) {
            if (listed > 0 && runs.back().offset + runs.back().size == at) {
                runs.back().size += size;
                continue;
            }
            if (runs.size() >= most) { return false; }
            runs.push_back({static_cast<int64_t>(at), static_cast<uint64_t>(size)});
        }
        return true;
    }
};

} // namespace

void pack(const Layout &layout, Address array, int64_t offset, void *piece, int64_t size) {
    Copier<true> copier{static_cast<char *>(piece)};
    Walker<Copier<true>>::walk(layout, array, offset, size, copier);
}

void unpack(const Layout &layout, Address array, int64_t offset, const void *piece, int64_t size) {
    Copier<false> copier{static_cast<char *>(const_cast<void *>(piece))};
    Walker<Copier<false>>::walk(layout, array, offset, size, copier);
}

void copy_layout(const Layout &from, Address source, const Layout &to, Address destination,
                 int64_t size) {
    const auto is_flat = [&](const Layout &layout) {
        return layout.contiguous(size > layout.size ? 2 : 1);
    };
    if (is_flat(to)) {
        return pack(from, source, 0, reinterpret_cast<void *>(destination + to.true_lb), size);
    }
    if (is_flat(from)) {
        return unpack(to, destination, 0, reinterpret_cast<void *>(source + from.true_lb), size);
    }
    char piece[8192];
    for (int64_t done = 0; done < size; done += sizeof piece) {
        const int64_t length = std::min<int64_t>(sizeof piece, size - done);
        pack(from, source, done, piece, length);
        unpack(to, destination, done, piece, length);
    }
}

int64_t list_runs(const Layout &layout, Address array, int64_t offset, int64_t size,
                  std::vector<weft_block> &runs, size_t most) {
    Lister lister{runs, most};
    Walker<Lister>::walk(layout, array, offset, size, lister);
    return lister.listed;
}

} // namespace weft::mpi
