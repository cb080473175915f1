// How sm chooses a way for a long message, and how the two ends share out one copy.
#include <cstring>
#include <thread>
#include <vector>

#include "../pick.hpp"
#include "race.hpp"
#include "shared_copy.hpp"

namespace {

using weft::sm::Race;
using weft::sm::SharedCopy;
using weft::sm::Way;

/// The mean cost of so many messages, if the ways cost this.
float mean_cost(Race &race, int messages, float one_copy, float two_copies) {
    float total = 0;
    for (int i = 0; i < messages; ++i) {
        const Way way = race.choose();
        const float cost = way == Way::one_copy ? one_copy : two_copies;
        race.record(way, cost);
        total += cost;
    }
    return total / static_cast<float>(messages);
}

RC_GTEST_PROP(Race, CostsLittleMoreThanTheFasterWayAndFollowsAChange, ()) {
    const float slower = 1 + static_cast<float>(pick(1, 200)) / 100;
    Race race;
    RC_ASSERT(mean_cost(race, 2000, 1, slower) < 1.03F);
    mean_cost(race, 210, slower, 1);
    RC_ASSERT(mean_cost(race, 2000, slower, 1) < 1.03F);
}

TEST(Race, OneInterruptionDoesNotDecide) {
    Race race;
    mean_cost(race, 20, 1, 2);
    race.record(Way::one_copy, 100);
    EXPECT_LT(mean_cost(race, 200, 1, 2), 1.03F);
}

TEST(Timing, OnACrowdedHostCountsTheWorkOfBothEndsAndNoWait) {
    using weft::sm::Timing;
    const Timing timing{
        .length = 4000, .crowded = true, .copied = 1000, .copying = Timing::Nanoseconds(500)};
    EXPECT_FLOAT_EQ(timing.cost(Way::one_copy), 0.5);
    EXPECT_FLOAT_EQ(timing.cost(Way::two_copies), 1);
}

void copy_piece(const SharedCopy::Piece &piece) {
    std::memcpy(piece.target, piece.source, piece.length);
}

RC_GTEST_PROP(SharedCopy, TwoThreadsCopyEachByteOnce, ()) {
    std::vector<std::byte> source(pick(1, 100'000), std::byte{7});
    std::vector<std::byte> target(source.size());
    SharedCopy copy{};
    copy.begin({source.data(), target.data(), source.size()}, pick(1, 5000));

    size_t written = 0;
    std::thread sender([&] {
        while (const auto piece = copy.claim_last()) {
            copy_piece(*piece);
            written += piece->length;
            copy.report(true);
        }
    });
    size_t read = 0;
    while (const auto piece = copy.claim_first()) {
        copy_piece(*piece);
        read += piece->length;
    }
    sender.join();
    RC_ASSERT(copy.is_settled());
    RC_ASSERT(copy.missing() == 0U);
    RC_ASSERT(read + written == source.size());
    RC_ASSERT(std::memcmp(source.data(), target.data(), source.size()) == 0);
}

TEST(SharedCopy, WaitsForTheSendersPieceAndRedoesOneThatFailed) {
    std::array<std::byte, 25> source{};
    std::array<std::byte, 25> target{};
    SharedCopy copy{};
    copy.begin({source.data(), target.data(), source.size()}, 10);
    ASSERT_TRUE(copy.claim_last());
    ASSERT_TRUE(copy.claim_first());
    ASSERT_TRUE(copy.claim_first());
    EXPECT_FALSE(copy.claim_first());
    EXPECT_FALSE(copy.is_settled());

    copy.report(false);
    EXPECT_TRUE(copy.is_settled());
    EXPECT_EQ(copy.missing(), 5U);
}

} // namespace
