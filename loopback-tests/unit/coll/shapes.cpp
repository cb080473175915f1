// Trees, hierarchies and the choice of algorithm, at sizes that no test job reaches.
#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <string>

#include "choice.hpp"
#include "hierarchy.hpp"
#include "tree.hpp"
#include "trees.hpp"

namespace {

using namespace weft;
using Builder = kit::Tree (*)(int rank, int size, int root);

std::string joined(const std::string &left, const std::string &right) {
    return "(" + left + " " + right + ")";
}

/// The expression that a reduce over the tree computes at `rank`.
std::string expression(Builder build, int rank, int size, int root) {
    const kit::Tree tree = build(rank, size, root);
    std::string sum = std::to_string(rank);
    for (size_t i = 0; i < tree.child_count; ++i) {
        const int child = tree.children[i];
        EXPECT_EQ(build(child, size, root).parent, rank);
        const std::string theirs = expression(build, child, size, root);
        sum = child < rank ? joined(theirs, sum) : joined(sum, theirs);
    }
    return sum;
}

/// Neighbours, then neighbouring pairs, and so on.
std::string pairwise(std::vector<std::string> terms) {
    for (size_t width = 1; width < terms.size(); width *= 2) {
        for (size_t i = 0; i + width < terms.size(); i += 2 * width) {
            terms[i] = joined(terms[i], terms[i + width]);
        }
    }
    return terms[0];
}

std::string fixed_grouping(int size) {
    std::vector<std::string> ranks(size);
    for (int rank = 0; rank < size; ++rank) { ranks[rank] = std::to_string(rank); }
    return pairwise(ranks);
}

std::string operands(std::string text) {
    std::erase_if(text, [](char letter) { return letter == '(' || letter == ')'; });
    return text;
}

TEST(Trees, KeepRankOrderForEveryRootAndTheBinomialOneItsGroupingToo) {
    for (int size = 1; size <= 40; ++size) {
        const std::string expected = fixed_grouping(size);
        for (int root = 0; root < size; ++root) {
            ASSERT_EQ(expression(kit::binomial_tree, root, size, root), expected);
            ASSERT_EQ(operands(expression(tuned::binary_tree, root, size, root)), operands(expected));
            ASSERT_EQ(operands(expression(tuned::chain_tree, root, size, root)), operands(expected));
        }
    }
}

TEST(Trees, BinomialOneHoldsTheLargestCommunicator) {
    EXPECT_EQ(kit::binomial_tree(0, INT32_MAX, 0).child_count, 31U);
    EXPECT_EQ(kit::binomial_tree(INT32_MAX - 1, INT32_MAX, 0).parent, INT32_MAX - 3);
}

/// The expression that binomial trees at the first `levels` compute at `rank`.
std::string expression(const std::vector<hier::Hierarchy> &views, int rank, size_t levels) {
    if (levels == 0) { return std::to_string(rank); }
    const hier::Group &group = views[rank].levels[levels - 1];
    std::vector<std::string> terms;
    for (const int member : group.members) {
        EXPECT_EQ(views[member].levels[levels - 1].members, group.members);
        EXPECT_EQ(group.member_for(views[rank].place[member]), std::ssize(terms));
        terms.push_back(expression(views, member, levels - 1));
    }
    return pairwise(terms);
}

TEST(Hierarchy, TakesInEveryRankOnceAndKnowsWhichOrderItKeeps) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 400; ++trial) {
        const int size = 2 + static_cast<int>(random() % 20);
        const uint32_t host_width = 1 + random() % 8;
        const uint32_t domain_width = 1 + random() % 4;
        std::vector<uint32_t> hosts(size);
        std::vector<uint32_t> domains(size);
        for (int rank = 0; rank < size; ++rank) {
            hosts[rank] = trial % 3 == 0 ? random() % host_width : rank / host_width;
            domains[rank] = trial % 4 == 0 ? random() % domain_width : rank / domain_width;
        }
        std::vector<hier::Hierarchy> views(size);
        for (int rank = 0; rank < size; ++rank) {
            views[rank] = hier::build_hierarchy(rank, hosts, domains);
        }

        const hier::Hierarchy &last = views.back();
        ASSERT_EQ(last.summit.members, views[0].levels.back().members);
        const std::string computed = expression(views, 0, last.levels.size());
        std::string order;
        for (const int rank : last.order) {
            order += (order.empty() ? "" : " ") + std::to_string(rank);
        }
        ASSERT_EQ(operands(computed), order);
        ASSERT_EQ(last.in_rank_order, order == operands(fixed_grouping(size)));
        if (last.binomial) { ASSERT_EQ(computed, fixed_grouping(size)); }
    }
}

TEST(Hierarchy, LeavesOutLevelsAtWhichNoRanksMeet) {
    const auto levels = [](const std::vector<uint32_t> &hosts, const std::vector<uint32_t> &domains) {
        return hier::build_hierarchy(0, hosts, domains).levels.size();
    };
    EXPECT_EQ(levels({0, 0, 0}, {5, 5, 5}), 1U);
    EXPECT_EQ(levels({0, 0, 0}, {1, 2, 3}), 1U);
    EXPECT_EQ(levels({0, 0, 0}, {1, 2, 1}), 2U);
    EXPECT_EQ(levels({0, 1, 2, 2}, {}), 2U);
    EXPECT_EQ(levels({0, 1, 1, 1}, {1, 1, 2, 1}), 3U);
}

TEST(Choice, FollowsLengthRanksAndWhatTheOperatorAllows) {
    using namespace tuned;
    const Limits limits{
        .segment = 1 << 17, .small = 8192, .min_share = 8192, .bruck_block = 256, .bruck_ranks = 12};
    const auto rooted = [&](Shape shape) { return choose(Rooted::automatic, shape, limits); };
    EXPECT_EQ(rooted({64, 1 << 10}), Rooted::binomial);
    EXPECT_EQ(rooted({64, 1 << 18}), Rooted::binary);
    EXPECT_EQ(rooted({64, 1 << 20}), Rooted::scatter_gather);
    EXPECT_EQ(rooted({64, 1 << 24}), Rooted::chain);
    EXPECT_EQ(rooted({64, 1 << 24, Freedom::none}), Rooted::binomial);

    const auto allreduce = [&](Shape shape) { return choose(Allreduce::automatic, shape, limits); };
    EXPECT_EQ(allreduce({12, 8}), Allreduce::recursive_doubling);
    EXPECT_EQ(allreduce({12, 1 << 20}), Allreduce::ring);
    EXPECT_EQ(allreduce({12, 1 << 20, Freedom::regroup}), Allreduce::rabenseifner);
    EXPECT_EQ(allreduce({16, 1 << 20, Freedom::none}), Allreduce::rabenseifner);
    EXPECT_EQ(allreduce({12, 8, Freedom::none}), Allreduce::reduce_bcast);

    EXPECT_EQ(choose_alltoall(Exchange::automatic, {64, 8}, limits), Exchange::bruck);
    EXPECT_EQ(choose_alltoall(Exchange::automatic, {64, 1024}, limits), Exchange::pairwise);
    EXPECT_EQ(choose_allgather(Exchange::automatic, {64, 1024}, limits), Exchange::bruck);
    EXPECT_EQ(choose_allgather(Exchange::automatic, {64, 1 << 16}, limits), Exchange::ring);
}

TEST(SharedTree, CrossesEachCacheAndPackageOnce) {
    // Dealt out in turn to 2 packages of 8 caches.
    std::vector<uint32_t> places(128);
    for (uint32_t rank = 0; rank < places.size(); ++rank) { places[rank] = rank % 2 << 16 | rank % 16; }
    size_t reads = 0, between_caches = 0, between_packages = 0;
    for (int rank = 0; rank < 128; ++rank) {
        const sm::Tree tree = sm::build_tree(rank, places);
        for (const std::vector<int> &group : tree.groups) {
            for (const int child : std::span(group).subspan(1)) {
                EXPECT_EQ(sm::build_tree(child, places).parent, rank);
                reads += 1;
                between_caches += places[child] != places[rank] ? 1 : 0;
                between_packages += places[child] >> 16 != places[rank] >> 16 ? 1 : 0;
            }
        }
    }
    EXPECT_EQ(std::tuple(reads, between_caches, between_packages), std::tuple(127, 15, 1));
}

} // namespace
