// Windows, by each way that they can be made.
#include <numeric>
#include <random>
#include <weft/weft.hpp>

#include "ring_test.hpp"

namespace {

enum class Flavor : uint8_t { created, allocated, dynamic };

class Windows : public RingTest, public testing::WithParamInterface<Flavor> {
protected:
    static constexpr size_t bytes = 4 << 20;

    void SetUp() override {
        RingTest::SetUp();
        if (GetParam() == Flavor::allocated) {
            ASSERT_OK(weft_window_allocate(comm, bytes, 0, &window));
            own = static_cast<char *>(weft_window_base(window, rank));
        } else if (GetParam() == Flavor::created) {
            ASSERT_OK(weft_window_create(comm, own, bytes, &window));
        } else {
            ASSERT_OK(weft_window_create_dynamic(comm, &window));
            ASSERT_OK(weft_window_attach(window, own, bytes));
        }
        const uint64_t start = GetParam() == Flavor::dynamic ? reinterpret_cast<uintptr_t>(own) : 0;
        ASSERT_OK(weft_allgather(comm, &start, sizeof start, starts.data(), sizeof start, nullptr));
    }

    void TearDown() override {
        EXPECT_OK(weft_window_free(window));
        RingTest::TearDown();
    }

    void fence() {
        EXPECT_OK(weft_flush(window, WEFT_ALL_RANKS));
        EXPECT_OK(weft_barrier(comm, nullptr));
    }

    std::string memory = std::string(bytes, 0);
    char *own = memory.data();
    weft_window *window = nullptr;
    std::vector<uint64_t> starts = std::vector<uint64_t>(ranks);
};

TEST_P(Windows, EverySizeArrivesAndComesBack) {
    for (const size_t size : protocol_sizes) {
        ASSERT_OK(weft_put(window, next, starts[next] + 3, pattern(size, rank).data(), size));
        fence();
        EXPECT_TRUE(std::string_view(own + 3, size) == pattern(size, previous));
        EXPECT_EQ(own[2] | own[3 + size], 0);
        Guarded back(size);
        ASSERT_OK(weft_get(window, next, starts[next] + 3, back.data(), size));
        ASSERT_OK(weft_flush_local(window, next));
        EXPECT_TRUE(back.holds(pattern(size, rank)));
        fence();
    }
}

TEST_P(Windows, ScatteredBlocksMatchAModel) {
    std::mt19937 random(1);
    std::string model(bytes, 0);
    for (int round = 0; round < 20; ++round) {
        std::vector<weft_block> blocks;
        const size_t longest = size_t{1} << random() % 17;
        size_t length = 0;
        for (size_t at = random() % 100; blocks.size() < 3000 && at + longest < bytes;) {
            const size_t size = random() % longest;
            blocks.push_back({static_cast<int64_t>(starts[next] + at), size});
            model.replace(at, size, pattern(bytes, round).substr(length, size));
            length += size;
            at += size + random() % 3;
        }
        weft_access access{};
        access.blocks = blocks.data();
        access.block_count = blocks.size();
        access.data = pattern(bytes, round).data();
        weft_request *request = nullptr;
        ASSERT_OK(weft_window_access(window, next, &access, &request));
        wait(request);
        fence();
    }
    EXPECT_TRUE(std::string_view(own, bytes) == model);
}

TEST_P(Windows, LongSumsFromAllRanksAddUp) {
    const std::vector<int64_t> ones(100'000, 1);
    std::vector<int64_t> old(ones.size());
    for (int round = 0; round < 5; ++round) {
        ASSERT_OK(weft_accumulate(window, 0, starts[0], ones.data(),
                                  round % 2 == 0 ? old.data() : nullptr, ones.size(),
                                  weft::op<int64_t>(WEFT_SUM)));
    }
    fence();
    EXPECT_GE(*std::ranges::min_element(old), 4);
    const auto *sums = reinterpret_cast<const int64_t *>(own);
    EXPECT_EQ(std::count(sums, sums + ones.size(), rank == 0 ? 5 * ranks : 0), std::ssize(ones));
}

TEST_P(Windows, AnAccessPastTheEndTouchesNothing) {
    const std::string_view data = pattern(300'000);
    weft_error error =
        weft_put(window, next, starts[next] + bytes - data.size() + 1, data.data(), data.size());
    if (error == WEFT_SUCCESS) { error = weft_flush(window, next); }
    EXPECT_EQ(error, WEFT_ERR_RANGE);
    EXPECT_NE(std::string_view(weft_error_message()).find("300000 bytes at offset"), std::string::npos);
    fence();
    EXPECT_EQ(std::count(own, own + bytes, 0), static_cast<ptrdiff_t>(bytes));
}

INSTANTIATE_TEST_SUITE_P(Each, Windows,
                         testing::Values(Flavor::created, Flavor::allocated, Flavor::dynamic));

using WindowWrapper = RingTest;

TEST_F(WindowWrapper, TicketsAreEachGivenOnce) {
    for (const unsigned flags : {0U, WEFT_WINDOW_COUNTERS}) {
        const weft::Window<int64_t> tickets(weft::world(), 2, flags);
        std::array<int64_t, 2> mine{};
        for (int round = 0; round < 100; ++round) {
            mine[0] += tickets.fetch_and_op(0, 0, 1, WEFT_SUM);
        }
        mine[1] = tickets.compare_swap(0, 1, 0, rank + 1) == 0 ? 1 : 0;
        weft::world().allreduce(mine, WEFT_SUM);
        EXPECT_EQ(mine[0], int64_t{100} * ranks * (100 * ranks - 1) / 2);
        EXPECT_EQ(mine[1], 1);
    }
}

TEST_F(WindowWrapper, ALockGuardsAReadAndAWrite) {
    std::array<int, 1> count{};
    {
        const weft::Window<int> window(weft::world(), count);
        for (std::array<int, 1> value{}; value[0] < 20;) {
            window.lock(0, WEFT_LOCK_EXCLUSIVE);
            window.get(0, 0, value);
            window.flush_local(0);
            value[0] += value[0] < 20 ? 1 : 0;
            window.put(0, 0, value);
            window.unlock(0);
        }
        const std::array one{1};
        weft::world().barrier();
        window.accumulate(0, 0, one, WEFT_SUM);
        window.flush();
    }
    EXPECT_EQ(count[0], rank == 0 ? 20 + ranks : 0);
}

} // namespace
