// What a process sees of a file. A position counts the bytes of that data, and an offset those of the
// file.
#pragma once

#include "representation.hpp"

namespace weft::mpi {

struct View {
    int64_t displacement;
    Ref<Datatype> etype, filetype;
    const Representation &representation;

    // As the file stores them.
    int64_t etype_size;
    LayoutPtr tile;

    /// Offsets grow with positions. Only a view for reading may show some bytes twice.
    bool ascending;

    View(int64_t start, Datatype &element, Datatype &pattern, const Representation &format);

    /// Fails if the offsets up to that position do not fit 63 bits.
    void check_reach(int64_t position) const;

    int64_t offset_of(int64_t position) const;

    /// The first position from `low` to `high` whose offset is at least `offset`.
    int64_t position_of(int64_t offset, int64_t low, int64_t high) const;

    /// As list_runs.
    int64_t list(int64_t position, int64_t size, std::vector<weft_block> &runs, size_t most) const {
        return list_runs(*tile, displacement, position, size, runs, most);
    }
};

} // namespace weft::mpi
