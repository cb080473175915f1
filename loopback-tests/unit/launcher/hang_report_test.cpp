#include "job/hang_report.hpp"

#include <gtest/gtest.h>

namespace weft::run {
namespace {

using State = Testimony::State;

Testimony waiting(Words lines) {
    return {"node0", 100, State::sleeping, true, false, true, std::move(lines)};
}
Testimony silent(State state) { return {"node1", 4711, state, true}; }
Testimony computing() {
    return {.host = "node1",
            .pid = 4711,
            .state = State::running,
            .in_weft = true,
            .answered = true,
            .computing = true};
}

std::string collective(std::string_view operation, int number = 812, std::string_view members = "0-3") {
    return fmt::format(
        "wait in=collective seconds=12.2 comm=0 number={} operation={} members={} text=world", number,
        operation, members);
}

std::string receive(std::string_view peer, std::string_view seconds = "5") {
    return fmt::format("wait in=receive seconds={} peer={} tag=7 text=my ring", seconds, peer);
}

std::string text_of(const std::vector<Testimony> &ranks) { return join(hang_report(ranks), "\n"); }

bool shows_deadlock(const std::vector<Testimony> &ranks) {
    return text_of(ranks).find("deadlock") != std::string::npos;
}

TEST(HangReport, NamesTheRankThatHasNotEnteredACollective) {
    const Testimony in = waiting({collective("allreduce")});
    EXPECT_EQ(text_of({in, in, computing(), in}),
              "for 12 s, ranks 0-1,3 wait in allreduce #812 on world; rank 2 (node1, pid 4711) has not "
              "entered it\n"
              "culprit: rank 2 (node1, pid 4711) is computing outside Weft");
}

TEST(HangReport, BlamesTheEndOfAChainAndNoBystander) {
    EXPECT_EQ(
        text_of({waiting({receive("1")}), waiting({receive("2")}), silent(State::stopped),
                 silent(State::running)}),
        "for 5 s, rank 0 waits in receive from rank 1 with tag 7 on my ring\n"
        "for 5 s, rank 1 waits in receive from rank 2 with tag 7 on my ring\n"
        "rank 3 (node1, pid 4711) is computing outside Weft, and no progress thread answers for it\n"
        "culprit: rank 2 (node1, pid 4711) is stopped by a signal or a debugger");
}

TEST(HangReport, ShowsOnlyTheCycleOfADeadlock) {
    const Words lines =
        hang_report({waiting({receive("1")}), waiting({receive("2")}), waiting({receive("1")})});
    EXPECT_EQ(lines.back(), "deadlock: ranks wait for each other in a cycle: 1 -> 2 -> 1");
    EXPECT_TRUE(shows_deadlock({waiting({collective("barrier", 1, "0-1")}), waiting({receive("0")})}));
    EXPECT_TRUE(shows_deadlock({waiting({"wait in=finalize seconds=3"}), waiting({receive("0")})}));
}

TEST(HangReport, ACycleThatAnotherRankCanBreakIsNoDeadlock) {
    const Testimony for_zero = waiting({receive("0")});
    EXPECT_FALSE(
        shows_deadlock({waiting({receive("1"), receive("2")}), for_zero, silent(State::running)}));
    EXPECT_FALSE(shows_deadlock({waiting({receive("1"), receive("2")}), for_zero, computing()}));
    EXPECT_FALSE(shows_deadlock({waiting({receive("any")}), for_zero, silent(State::running)}));
    EXPECT_FALSE(shows_deadlock({waiting({receive("9f.1")}), for_zero}));
    EXPECT_TRUE(text_of({waiting({receive("1", "0.0")}), for_zero})
                    .ends_with("(unless a message is on its way)"));
}

TEST(HangReport, ShowsMismatchedCollectives) {
    const Words lines = hang_report(
        {waiting({collective("barrier", 3, "0-1")}), waiting({collective("bcast", 3, "0-1")})});
    EXPECT_EQ(
        lines[0],
        "for 12 s, rank 0 waits in barrier #3 on world; rank 1 (node0, pid 100) called bcast instead");
}

TEST(HangReport, ARankInALaterCollectiveIsNotAbsentFromAnEarlierOne) {
    const Words lines =
        hang_report({waiting({collective("reduce", 3, "0-2")}),
                     waiting({collective("barrier", 4, "0-2")}), silent(State::running)});
    EXPECT_EQ(lines[0],
              "for 12 s, rank 0 waits in reduce #3 on world; rank 2 (node1, pid 4711) is not in it");
}

TEST(HangReport, StaysShortForManyRanks) {
    std::vector<Testimony> ranks(10000);
    for (size_t i = 0; i < ranks.size(); ++i) {
        ranks[i] = waiting({receive(std::to_string((i + 1) % ranks.size()))});
    }
    const Words lines = hang_report(ranks);
    EXPECT_EQ(lines.size(), 22U);
    EXPECT_TRUE(lines.back().ends_with("11 -> (9988 more) -> 0"));
}

} // namespace
} // namespace weft::run
