// Trees over the ranks of a host, so that each reads a few notes and not all.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::sm {

/// One rank's place. Rank 0 is the root.
struct Tree {
    static constexpr int fan = 8;

    int parent = -1;

    /// The groups that this rank leads, from the bottom up. Each lists it first.
    std::vector<std::vector<int>> groups;
};

/// A place has a package in its upper half and a cache in its lower. Ranks meet those that share their
/// cache, then their package, then all, at most `fan` at a time. With equal places, the groups are
/// aligned blocks of ranks.
Tree build_tree(int rank, std::span<const uint32_t> places);

} // namespace weft::sm
