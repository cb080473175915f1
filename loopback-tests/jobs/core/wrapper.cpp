// weft.hpp.
#include <array>
#include <weft/weft.hpp>

#include "ring_test.hpp"

namespace {

using Wrapper = RingTest;

static_assert(weft::Buffer<std::vector<double>> && !weft::Buffer<std::vector<std::string>>);
static_assert(weft::LastingBuffer<std::span<int>> && !weft::LastingBuffer<std::vector<int>>);

weft_error code_thrown_by(auto action) {
    try {
        action();
    } catch (const weft::Error &error) { return error.code(); }
    return WEFT_SUCCESS;
}

TEST_F(Wrapper, ContainersTravelAsTheirBytes) {
    const weft::Comm ring = weft::world().dup();
    const std::vector<double> sent(1000, rank + 0.5);
    weft::Request send = ring.issend(next, 3, sent);
    const weft::Memory<double> received(ring.probe().size / sizeof(double));
    EXPECT_EQ(ring.recv(previous, 3, received.span()).size, 8000U);
    EXPECT_EQ(received.span().back(), previous + 0.5);
    while (!send.test()) {}
}

TEST_F(Wrapper, RequestWaitsWhenItGoesOutOfScope) {
    const weft::Comm ring = weft::world().dup();
    std::string received(200'000, 0);
    {
        const weft::Request receive = ring.irecv(previous, 0, received);
        ring.ssend(next, 0, pattern(received.size(), rank));
    }
    EXPECT_TRUE(received == pattern(received.size(), previous));
}

TEST_F(Wrapper, ErrorIsThrownPastAReceiveThatNothingMatches) {
    const weft::Comm ring = weft::world().dup();
    std::array<int, 1> buffer{};
    EXPECT_EQ(code_thrown_by([&] {
                  const weft::Request pending = ring.irecv(previous, 0, buffer);
                  ring.send(ranks, 0, buffer);
              }),
              WEFT_ERR_ARGUMENT);
    std::vector<int> too_long(ranks + 1);
    EXPECT_EQ(code_thrown_by([&] { ring.allgather(buffer, too_long); }), WEFT_ERR_ARGUMENT);
}

TEST_F(Wrapper, CollectivesTakeTypeAndSizeFromTheirBuffers) {
    const weft::Comm reversed = weft::world().split(0, -rank);
    std::vector<int> all(ranks);
    std::array mine{rank};
    reversed.allgather(mine, all);
    EXPECT_EQ(all.front(), ranks - 1);
    weft::world().scatter(all, mine, 0);
    EXPECT_EQ(mine[0], reversed.rank());
    reversed.gather(mine, all, 0);
    reversed.bcast(all, 0);
    EXPECT_EQ(all.back(), ranks - 1);

    std::array<int16_t, 2> least{static_cast<int16_t>(-rank), 1};
    reversed.allreduce(least, WEFT_MIN);
    EXPECT_EQ(least[0], 1 - ranks);
    std::array sum{std::complex(1.0F, 2.0F)};
    reversed.allreduce(sum, WEFT_SUM);
    EXPECT_EQ(sum[0].imag(), 2.0F * static_cast<float>(ranks));
    EXPECT_EQ(weft::op<uint64_t>(WEFT_BOR), weft_op_builtin(WEFT_BOR, WEFT_UINT64));
    EXPECT_FALSE(weft::self().split(WEFT_NO_COLOR));
    EXPECT_EQ(weft::world().from_ranks(std::array{rank}).size(), 1);
}

} // namespace
