#include "hierarchy.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>
#include <unordered_map>

namespace weft::hier {
namespace {

using Ranks = std::vector<int32_t>;

/// For each rank, the lowest one with the same key.
template <class Key> Ranks leaders_by(size_t ranks, Key key) {
    std::unordered_map<uint64_t, int32_t> first;
    Ranks leaders(ranks);
    for (int32_t rank = 0; rank < std::ssize(leaders); ++rank) {
        leaders[rank] = first.try_emplace(key(rank), rank).first->second;
    }
    return leaders;
}

/// Whether the groups are consecutive runs of one power of two, of which the last may be cut short.
bool are_binomial_subtrees(const Ranks &leaders) {
    const auto width = std::bit_ceil<size_t>(std::count(leaders.begin(), leaders.end(), 0));
    for (size_t rank = 0; rank < leaders.size(); ++rank) {
        if (static_cast<size_t>(leaders[rank]) != (rank & -width)) { return false; }
    }
    return true;
}

/// The group in which `rank` meets the other leaders of `below` that have its leader in `above`.
Group group_of(int rank, const Ranks &order, const Ranks &below, const Ranks &above) {
    Group group;
    if (below[rank] != rank) { return group; }
    int32_t end = 0;
    for (int32_t place = 0; place < std::ssize(order); ++place) {
        const int32_t other = order[place];
        if (above[other] != above[rank]) { continue; }
        end = place + 1;
        if (below[other] == other) {
            group.members.push_back(other);
            group.bounds.push_back(place);
        }
    }
    group.bounds.push_back(end);
    return group;
}

} // namespace

int Group::member_for(int32_t place) const {
    const auto after = std::upper_bound(bounds.begin(), bounds.end(), place);
    return after == bounds.end() ? -1 : static_cast<int>(after - bounds.begin()) - 1;
}

Hierarchy build_hierarchy(int rank, std::span<const uint32_t> hosts,
                          std::span<const uint32_t> domains) {
    const size_t ranks = hosts.size();
    const Ranks by_host = leaders_by(ranks, [&](int other) { return hosts[other]; });
    const Ranks by_domain = leaders_by(ranks, [&](int other) {
        return uint64_t{hosts[other]} << 32 | (domains.empty() ? 0 : domains[other]);
    });
    const Ranks all(ranks, 0);
    Ranks alone(ranks);
    std::iota(alone.begin(), alone.end(), 0);

    Hierarchy hierarchy;
    hierarchy.order = alone;
    std::sort(hierarchy.order.begin(), hierarchy.order.end(), [&](int a, int b) {
        return std::tuple(by_host[a], by_domain[a], a) < std::tuple(by_host[b], by_domain[b], b);
    });
    hierarchy.place.resize(ranks);
    for (const int32_t place : alone) { hierarchy.place[hierarchy.order[place]] = place; }
    hierarchy.in_rank_order = hierarchy.order == alone;

    const Ranks *below = &alone;
    for (const Ranks *above : {&by_domain, &by_host, &all}) {
        if (*above == *below) { continue; }
        hierarchy.levels.push_back(group_of(rank, hierarchy.order, *below, *above));
        if (*above == all) { hierarchy.summit = group_of(0, hierarchy.order, *below, all); }
        hierarchy.binomial = hierarchy.binomial && are_binomial_subtrees(*above);
        below = above;
    }
    return hierarchy;
}

Hierarchy build_hierarchy(int rank, int ranks, int ranks_per_host) {
    const auto every = [](int step, int first, int end) {
        Group group;
        for (int member = first; member < end; member += step) { group.members.push_back(member); }
        group.bounds = group.members;
        group.bounds.push_back(end);
        return group;
    };
    const int leader = rank - rank % ranks_per_host;
    Hierarchy hierarchy;
    if (ranks_per_host > 1) {
        hierarchy.summit =
            hierarchy.levels.emplace_back(every(1, leader, std::min(ranks, leader + ranks_per_host)));
    }
    if (ranks_per_host < ranks) {
        hierarchy.summit = every(ranks_per_host, 0, ranks);
        hierarchy.levels.push_back(rank == leader ? hierarchy.summit : Group{});
        hierarchy.binomial = std::has_single_bit(static_cast<unsigned>(ranks_per_host));
    }
    return hierarchy;
}

} // namespace weft::hier
