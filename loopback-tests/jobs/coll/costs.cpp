// What collectives use: bytes on links, memory, mappings and CPU time.
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "job.hpp"

namespace {

constexpr size_t mebibyte = 1 << 20;

const weft_op *byte_sum() { return weft_op_builtin(WEFT_SUM, WEFT_UINT8); }

uint64_t sent_to(const std::function<bool(int)> &counts) {
    uint64_t bytes = 0;
    for (int rank = 0; rank < world_size(); ++rank) {
        weft_traffic traffic{};
        EXPECT_OK(weft_traffic_to(weft_world(), rank, &traffic));
        bytes += counts(rank) ? traffic.bytes : 0;
    }
    return bytes;
}

/// Prints the MiB that all ranks together send outside their own `place` in each operation on 1 MiB.
void print_crossings(uint64_t place) {
    std::vector<uint64_t> places(world_size());
    ASSERT_OK(weft_allgather(weft_world(), &place, sizeof place, places.data(), sizeof place, nullptr));
    const auto measure = [&](const char *name, const std::function<weft_error()> &operation) {
        const auto elsewhere = [&](int rank) { return places[rank] != place; };
        const uint64_t before = sent_to(elsewhere);
        ASSERT_OK(operation());
        uint64_t bytes = sent_to(elsewhere) - before;
        ASSERT_OK(weft_allreduce(weft_world(), WEFT_IN_PLACE, &bytes, 1,
                                 weft_op_builtin(WEFT_SUM, WEFT_UINT64), nullptr));
        if (world_rank() == 0) {
            std::printf("crossed %s %f\n", name, static_cast<double>(bytes) / mebibyte);
        }
    };

    weft_comm *world = weft_world();
    std::vector<uint8_t> input(mebibyte);
    std::vector<uint8_t> output(mebibyte);
    const void *in = input.data();
    void *out = output.data();
    const int root = world_size() - 1;
    const size_t block = mebibyte / world_size();
    weft_op *ordered = nullptr;
    ASSERT_OK(weft_op_create([](void *, const void *, void *, uint64_t) {}, nullptr, 1, 0, &ordered));
    measure("bcast", [&] { return weft_bcast(world, out, mebibyte, root, nullptr); });
    measure("reduce", [&] { return weft_reduce(world, in, out, mebibyte, byte_sum(), root, nullptr); });
    measure("allreduce", [&] { return weft_allreduce(world, in, out, mebibyte, byte_sum(), nullptr); });
    measure("allgather", [&] { return weft_allgather(world, in, block, out, block, nullptr); });
    measure("ordered_reduce",
            [&] { return weft_reduce(world, in, out, mebibyte, ordered, root, nullptr); });
    weft_op_free(ordered);
}

TEST(Crossings, BetweenHosts) { print_crossings(weft_host_id()); }
TEST(Crossings, BetweenCpus) { print_crossings(sched_getcpu()); }
TEST(Crossings, BetweenRanks) { print_crossings(world_rank()); }

size_t peak_memory() {
    std::ifstream status("/proc/self/status");
    size_t kibibytes = 0;
    for (std::string field; status >> field;) {
        if (field == "VmHWM:") { status >> kibibytes; }
    }
    return kibibytes << 10;
}

TEST(Scratch, IsFarSmallerThanTheVector) {
    constexpr size_t length = 32 * mebibyte;
    weft_comm *world = weft_world();
    const std::vector<uint8_t> in(length, 1);
    std::vector<uint8_t> out(length, 1);
    const std::vector<uint64_t> shares(world_size(), length / world_size());
    const size_t before = peak_memory();
    ASSERT_GT(before, 2 * length);

    ASSERT_OK(weft_reduce(world, in.data(), out.data(), length, byte_sum(), 1, nullptr));
    ASSERT_OK(weft_allreduce(world, WEFT_IN_PLACE, out.data(), length, byte_sum(), nullptr));
    ASSERT_OK(
        weft_reduce_scatter(world, WEFT_IN_PLACE, out.data(), shares.data(), byte_sum(), nullptr));
    ASSERT_OK(weft_exscan(world, in.data(), out.data(), length, byte_sum(), nullptr));
    ASSERT_OK(weft_allgather(world, WEFT_IN_PLACE, 0, out.data(), shares[0], nullptr));
    EXPECT_LT(peak_memory() - before, length / 2);
}

size_t shared_memory() {
    std::ifstream maps("/proc/self/maps");
    size_t bytes = 0;
    for (std::string line; std::getline(maps, line);) {
        size_t dash = 0;
        const size_t begin = std::stoull(line, &dash, 16);
        if (line[line.find(' ') + 4] == 's') {
            bytes += std::stoull(line.substr(dash + 1), nullptr, 16) - begin;
        }
    }
    return bytes;
}

TEST(SharedMemory, IsMappedOnceACommunicatorHasEarnedIt) {
    std::vector<uint8_t> data(mebibyte);
    // The transport maps what it needs for each pair first.
    const size_t share = mebibyte / world_size();
    std::vector<weft_block> blocks(world_size());
    for (size_t rank = 0; rank < blocks.size(); ++rank) {
        blocks[rank] = {static_cast<int64_t>(rank * share), share};
    }
    ASSERT_OK(
        weft_alltoallv(weft_world(), WEFT_IN_PLACE, nullptr, data.data(), blocks.data(), nullptr));
    ASSERT_OK(weft_barrier(weft_world(), nullptr));
    const size_t before = shared_memory();
    const auto each_rank = [&] { return (shared_memory() - before) / world_size(); };

    weft_comm *copy = nullptr;
    ASSERT_OK(weft_comm_dup(weft_world(), &copy));
    for (int call = 0; call < 8; ++call) { ASSERT_OK(weft_barrier(copy, nullptr)); }
    EXPECT_EQ(each_rank(), 0U);
    ASSERT_OK(weft_barrier(copy, nullptr));
    EXPECT_GT(each_rank(), 0U);
    EXPECT_LT(each_rank(), 80U << 10);
    ASSERT_OK(weft_allreduce(copy, WEFT_IN_PLACE, data.data(), data.size(), byte_sum(), nullptr));
    EXPECT_LT(each_rank(), mebibyte + (80U << 10)); // The buffers grow with a core's cache.
    ASSERT_OK(weft_comm_free(copy));
    EXPECT_EQ(each_rank(), 0U);
}

// Whoever is late wakes the others, whether they wait for its data or for room in their own buffers.
TEST(SharedMemory, WaitingRanksSleepAndAreWoken) {
    constexpr int delay_ms = 150;
    std::vector<uint8_t> data(mebibyte);
    ASSERT_OK(weft_bcast(weft_world(), data.data(), data.size(), 0, nullptr));
    const auto last_rank_dawdles = [] {
        usleep(world_rank() + 1 == world_size() ? delay_ms * 1000 : 0);
    };
    const std::clock_t began = std::clock();

    last_rank_dawdles();
    ASSERT_OK(weft_barrier(weft_world(), nullptr));
    last_rank_dawdles();
    for (int i = 0; i < 100; ++i) { ASSERT_OK(weft_bcast(weft_world(), data.data(), 8, 0, nullptr)); }
    last_rank_dawdles();
    ASSERT_OK(weft_bcast(weft_world(), data.data(), data.size(), 0, nullptr));
    last_rank_dawdles();
    ASSERT_OK(
        weft_allreduce(weft_world(), WEFT_IN_PLACE, data.data(), data.size(), byte_sum(), nullptr));
    EXPECT_LT((std::clock() - began) * 1000 / CLOCKS_PER_SEC, delay_ms / 2);
}

} // namespace
