// The connection protocol, between two ends joined by a network that loses, repeats and reorders.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <vector>

#include "wireup.hpp"

namespace {

using namespace std::chrono_literals;
using namespace weft::openib;
using Phase = Wireup::Phase;
using Step = Wireup::Step;

/// Carries out steps as the device does. A queue pair goes by the nonce that announced it.
class Pair {
public:
    struct End {
        std::optional<Wireup> wireup;
        bool wanted = false;
        Kind sent = Kind::request;
        uint64_t connected_to = 0;
    };

    void want(int side) {
        End &end = ends[side];
        if (std::exchange(end.wanted, true)) { return; }
        follow(side, wireup(side).want(moment()));
    }

    /// As `disconnect`. The other end of a connection hears of it, or finds its packets unanswered.
    void leave(int side) {
        End &end = ends[side];
        if (!std::exchange(end.wanted, false)) { return; }
        follow(side, end.wireup->abandon());
    }

    void deliver(size_t index, bool keep_a_copy) {
        const auto [side, message] = datagrams[index];
        if (!keep_a_copy) { lose(index); }
        End &end = ends[side];
        if (message.kind == Kind::request) {
            const Step step = wireup(side).on_request(message.dial, moment());
            if (step == Step::answer) { end.connected_to = message.nonce; }
            step == Step::defer ? reject(side, message, Kind::not_now) : follow(side, step);
        } else if (message.kind == Kind::reply) {
            const Step step =
                end.wireup ? end.wireup->on_reply(message.dial, message.nonce) : Step::cancel;
            if (step == Step::establish) { end.connected_to = message.nonce; }
            if (step == Step::cancel) { reject(side, message, Kind::no_dial); }
        } else if (end.wireup) {
            follow(side, end.wireup->on_rejection(message.kind, message.nonce, moment()));
        }
    }

    void lose(size_t index) { datagrams.erase(datagrams.begin() + index); }

    /// What the reliable connection does: it brings `ready`, or it fails.
    void run_connection(int side) {
        if (!is(side, Phase::connected)) { return; }
        End &other = ends[1 - side];
        if (!joined()) {
            ++broken;
            ends[side] = {};
        } else if (is(1 - side, Phase::answering)) {
            other.wireup->on_ready();
            other.wanted = true;
        }
    }

    void wait(Clock::duration time) {
        now_ += time;
        for (const int side : {0, 1}) {
            if (ends[side].wireup) { follow(side, ends[side].wireup->on_timer(moment())); }
        }
    }

    /// The network heals. Those in `dialling` dial again if their link breaks.
    void settle(std::array<bool, 2> dialling) {
        for (int round = 0; round < 12; ++round) {
            for (const int side : {0, 1}) {
                if (dialling[side]) { want(side); }
            }
            for (int budget = 10'000; !datagrams.empty(); --budget) {
                RC_ASSERT(budget > 0);
                deliver(0, false);
            }
            run_connection(0);
            run_connection(1);
            wait(Wireup::longest_interval);
        }
    }

    [[nodiscard]] bool is(int side, Phase phase) const {
        return ends[side].wireup && ends[side].wireup->phase() == phase;
    }

    [[nodiscard]] bool joined() const {
        const auto aims = [&](int side) {
            return ends[1 - side].wireup && ends[side].connected_to == ends[1 - side].wireup->nonce();
        };
        return aims(0) && aims(1);
    }

    std::array<End, 2> ends;
    std::vector<std::pair<int, Message>> datagrams;
    int broken = 0;

private:
    Wireup::Moment moment() { return {now_ += 1ns, ++nonces_ * 0x9e3779b97f4a7c15}; }

    Wireup &wireup(int side) {
        if (!ends[side].wireup) { ends[side].wireup.emplace(side == 0); }
        return *ends[side].wireup;
    }

    void reject(int side, const Message &message, Kind why) {
        datagrams.emplace_back(1 - side, Message{.kind = why, .nonce = message.nonce});
    }

    void follow(int side, Step step) {
        End &end = ends[side];
        RC_ASSERT(step != Step::fail);
        if (step == Step::forget) { end = {}; }
        if (step == Step::dial) { end.connected_to = 0; }
        if (step == Step::dial || step == Step::answer) {
            end.sent = step == Step::dial ? Kind::request : Kind::reply;
        }
        if (step == Step::dial || step == Step::answer || step == Step::repeat) {
            datagrams.emplace_back(
                1 - side,
                Message{.kind = end.sent, .dial = end.wireup->dial(), .nonce = end.wireup->nonce()});
        }
    }

    Clock::time_point now_{1s};
    uint64_t nonces_ = 0;
};

size_t pick(size_t count) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, count)); }

/// Random dials, losses, duplicates, reorderings and delays; and departures, if `churn`.
void stir(Pair &pair, std::array<bool, 2> dialling, bool churn) {
    for (size_t steps = pick(120); steps > 0; --steps) {
        const size_t choice = pick(12);
        const int side = static_cast<int>(pick(2));
        if (choice < 2 && dialling[side]) {
            pair.want(side);
        } else if (choice == 2 && churn) {
            pair.leave(side);
        } else if (choice == 3) {
            pair.run_connection(side);
        } else if (choice == 4 || pair.datagrams.empty()) {
            pair.wait(1ms * pick(700));
        } else if (choice < 7) {
            pair.lose(pick(pair.datagrams.size()));
        } else {
            pair.deliver(pick(pair.datagrams.size()), choice < 10);
        }
    }
}

std::array<bool, 2> some_diallers() {
    const size_t bits = 1 + pick(3);
    return {(bits & 1) != 0, (bits & 2) != 0};
}

/// RapidCheck runs a hundred cases at a time, which is few for a protocol.
template <class Property> void holds(const Property &property) {
    EXPECT_TRUE(rc::check([&] {
        for (int run = 0; run < 10; ++run) { property(); }
    }));
}

TEST(Wireup, DialsEndInOneConnectionWhateverBefallsTheDatagrams) {
    holds([] {
        Pair pair;
        const auto dialling = some_diallers();
        stir(pair, dialling, false);
        pair.settle(dialling);
        RC_ASSERT(pair.is(0, Phase::connected) && pair.is(1, Phase::connected) && pair.joined());
        RC_ASSERT(pair.broken == 0);
    });
}

TEST(Wireup, DatagramsOfEarlierLinksCannotStopALaterOne) {
    holds([] {
        Pair pair;
        stir(pair, {true, true}, true);
        pair.settle(some_diallers());
        RC_ASSERT(pair.is(0, Phase::connected) && pair.is(1, Phase::connected) && pair.joined());
    });
}

TEST(Wireup, StaleDatagramsLeaveNoLinkAndNoTraffic) {
    holds([] {
        Pair pair;
        stir(pair, {true, true}, true);
        pair.leave(0);
        pair.leave(1);
        pair.settle({false, false});
        RC_ASSERT(!pair.is(0, Phase::connected) && !pair.is(1, Phase::connected));
        RC_ASSERT(pair.datagrams.empty());
    });
}

constexpr Wireup::Moment start{Clock::time_point{1s}, 7};

TEST(Wireup, ADialBacksOffToOneASecondAndNeverGivesUp) {
    Wireup wireup(true);
    ASSERT_EQ(wireup.want(start), Step::dial);
    EXPECT_EQ(wireup.on_timer(start), Step::none);
    Clock::time_point now = start.now;
    Clock::duration expected = 20ms;
    for (int repeats = 0; repeats < 1000; ++repeats) {
        ASSERT_EQ(wireup.due() - now, expected);
        now = wireup.due();
        ASSERT_EQ(wireup.on_timer({now, 0}), Step::repeat);
        expected = std::min<Clock::duration>(2 * expected, 1s);
    }
}

TEST(Wireup, AReplyToADeadDiallerFallsSilent) {
    Wireup wireup(true);
    ASSERT_EQ(wireup.on_request(1, start), Step::answer);
    for (int repeats = 0; repeats < 10 && wireup.due() != Wireup::never; ++repeats) {
        EXPECT_EQ(wireup.on_timer({wireup.due(), 0}), Step::repeat);
    }
    EXPECT_EQ(wireup.due(), Wireup::never);
}

TEST(Wireup, OnlyARejectionThatEchoesTheNonceEndsADial) {
    Wireup wireup(true);
    wireup.want(start);
    EXPECT_EQ(wireup.on_rejection(Kind::stranger, start.nonce + 1, start), Step::none);
    EXPECT_EQ(wireup.on_rejection(Kind::not_now, start.nonce, start), Step::none);
    EXPECT_EQ(wireup.on_rejection(Kind::no_room, start.nonce, start), Step::fail);
}

TEST(Wireup, AnAttemptThatTheCarrierLostIsFollowedByANewOne) {
    Wireup wireup(true);
    wireup.want(start);
    const uint64_t first = wireup.dial();
    EXPECT_EQ(wireup.on_loss(start), Step::none);
    EXPECT_EQ(wireup.on_timer({wireup.due(), 8}), Step::dial);
    EXPECT_GT(wireup.dial(), first);
    EXPECT_EQ(wireup.on_reply(first, 9), Step::cancel);
}

TEST(Wireup, AMessageWithAnImpossibleFieldIsJunk) {
    const auto parses = [](const Message &message, size_t size = sizeof(Message)) {
        return parse_message({&message, size}).has_value();
    };
    EXPECT_TRUE(parses({.mtu = 5, .reads = 1}));
    EXPECT_FALSE(parses({.mtu = 5, .reads = 1}, sizeof(Message) - 1));
    EXPECT_FALSE(parses({.version = 2, .mtu = 5, .reads = 1}));
    EXPECT_FALSE(parses({.kind = Kind{7}, .mtu = 5, .reads = 1}));
    EXPECT_FALSE(parses({.mtu = 6, .reads = 1}));
    EXPECT_FALSE(parses({.mtu = 5, .reads = 0}));
    EXPECT_FALSE(parses({.mtu = 5, .reads = 1, .queue_pair = 1 << 24}));
}

} // namespace
