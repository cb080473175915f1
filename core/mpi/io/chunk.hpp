// A chunk is the part of a file that one aggregator holds in one round. Ranks describe their bytes in
// it as strides, so that a regular view costs a few numbers however many pieces it has.
#pragma once

#include "datatypes/layout.hpp"

#include <functional>

namespace weft::mpi {

/// `count` pieces of `size` bytes. A chunk is short enough for 32 bits.
struct Stride {
    uint32_t at, count, size, step;

    int64_t bytes() const { return int64_t{count} * size; }
    int64_t end() const { return at + int64_t{count - 1} * step + size; }
};

using Strides = std::vector<Stride>;

/// Where a range of an ascending layout's packed form lies, if its array begins at `origin`.
Strides strides_of(const Layout &layout, int64_t origin, int64_t offset, int64_t size);

/// One rank's bytes in a chunk. It is the context of `portion_packer`.
class Portion {
public:
    char *chunk = nullptr;
    Strides strides;

    template <bool gathering> void copy(int64_t offset, char *piece, int64_t size);

private:
    // Pieces come in order, or nearly, so the search goes on from the last.
    size_t current_ = 0;
    int64_t before_current_ = 0;
};

extern const weft_packer portion_packer;

/// Which bytes of a chunk have been given. Their sum could not tell, since ranks may overlap.
class Coverage {
public:
    explicit Coverage(int64_t size) : words_(size / 64 + 1) {}

    void add(const Strides &strides);

    /// Visits each unbroken range.
    void each_range(const std::function<void(int64_t begin, int64_t end)> &visit) const;

private:
    int64_t find(int64_t from, bool covered) const;

    std::vector<uint64_t> words_;
};

} // namespace weft::mpi
