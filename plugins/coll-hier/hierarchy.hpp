// The groups in which one rank meets others: those of its package or NUMA node, those that lead such
// groups on its host, and those that lead hosts. A group's leader is its lowest rank.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::hier {

/// This rank's group at one level.
struct Group {
    std::vector<int32_t> members; ///< Ascending. Empty if another rank stands for this one here.

    /// Member i stands for the ranks at places bounds[i] up to bounds[i + 1] of Hierarchy::order.
    std::vector<int32_t> bounds;

    /// The member that stands for the rank at `place`, or -1.
    [[nodiscard]] int member_for(int32_t place) const;
};

struct Hierarchy {
    /// From the bottom up, and as many on every rank. One in which no ranks meet is left out, so the
    /// last is a single group that stands for all.
    std::vector<Group> levels;
    Group summit; ///< That last group, whether or not this rank is in it.

    std::vector<int32_t> order; ///< All ranks, arranged so that each group stands for a run of them.
    std::vector<int32_t> place; ///< Where each rank is in `order`. Without both, that is rank order.

    [[nodiscard]] int32_t place_of(int rank) const { return place.empty() ? rank : place[rank]; }

    bool in_rank_order = true;
    bool binomial = true; ///< Binomial trees within its groups make the binomial tree of all ranks.
};

/// `domains` says which part of its host each rank is in, or is empty.
Hierarchy build_hierarchy(int rank, std::span<const uint32_t> hosts, std::span<const uint32_t> domains);

/// The same with no domains, for ranks that fill hosts in turn. It lists no rank that does not lead or
/// share this host.
Hierarchy build_hierarchy(int rank, int ranks, int ranks_per_host);

} // namespace weft::hier
