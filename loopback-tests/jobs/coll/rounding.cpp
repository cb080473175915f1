// Floating-point reductions, bit for bit. Rank 0 prints digests, so that runs can be compared.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <random>
#include <string_view>
#include <vector>

#include "job.hpp"

namespace {

using Doubles = std::vector<double>;
constexpr std::array<size_t, 3> lengths = {7, 400, 9001};

/// Magnitudes differ so much that almost any regrouping shows.
Doubles operands(int rank, size_t count) {
    std::mt19937 random(rank);
    Doubles values(count);
    for (double &value : values) {
        const int mantissa = static_cast<int>(random());
        value = std::ldexp(mantissa / 3.0, static_cast<int>(random() % 16));
    }
    return values;
}

/// Neighbours are added, then neighbouring pairs, and so on.
Doubles tree_sum(size_t count) {
    std::vector<Doubles> sums(world_size());
    for (int rank = 0; rank < world_size(); ++rank) { sums[rank] = operands(rank, count); }
    for (int width = 1; width < world_size(); width *= 2) {
        for (int left = 0; left + width < world_size(); left += 2 * width) {
            for (size_t i = 0; i < count; ++i) { sums[left][i] += sums[left + width][i]; }
        }
    }
    return sums[0];
}

uint64_t digest(const Doubles &values) {
    const auto *bytes = reinterpret_cast<const char *>(values.data());
    return std::hash<std::string_view>()({bytes, values.size() * sizeof(double)});
}

std::vector<uint64_t> digests_of_all(const Doubles &values) {
    const uint64_t own = digest(values);
    std::vector<uint64_t> all(world_size());
    EXPECT_OK(weft_allgather(weft_world(), &own, sizeof own, all.data(), sizeof own, nullptr));
    for (const uint64_t each : all) {
        if (world_rank() == 0) { std::printf("digest %llx\n", static_cast<unsigned long long>(each)); }
    }
    return all;
}

const weft_op *double_sum() { return weft_op_builtin(WEFT_SUM, WEFT_DOUBLE); }

Doubles allreduce(Doubles values, const weft_op *op) {
    EXPECT_OK(weft_allreduce(weft_world(), WEFT_IN_PLACE, values.data(), values.size(), op, nullptr));
    return values;
}

TEST(Rounding, AllRanksAndRepeatedCallsGetTheSameBits) {
    for (const size_t count : lengths) {
        const Doubles sum = allreduce(operands(world_rank(), count), double_sum());
        EXPECT_EQ(digests_of_all(sum), std::vector(world_size(), digest(sum)));
        EXPECT_EQ(digest(allreduce(operands(world_rank(), count), double_sum())), digest(sum));
    }
}

// Which zero is the greater depends on which comes first.
TEST(Rounding, AllRanksPickTheSameOfTwoZeros) {
    for (const size_t count : lengths) {
        const Doubles zeros(count, world_rank() % 2 == 0 ? 0.0 : -0.0);
        const Doubles greatest = allreduce(zeros, weft_op_builtin(WEFT_MAX, WEFT_DOUBLE));
        EXPECT_EQ(digests_of_all(greatest), std::vector(world_size(), digest(greatest)));
    }
}

TEST(Reproducible, EveryReductionIsThatOfOneTree) {
    for (const size_t share : {1, 60, 1500}) {
        const size_t count = share * world_size();
        const Doubles own = operands(world_rank(), count);
        const Doubles expected = tree_sum(count);
        EXPECT_TRUE(allreduce(own, double_sum()) == expected) << "allreduce of " << count;

        Doubles result(count);
        for (int root = 0; root < world_size(); ++root) {
            ASSERT_OK(weft_reduce(weft_world(), own.data(), result.data(), count, double_sum(), root,
                                  nullptr));
        }
        EXPECT_TRUE(result == expected) << "reduce of " << count;

        ASSERT_OK(weft_scan(weft_world(), own.data(), result.data(), count, double_sum(), nullptr));
        digests_of_all(result);

        const std::vector<uint64_t> shares(world_size(), share);
        result.resize(share);
        ASSERT_OK(weft_reduce_scatter(weft_world(), own.data(), result.data(), shares.data(),
                                      double_sum(), nullptr));
        EXPECT_TRUE(std::equal(result.begin(), result.end(), &expected[world_rank() * share]));
    }
}

} // namespace
