// Which message a receive gets: order, wildcards, probes, cancellation and floods.
#include <malloc.h>

#include <climits>
#include <cstdlib>
#include <deque>
#include <list>

#include "ring_test.hpp"

namespace {

using Matching = RingTest;

/// The same small numbers on every rank.
class Dice {
public:
    int roll(int sides) { return rand_r(&state_) / 16 % sides; }

private:
    unsigned state_ = 2024;
};

TEST_F(Matching, SmallMessageDoesNotOvertakeALargeOne) {
    const std::vector<size_t> sizes = {3'000'000, 1, 200'000, 0, 20'000, 8, 3'000'000, 1000};
    for (const bool posted : {true, false}) {
        std::deque<Guarded> buffers;
        std::vector<weft_request *> requests;
        const auto post = [&] {
            for (size_t i = 0; i < sizes.size(); ++i) {
                requests.push_back(irecv(i % 2 == 0 ? previous : WEFT_ANY_SOURCE,
                                         i % 3 == 0 ? 7 : WEFT_ANY_TAG,
                                         buffers.emplace_back(sizes[i])));
            }
        };
        if (posted) { post(); }
        settle();
        for (size_t i = 0; i < sizes.size(); ++i) {
            requests.push_back(isend(7, pattern(sizes[i], i)));
        }
        settle();
        if (!posted) { post(); }
        wait_all(requests);
        for (size_t i = 0; i < sizes.size(); ++i) {
            ASSERT_TRUE(buffers[i].holds(pattern(sizes[i], i)));
        }
    }
}

// The model is the two lists of the MPI standard. All ranks play one script, so each knows what the
// previous rank sends.
TEST_F(Matching, RandomSendsAndWildcardReceivesFollowTheTwoQueueModel) {
    struct Receive {
        int tag;
        int message = -1;
        Guarded buffer{70'000};
        weft_request *request = nullptr;
    };
    struct Message {
        int tag;
        size_t size;
    };
    std::deque<Receive> receives;
    std::vector<Message> messages;
    std::list<Receive *> posted;
    std::list<int> unexpected;
    std::vector<weft_request *> requests;
    Dice dice;

    const auto accepts = [](const Receive &receive, int tag) {
        return receive.tag == WEFT_ANY_TAG || receive.tag == tag;
    };
    const auto send = [&](int tag) {
        const int number = static_cast<int>(messages.size());
        messages.push_back({tag, static_cast<size_t>(8 + dice.roll(dice.roll(8) == 0 ? 69'000 : 100))});
        requests.push_back(isend(tag, pattern(messages.back().size, number)));
        const auto match = std::find_if(posted.begin(), posted.end(),
                                        [&](const Receive *receive) { return accepts(*receive, tag); });
        if (match == posted.end()) { return unexpected.push_back(number); }
        (*match)->message = number;
        posted.erase(match);
    };
    const auto post = [&](int tag) {
        Receive &receive = receives.emplace_back(Receive{tag});
        receive.request = irecv(dice.roll(2) == 0 ? previous : WEFT_ANY_SOURCE, tag, receive.buffer);
        const auto match = std::find_if(unexpected.begin(), unexpected.end(), [&](int number) {
            return accepts(receive, messages[number].tag);
        });
        if (match == unexpected.end()) { return posted.push_back(&receive); }
        receive.message = *match;
        unexpected.erase(match);
    };

    for (int round = 0; round < 40; ++round) {
        for (int count = dice.roll(30); count > 0; --count) { send(dice.roll(5)); }
        settle();
        for (int count = dice.roll(30); count > 0; --count) { post(dice.roll(6) - 1); }
        settle();
    }
    while (!unexpected.empty()) { post(WEFT_ANY_TAG); }
    while (!posted.empty()) { send(std::max(posted.back()->tag, 0)); }

    for (Receive &receive : receives) {
        const Message &message = messages[receive.message];
        ASSERT_EQ(wait(receive.request).tag, message.tag);
        ASSERT_TRUE(receive.buffer.holds(pattern(message.size, receive.message)));
    }
    wait_all(requests);
}

TEST_F(Matching, AnySourceKeepsEachSendersOrder) {
    constexpr int count = 300;
    const auto size_of = [](int i) { return i % 50 == 0 ? size_t{150'000} : size_t{16}; };
    std::vector<weft_request *> sends(count);
    for (int i = 0; i < count; ++i) {
        ASSERT_OK(weft_isend(comm, 0, i, pattern(size_of(i), rank + i).data(), size_of(i), &sends[i]));
    }
    std::vector<int> seen(ranks);
    for (int left = rank == 0 ? count * ranks : 0; left > 0; --left) {
        Guarded buffer(150'000);
        const weft_status status = wait(irecv(WEFT_ANY_SOURCE, WEFT_ANY_TAG, buffer));
        ASSERT_EQ(status.tag, seen.at(status.source)++);
        ASSERT_TRUE(buffer.holds(pattern(size_of(status.tag), status.source + status.tag)));
    }
    wait_all(sends);
}

TEST_F(Matching, EveryBitOfATagCounts) {
    std::vector<weft_request *> sends{isend(INT_MAX, pattern(8, 31)), isend(0, pattern(8, 32))};
    for (int bit = 0; bit < 31; ++bit) { sends.push_back(isend(1 << bit, pattern(8, bit))); }
    Guarded buffer(8);
    for (int bit = 30; bit >= 0; --bit) {
        wait(irecv(1 << bit, buffer));
        ASSERT_TRUE(buffer.holds(pattern(8, bit)));
    }
    wait(irecv(0, buffer));
    ASSERT_TRUE(buffer.holds(pattern(8, 32)));
    ASSERT_EQ(wait(irecv(WEFT_ANY_TAG, buffer)).tag, INT_MAX);
    wait_all(sends);
}

TEST_F(Matching, WildcardReceiveTakesNothingOfACollective) {
    Guarded buffer(64);
    weft_request *receive = irecv(WEFT_ANY_SOURCE, WEFT_ANY_TAG, buffer);
    std::vector<int> all(ranks);
    ASSERT_OK(weft_allgather(comm, &rank, sizeof rank, all.data(), sizeof rank, nullptr));
    ASSERT_TRUE(stays_pending(receive));
    wait(isend(3, "mine"));
    wait(receive);
    ASSERT_TRUE(buffer.holds("mine"));
}

using Probe = RingTest;

TEST_F(Probe, DescribesTheOldestMatchAndLeavesIt) {
    for (const size_t size : protocol_sizes) {
        int found = 1;
        ASSERT_OK(weft_probe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, &found, nullptr, nullptr));
        ASSERT_EQ(found, 0);
        settle();
        std::vector<weft_request *> sends{isend(1, pattern(size)), isend(2, "later")};

        // Polling alone must bring the message in.
        weft_status status{};
        while (found == 0) { ASSERT_OK(weft_probe(comm, previous, 2, &found, nullptr, &status)); }
        ASSERT_EQ(status.size, 5U);
        for (int again = 0; again < 2; ++again) {
            ASSERT_OK(weft_probe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, nullptr, nullptr, &status));
            ASSERT_EQ(status.source, previous);
            ASSERT_EQ(status.tag, 1);
            ASSERT_EQ(status.size, size);
        }
        Guarded buffer(size + 5);
        ASSERT_EQ(wait(irecv(WEFT_ANY_TAG, buffer)).size, size);
        ASSERT_EQ(wait(irecv(WEFT_ANY_TAG, buffer)).tag, 2);
        wait_all(sends);
    }
}

TEST_F(Probe, MatchedMessageGoesToNoOtherReceive) {
    for (const size_t size : protocol_sizes) {
        std::vector<weft_request *> sends{isend(1, pattern(size)), isend(1, "second")};
        weft_message *message = nullptr;
        weft_status status{};
        ASSERT_OK(weft_probe(comm, WEFT_ANY_SOURCE, 1, nullptr, &message, &status));
        ASSERT_EQ(status.size, size);

        Guarded second(6);
        wait(irecv(1, second));
        ASSERT_TRUE(second.holds("second"));

        Guarded first(size);
        weft_request *receive = nullptr;
        ASSERT_OK(weft_imrecv(message, first.data(), size, &receive));
        ASSERT_EQ(wait(receive).source, previous);
        ASSERT_TRUE(first.holds(pattern(size)));
        wait_all(sends);
    }
}

TEST_F(Probe, MatchedMessageIsUnpackedUpToTheCapacity) {
    constexpr weft_packer append{nullptr, [](void *text, uint64_t, const void *piece, size_t size) {
                                     static_cast<std::string *>(text)->append(
                                         static_cast<const char *>(piece), size);
                                 }};
    for (const size_t size : protocol_sizes) {
        weft_request *send = isend(1, pattern(size + 2));
        weft_message *message = nullptr;
        ASSERT_OK(weft_probe(comm, previous, 1, nullptr, &message, nullptr));
        std::string text;
        weft_request *receive = nullptr;
        ASSERT_OK(weft_imrecv_packed(message, &append, &text, size + 1, &receive));
        wait(receive, WEFT_ERR_TRUNCATED);
        ASSERT_TRUE(text == pattern(size + 1));
        wait(send);
    }
}

using Cancel = RingTest;

TEST_F(Cancel, WithdrawnReceiveLeavesTheMessageToTheNext) {
    for (const int source : {previous, WEFT_ANY_SOURCE}) {
        for (const int tag : {4, WEFT_ANY_TAG}) {
            Guarded withdrawn(8);
            Guarded kept(8);
            weft_request *first = irecv(source, tag, withdrawn);
            weft_request *second = irecv(source, tag, kept);
            ASSERT_OK(weft_cancel(first));
            ASSERT_EQ(wait(first).cancelled, 1);
            settle();
            wait(isend(4, "message"));
            ASSERT_EQ(wait(second).cancelled, 0);
            ASSERT_TRUE(withdrawn.holds(""));
            ASSERT_TRUE(kept.holds("message"));
        }
    }
}

TEST_F(Cancel, MatchedReceiveStillGetsItsData) {
    for (const size_t size : protocol_sizes) {
        weft_request *send = isend(0, pattern(size));
        settle();
        Guarded buffer(size);
        weft_request *receive = irecv(0, buffer);
        ASSERT_OK(weft_cancel(receive));
        ASSERT_EQ(wait(receive).cancelled, 0);
        ASSERT_TRUE(buffer.holds(pattern(size)));
        wait(send);
    }
}

TEST_F(Cancel, UnmatchedLargeSendIsWithdrawnFromTheReceiver) {
    const std::string_view data = pattern(longest_pattern);
    for (const bool arrived : {false, true}) {
        weft_request *send = isend(0, data);
        if (arrived) { settle(); }
        ASSERT_OK(weft_cancel(send));
        ASSERT_EQ(wait(send).cancelled, 1);
    }
}

TEST_F(Cancel, SendIsEitherWithdrawnOrDeliveredNeverBoth) {
    Dice dice;
    for (int round = 0; round < 120; ++round) {
        const size_t size = protocol_sizes[round % 5];
        Guarded buffer(size);
        weft_request *receive = dice.roll(2) == 0 ? irecv(0, buffer) : nullptr;
        weft_request *send = nullptr;
        ASSERT_OK((dice.roll(2) == 0 ? weft_isend : weft_issend)(comm, next, 0, pattern(size).data(),
                                                                 size, &send));
        for (int turns = dice.roll(4); turns > 0; --turns) { ASSERT_OK(weft_progress()); }
        ASSERT_OK(weft_cancel(send));
        const int cancelled = wait(send).cancelled;

        std::vector<int> outcomes(ranks);
        ASSERT_OK(weft_allgather(comm, &cancelled, sizeof(int), outcomes.data(), sizeof(int), nullptr));
        settle();
        if (receive == nullptr) { receive = irecv(0, buffer); }
        ASSERT_OK(weft_cancel(receive));
        ASSERT_EQ(wait(receive).cancelled, outcomes[previous]) << "round " << round;
        ASSERT_TRUE(buffer.holds(pattern(outcomes[previous] == 0 ? size : 0)));
        settle();
    }
}

using Flood = RingTest;

TEST_F(Flood, BothWaysAtOnceEndsInOrder) {
    constexpr int count = 20'000;
    const auto data = [](int i) { return pattern(i % 500 == 0 ? 300'000 : i % 1500, i); };
    std::vector<weft_request *> sends(count);
    for (int i = 0; i < count; ++i) { sends[i] = isend(i, data(i)); }
    for (int i = 0; i < count; ++i) {
        Guarded buffer(data(i).size());
        ASSERT_EQ(wait(irecv(WEFT_ANY_TAG, buffer)).tag, i);
        ASSERT_TRUE(buffer.holds(data(i)));
    }
    wait_all(sends);
}

TEST_F(Flood, LastMessageCanBeReceivedFirst) {
    constexpr int count = 10'000;
    std::vector<weft_request *> sends(count);
    for (int i = 0; i < count; ++i) { sends[i] = isend(i, pattern(200, i)); }
    Guarded buffer(200);
    for (int i = count - 1; i >= count - 100; --i) { wait(irecv(i, buffer)); }
    for (int i = 0; i < count - 100; ++i) { ASSERT_EQ(wait(irecv(WEFT_ANY_TAG, buffer)).tag, i); }
    ASSERT_TRUE(buffer.holds(pattern(200, count - 101)));
    wait_all(sends);
}

/// With the default bound on unexpected payloads.
using Buffered = RingTest;

TEST_F(Buffered, RanksThatAllSendBeforeTheyReceiveDoNotDeadlock) {
    constexpr int count = 20'000;
    for (int i = 0; i < count; ++i) {
        ASSERT_OK(weft_send(comm, next, 0, pattern(500, i).data(), 500));
    }
    Guarded buffer(500);
    for (int i = 0; i < count; ++i) {
        wait(irecv(0, buffer));
        ASSERT_TRUE(buffer.holds(pattern(500, i)));
    }
}

/// With WEFT_UNEXPECTED_LIMIT=1M.
using Credits = RingTest;

TEST_F(Credits, PayloadsPastTheBoundStayWithTheSender) {
    constexpr int count = 10'000;
    constexpr size_t size = 3000;
    const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::string_view data = pattern(size);
    std::vector<weft_request *> sends(count);
    const size_t before = heap();
    for (weft_request *&send : sends) { send = isend(0, data); }
    settle();

    // Requests and envelopes take some hundred bytes each.
    EXPECT_LT(heap(), before + count * size / 2);
    size_t buffered = 0;
    for (const weft_request *send : sends) {
        int done = 0;
        ASSERT_OK(weft_peek(send, &done, nullptr));
        buffered += done * size;
    }
    EXPECT_LE(buffered, size_t{1} << 20);
    settle();

    Guarded buffer(size);
    for (int i = 0; i < count; ++i) { wait(irecv(0, buffer)); }
    ASSERT_TRUE(buffer.holds(data));
    wait_all(sends);
}

TEST_F(Credits, ComeBackSoThatSmallSendsAreAlwaysBuffered) {
    Guarded buffer(1000);
    Guarded too_short(10);
    for (int round = 0; round < 400; ++round) {
        for (int i = 0; i < 10; ++i) {
            ASSERT_OK(weft_send(comm, next, 0, pattern(1000).data(), 1000));
        }
        for (int i = 0; i < 5; ++i) {
            wait(irecv(0, buffer));
            wait(irecv(0, too_short), WEFT_ERR_TRUNCATED);
        }
        settle();
    }
}

} // namespace
