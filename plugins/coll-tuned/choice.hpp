// Which algorithm serves a call. Every input is the same on all ranks.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace weft::tuned {

// In the order of each parameter's choices.
enum class Rooted { automatic, binomial, binary, chain, scatter_gather };
enum class Allreduce { automatic, recursive_doubling, rabenseifner, ring, reduce_bcast };
enum class Exchange { automatic, bruck, ring, pairwise };
enum class ReduceScatter { automatic, recursive_halving, pairwise, reduce_scatterv };

struct Limits {
    size_t segment;
    size_t small;     ///< Up to here, latency counts for more than bytes.
    size_t min_share; ///< A shorter share of a vector is not worth a message of its own.
    size_t bruck_block;
    int bruck_ranks;
};

/// What a reduction allows. Each value allows all that those before it do.
enum class Freedom {
    none,    ///< Only the binomial tree's grouping.
    regroup, ///< Any grouping in rank order.
    reorder
};

struct Shape {
    int ranks;
    size_t length;
    Freedom freedom = Freedom::reorder;

    /// On a power of two, doubling and halving make the binomial tree's groups.
    [[nodiscard]] bool allows_doubling() const { return freedom != Freedom::none || power_of_two(); }
    [[nodiscard]] bool power_of_two() const {
        return std::has_single_bit(static_cast<unsigned>(ranks));
    }
    [[nodiscard]] size_t share() const { return length / ranks; }
};

// A forced algorithm is ignored for a reduction that does not allow it.

inline Rooted choose(Rooted forced, const Shape &shape, const Limits &limits) {
    if (forced == Rooted::scatter_gather && shape.allows_doubling()) { return forced; }
    if (shape.freedom == Freedom::none) { return Rooted::binomial; }
    if (forced != Rooted::automatic) { return forced; }

    if (shape.length <= limits.segment || shape.ranks == 2) { return Rooted::binomial; }
    // For n segments a chain takes n + p - 2 steps, and the next two about 2n.
    if (shape.length / limits.segment + 2 > static_cast<size_t>(shape.ranks)) { return Rooted::chain; }
    return shape.share() >= limits.min_share ? Rooted::scatter_gather : Rooted::binary;
}

inline Allreduce choose(Allreduce forced, const Shape &shape, const Limits &limits) {
    if (!shape.allows_doubling()) { return Allreduce::reduce_bcast; }
    const bool allows_ring = shape.freedom == Freedom::reorder;
    if (forced != Allreduce::automatic && (forced != Allreduce::ring || allows_ring)) { return forced; }

    if (shape.length <= limits.small) { return Allreduce::recursive_doubling; }
    // Getting down to a power of two costs Rabenseifner two whole vectors more.
    const bool ring = allows_ring && !shape.power_of_two() && shape.share() >= limits.min_share;
    return ring ? Allreduce::ring : Allreduce::rabenseifner;
}

inline ReduceScatter choose(ReduceScatter forced, const Shape &shape, const Limits &limits) {
    if (shape.freedom != Freedom::reorder) { return ReduceScatter::reduce_scatterv; }
    if (forced != ReduceScatter::automatic) { return forced; }
    return shape.share() >= limits.min_share ? ReduceScatter::pairwise
                                             : ReduceScatter::recursive_halving;
}

/// For gather and scatter. A tree copies each block about log p / 2 times, which only short ones are
/// worth, unless the root would otherwise need a link to thousands.
inline bool prefers_tree(const Shape &shape, const Limits &limits) {
    constexpr int most_links = 1024;
    return shape.ranks >= limits.bruck_ranks &&
           (shape.length < limits.min_share || shape.ranks > most_links);
}

/// `shape.length` is the mean block.
inline Exchange choose_allgather(Exchange forced, const Shape &shape, const Limits &limits) {
    if (forced != Exchange::automatic) { return forced; }
    if (shape.length >= limits.min_share) { return Exchange::ring; }
    return shape.ranks >= limits.bruck_ranks ? Exchange::bruck : Exchange::pairwise;
}

inline Exchange choose_alltoall(Exchange forced, const Shape &shape, const Limits &limits) {
    if (forced != Exchange::automatic) { return forced; }
    const bool bruck = shape.ranks >= limits.bruck_ranks && shape.length <= limits.bruck_block;
    return bruck ? Exchange::bruck : Exchange::pairwise;
}

} // namespace weft::tuned
