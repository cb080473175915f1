// Arguments at and past the limits, and many calls under way at once.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "job.hpp"

namespace {

constexpr size_t two_gibibytes = size_t{1} << 31;

/// Address space that takes memory only where it is touched.
struct Sparse {
    size_t size;
    uint8_t *data = static_cast<uint8_t *>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));

    ~Sparse() { munmap(data, size); }
};

/// Makes the first 2 GiB one small file over and over. Only the tail can be told from the rest.
void fold_up(const Sparse &buffer) {
    constexpr size_t period = 1 << 20;
    const int file = memfd_create("period", 0);
    ASSERT_EQ(ftruncate(file, period), 0);
    for (size_t offset = 0; offset < two_gibibytes; offset += period) {
        ASSERT_NE(mmap(buffer.data + offset, period, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0),
                  MAP_FAILED);
    }
    close(file);
}

TEST(Huge, CountsPastTwoToThe31) {
    constexpr ptrdiff_t tail = 5001;
    const Sparse buffer{two_gibibytes + tail};
    fold_up(buffer);
    uint8_t *end = buffer.data + buffer.size;
    std::fill(end - tail, end, 1 << world_rank());

    ASSERT_OK(weft_allreduce(weft_world(), WEFT_IN_PLACE, buffer.data, buffer.size,
                             weft_op_builtin(WEFT_BOR, WEFT_UINT8), nullptr));
    EXPECT_EQ(std::count(end - tail, end, (1 << world_size()) - 1), tail);

    std::fill(end - tail, end, 100 + world_rank());
    ASSERT_OK(weft_bcast(weft_world(), buffer.data, buffer.size, 1, nullptr));
    EXPECT_EQ(std::count(end - tail, end, 101), tail);
    EXPECT_EQ(std::count(buffer.data, buffer.data + tail, 0), tail);
}

TEST(Huge, DisplacementsPastTwoToThe32) {
    weft_comm *world = weft_world();
    const Sparse buffer{two_gibibytes * (world_size() + 1)};
    std::vector<weft_block> blocks(world_size());
    for (int rank = 0; rank < world_size(); ++rank) {
        blocks[rank] = {static_cast<int64_t>(two_gibibytes * (rank + 1) + 1), 1};
    }
    const auto at = [&](int rank) -> uint8_t & { return buffer.data[blocks[rank].offset]; };

    uint8_t own = 10 + world_rank();
    ASSERT_OK(weft_gatherv(world, &own, 1, buffer.data, blocks.data(), 0, nullptr));
    for (int rank = 0; rank < world_size(); ++rank) { at(rank) *= 2; }
    ASSERT_OK(weft_scatterv(world, buffer.data, blocks.data(), &own, 1, 0, nullptr));
    ASSERT_OK(weft_allgatherv(world, &own, 1, buffer.data, blocks.data(), nullptr));
    for (int rank = 0; rank < world_size(); ++rank) { EXPECT_EQ(at(rank), 20 + 2 * rank); }
    ASSERT_OK(weft_alltoallv(world, WEFT_IN_PLACE, nullptr, buffer.data, blocks.data(), nullptr));
    for (int rank = 0; rank < world_size(); ++rank) { EXPECT_EQ(at(rank), own); }
}

TEST(Huge, ElementLongerThanAnyBuffer) {
    constexpr size_t element = 300001;
    const auto keep_left_half = [](void *, const void *in, void *inout, uint64_t count) {
        for (size_t offset = 0; offset < count * element; offset += element) {
            std::copy_n(static_cast<const uint8_t *>(in) + offset, element / 2,
                        static_cast<uint8_t *>(inout) + offset);
        }
    };
    weft_op *op = nullptr;
    ASSERT_OK(weft_op_create(keep_left_half, nullptr, element, 0, &op));
    std::vector<uint8_t> data(2 * element, world_rank());
    ASSERT_OK(weft_allreduce(weft_world(), WEFT_IN_PLACE, data.data(), 2, op, nullptr));
    EXPECT_EQ(std::count(data.begin(), data.end(), 0), element - 1);
    EXPECT_EQ(std::count(data.begin(), data.end(), world_size() - 1), element + 1);
    weft_op_free(op);
}

// One rank alone makes the bad calls. If any took a turn, the last call would not meet the others'.
TEST(BadArgument, FailsOnTheCallerBeforeAnythingIsSent) {
    weft_comm *world = weft_world();
    const weft_op *sum = weft_op_builtin(WEFT_SUM, WEFT_INT64);
    int64_t in = 1;
    int64_t out = 0;
    if (world_rank() == 0) {
        const auto expect_refusal = [](weft_error error, const char *word) {
            EXPECT_EQ(error, WEFT_ERR_ARGUMENT) << word;
            EXPECT_PRED_FORMAT2(testing::IsSubstring, word, weft_error_message());
        };
        weft_traffic before{};
        ASSERT_OK(weft_traffic_to(world, 1, &before));
        for (const int root : {-1, WEFT_ROOT_HERE, world_size()}) {
            expect_refusal(weft_bcast(world, &in, 8, root, nullptr), "root");
            expect_refusal(weft_reduce(world, &in, &out, 1, sum, root, nullptr), "root");
            expect_refusal(weft_gather(world, &in, &out, 1, root, nullptr), "root");
            expect_refusal(weft_scatter(world, &in, &out, 1, root, nullptr), "root");
        }
        const weft_op *undefined = weft_op_builtin(WEFT_BAND, WEFT_DOUBLE);
        expect_refusal(weft_allreduce(world, &in, &out, 1, undefined, nullptr), "op");
        expect_refusal(weft_allreduce(world, &in, &out, UINT64_MAX, sum, nullptr), "count");
        const std::vector<uint64_t> counts(world_size(), uint64_t{1} << 60);
        expect_refusal(weft_reduce_scatter(world, &in, &out, counts.data(), sum, nullptr), "count");
        expect_refusal(weft_allreduce(world, &in, nullptr, 1, sum, nullptr), "NULL");

        weft_traffic after{};
        ASSERT_OK(weft_traffic_to(world, 1, &after));
        EXPECT_EQ(after.messages, before.messages);
    }
    ASSERT_OK(weft_allreduce(world, &in, &out, 1, sum, nullptr));
    EXPECT_EQ(out, world_size());
}

// Short and long calls with changing roots, so that ranks run ahead of each other by varying amounts.
TEST(Overlap, ManyCallsOnTwoCommunicatorsKeepTheirData) {
    constexpr int calls = 300;
    std::array<weft_comm *, 2> comms{};
    for (weft_comm *&comm : comms) { ASSERT_OK(weft_comm_dup(weft_world(), &comm)); }
    const weft_op *sum = weft_op_builtin(WEFT_SUM, WEFT_INT32);
    const int total = world_size() * (world_size() - 1) / 2;
    std::mt19937 random(1);
    std::vector<std::vector<int32_t>> data(calls);
    std::vector<int32_t> expected(calls);
    std::vector<weft_request *> requests(calls);

    for (int i = 0; i < calls; ++i) {
        weft_comm *comm = comms[random() % 2];
        const int root = static_cast<int>(random() % world_size());
        const size_t count = 1 + random() % (1U << random() % 17);
        data[i].assign(count, i + world_rank());
        int32_t *buffer = data[i].data();
        expected[i] = i * world_size() + total;
        if (const auto kind = random() % 5; kind == 0) {
            ASSERT_OK(weft_allreduce(comm, WEFT_IN_PLACE, buffer, count, sum, &requests[i]));
        } else if (kind > 2) {
            ASSERT_OK(weft_bcast(comm, buffer, count * sizeof *buffer, root, &requests[i]));
            expected[i] = i + root;
        } else if (world_rank() == root) {
            ASSERT_OK(weft_reduce(comm, WEFT_IN_PLACE, buffer, count, sum, root, &requests[i]));
        } else {
            ASSERT_OK(weft_reduce(comm, buffer, nullptr, count, sum, root, &requests[i]));
            expected[i] = i + world_rank();
        }
    }
    ASSERT_OK(weft_wait_all(calls, requests.data(), nullptr));
    for (int i = 0; i < calls; ++i) {
        ASSERT_TRUE(data[i] == std::vector(data[i].size(), expected[i])) << i;
    }
    for (weft_comm *comm : comms) { ASSERT_OK(weft_comm_free(comm)); }
}

} // namespace
