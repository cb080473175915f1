// Votes among members that crash at any moment, and hear of crashes late.
#include "recovery/vote.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <map>
#include <random>

namespace weft {
namespace {

class Electorate {
public:
    explicit Electorate(int size) : votes_(size), entered_(size), alive_(size, true) {}

    static uint32_t flags_of(int member) { return ~(1U << member % 32); }

    void enter(int member) {
        if (!alive_[member] || entered_[member]) { return; }
        entered_[member] = true;
        votes_[member].enter(member, size(), {.flags = {flags_of(member), 0}});
        advance(member);
    }

    /// The end of what it had sent may be lost.
    void crash(int member, std::mt19937 &random) {
        alive_[member] = false;
        for (auto &[ends, notes] : wires_) {
            if (ends.first == member) { notes.resize(random() % (notes.size() + 1)); }
        }
    }

    /// What can happen next: a note arrives, or a member sees the death of one that it waits for.
    std::vector<std::function<void()>> events() {
        std::vector<std::function<void()>> list;
        for (const auto &[ends, notes] : wires_) {
            if (!notes.empty()) {
                list.emplace_back([this, pair = ends] { deliver(pair); });
            }
        }
        for (int member = 0; member < size(); ++member) {
            if (!alive_[member] || !entered_[member]) { continue; }
            for (const int other : votes_[member].awaited()) {
                if (!alive_[other]) {
                    list.emplace_back([this, member, other] { notice(member, other); });
                }
            }
        }
        return list;
    }

    void expect_one_decision() const {
        const Tally *first = nullptr;
        for (int member = 0; member < size(); ++member) {
            if (!alive_[member]) { continue; }
            const std::optional<Tally> &decision = votes_[member].decision();
            if (!decision) { FAIL() << "member " << member << " has not decided"; }
            first = first != nullptr ? first : &*decision;
            EXPECT_EQ(*decision, *first);
            EXPECT_EQ(decision->flags[0] & ~flags_of(member), 0U);
            EXPECT_FALSE(decision->failed.contains(member));
        }
    }

    [[nodiscard]] int size() const { return static_cast<int>(votes_.size()); }

private:
    void post(int from, int to, const Vote::Note &note) { wires_[{from, to}].push_back(encode(note)); }

    void advance(int member) {
        if (!entered_[member]) { return; }
        for (const auto &[to, note] : votes_[member].advance()) { post(member, to, note); }
    }

    void deliver(std::pair<int, int> ends) {
        const auto [from, to] = ends;
        const Vote::Note note = decode_note(wires_[ends].front());
        wires_[ends].pop_front();
        if (!alive_[to]) { return; }
        if (const auto answer = votes_[to].hear(from, note)) { post(to, from, *answer); }
        advance(to);
    }

    void notice(int member, int dead) {
        votes_[member].on_failed(dead);
        advance(member);
    }

    std::vector<Vote> votes_;
    std::vector<bool> entered_, alive_;
    std::map<std::pair<int, int>, std::deque<std::string>> wires_;
};

TEST(Vote, SurvivorsDecideAlikeWhoeverCrashesWhenever) {
    for (unsigned seed = 0; seed < 3000 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        Electorate all(static_cast<int>(1 + random() % 14));
        // Low members are roots, so they crash most.
        const auto anyone = [&] { return static_cast<int>(random() % all.size()); };
        for (int step = 0; step < 6 * all.size(); ++step) {
            const auto events = all.events();
            if (random() % 14 == 0) {
                all.crash(std::min(anyone(), anyone()), random);
            } else if (events.empty() || random() % 3 == 0) {
                for (int count = 0; count < 3; ++count) { all.enter(anyone()); }
            } else {
                events[random() % events.size()]();
            }
        }
        for (int member = 0; member < all.size(); ++member) { all.enter(member); }
        for (auto events = all.events(); !events.empty(); events = all.events()) {
            events[random() % events.size()]();
        }
        all.expect_one_decision();
    }
}

/// In a round, all that can happen does.
int rounds_for(int size, int crashed) {
    std::mt19937 random(size);
    Electorate all(size);
    for (int member = 0; member < crashed; ++member) { all.crash(member, random); }
    for (int member = 0; member < size; ++member) { all.enter(member); }
    int rounds = 0;
    for (auto events = all.events(); !events.empty(); events = all.events(), ++rounds) {
        for (const auto &event : events) { event(); }
    }
    all.expect_one_decision();
    return rounds;
}

TEST(Vote, TakesALogarithmicNumberOfRounds) {
    for (const int size : {16, 256, 4096}) {
        const auto depth = static_cast<int>(std::bit_width(static_cast<unsigned>(size)));
        EXPECT_LE(rounds_for(size, 0), 2 * depth);
        EXPECT_LE(rounds_for(size, 1), 2 * depth + 2);
        EXPECT_LE(rounds_for(size, 8), 3 * depth + 8);
    }
}

} // namespace
} // namespace weft
