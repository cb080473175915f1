#include "tree.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace weft::sm {
namespace {

/// Lets `ranks` meet in groups until the first stands for all.
void reduce_to_one(Tree &tree, int own, std::vector<int> ranks) {
    while (ranks.size() > 1) {
        std::vector<int> leaders;
        for (size_t first = 0; first < ranks.size(); first += Tree::fan) {
            const auto group =
                std::span(ranks).subspan(first, std::min<size_t>(Tree::fan, ranks.size() - first));
            leaders.push_back(group[0]);
            if (group[0] == own && group.size() > 1) {
                tree.groups.emplace_back(group.begin(), group.end());
            }
            if (std::ranges::count(group.subspan(1), own) > 0) { tree.parent = group[0]; }
        }
        ranks = std::move(leaders);
    }
}

} // namespace

Tree build_tree(int rank, std::span<const uint32_t> places) {
    Tree tree;
    std::vector<int> standing(places.size());
    std::iota(standing.begin(), standing.end(), 0);
    for (const uint32_t level : {0xffff'ffffU, 0xffff'0000U, 0U}) {
        std::map<uint32_t, std::vector<int>> together;
        for (const int other : standing) { together[places[other] & level].push_back(other); }
        standing.clear();
        for (const auto &[place, ranks] : together) {
            reduce_to_one(tree, rank, ranks);
            standing.push_back(ranks[0]);
        }
        std::ranges::sort(standing);
    }
    return tree;
}

} // namespace weft::sm
