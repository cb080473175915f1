// Requests, communicators, and the arguments that the API refuses.
#include <array>

#include "ring_test.hpp"

namespace {

using Requests = RingTest;

TEST_F(Requests, TestingAloneCompletesATransfer) {
    for (const size_t size : protocol_sizes) {
        Guarded buffer(size);
        std::array requests{irecv(0, buffer), isend(0, pattern(size))};
        for (weft_request *&request : requests) {
            for (int done = 0; done == 0;) {
                ASSERT_OK(weft_test(&request, &done, nullptr));
                ASSERT_EQ(request == nullptr, done != 0);
            }
        }
        ASSERT_TRUE(buffer.holds(pattern(size)));
    }
}

TEST_F(Requests, AnyGivesTheOneThatCompleted) {
    Guarded first(8);
    Guarded second(8);
    std::array<weft_request *, 3> requests{irecv(1, first), nullptr, irecv(2, second)};
    int done = 1;
    int index = 0;
    weft_status status{};
    ASSERT_OK(weft_test_any(3, requests.data(), &done, &index, &status));
    ASSERT_EQ(done, 0);
    ASSERT_EQ(index, -1);
    settle();

    wait(isend(2, "two"));
    ASSERT_OK(weft_wait_any(3, requests.data(), &index, &status));
    ASSERT_EQ(index, 2);
    ASSERT_EQ(status.tag, 2);
    ASSERT_EQ(requests[2], nullptr);
    ASSERT_TRUE(stays_pending(requests[0]));

    wait(isend(1, "one"));
    while (done == 0) { ASSERT_OK(weft_test_any(3, requests.data(), &done, &index, &status)); }
    ASSERT_EQ(index, 0);
    ASSERT_TRUE(first.holds("one"));
}

TEST_F(Requests, NullHandlesAreDoneAtOnce) {
    std::array<weft_request *, 2> none{};
    for (const int count : {0, 2}) {
        int done = 0;
        int index = 0;
        ASSERT_OK(weft_wait_any(count, none.data(), &index, nullptr));
        ASSERT_EQ(std::exchange(index, 0), -1);
        ASSERT_OK(weft_test_any(count, none.data(), &done, &index, nullptr));
        ASSERT_EQ(index, -1);
        ASSERT_EQ(std::exchange(done, 0), 1);
        ASSERT_OK(weft_test_all(count, none.data(), &done, nullptr));
        ASSERT_EQ(std::exchange(done, 0), 1);
        ASSERT_OK(weft_wait_all(count, none.data(), nullptr));
        ASSERT_OK(weft_test(none.data(), &done, nullptr));
        ASSERT_EQ(done, 1);
        ASSERT_OK(weft_wait(none.data(), nullptr));
    }
}

TEST_F(Requests, AllFreesEveryRequestOrNoneAndReportsTheFailure) {
    Guarded fits(8);
    Guarded too_short(2);
    Guarded late(8);
    std::array requests{irecv(1, fits), irecv(2, too_short), irecv(3, late)};
    const auto handles = requests;
    wait(isend(1, "one"));
    wait(isend(2, "two"));
    settle();
    int done = 1;
    std::array<weft_status, 3> statuses{};
    ASSERT_OK(weft_test_all(3, requests.data(), &done, statuses.data()));
    ASSERT_EQ(done, 0);
    ASSERT_EQ(requests, handles);
    settle();

    wait(isend(3, "three"));
    ASSERT_EQ(weft_wait_all(3, requests.data(), statuses.data()), WEFT_ERR_TRUNCATED);
    ASSERT_EQ(requests, decltype(requests){});
    EXPECT_EQ(statuses[0].error, WEFT_SUCCESS);
    EXPECT_EQ(statuses[1].error, WEFT_ERR_TRUNCATED);
    EXPECT_EQ(statuses[2].size, 5U);
}

TEST_F(Requests, FreedOperationsRunToTheirEnd) {
    for (const size_t size : protocol_sizes) {
        Guarded buffer(size);
        weft_request *receive = irecv(0, buffer);
        int calls = 0;
        ASSERT_OK(weft_request_on_complete(
            receive, [](void *count, const weft_status *) { ++*static_cast<int *>(count); }, &calls));
        ASSERT_OK(weft_request_free(receive));
        ASSERT_OK(weft_request_free(isend(0, pattern(size))));
        while (calls == 0) { ASSERT_OK(weft_progress()); }
        settle();
        ASSERT_EQ(calls, 1);
        ASSERT_TRUE(buffer.holds(pattern(size)));
    }
}

TEST_F(Requests, CallbackOnAFinishedRequestRunsAtOnce) {
    Guarded buffer(8);
    weft_request *receive = irecv(6, buffer);
    wait(isend(6, "early"));
    for (int done = 0; done == 0; weft_progress()) { ASSERT_OK(weft_peek(receive, &done, nullptr)); }

    weft_status seen{};
    ASSERT_OK(weft_request_on_complete(
        receive,
        [](void *copy, const weft_status *status) { *static_cast<weft_status *>(copy) = *status; },
        &seen));
    EXPECT_EQ(seen.tag, 6);
    EXPECT_EQ(wait(receive).size, 5U);
}

TEST_F(Requests, JoinWaitsForAllItsPartsAndKeepsTheirError) {
    Guarded too_short(2);
    std::array<weft_request *, 4> parts{isend(0, "long"), irecv(0, too_short)};
    ASSERT_OK(weft_request_create(&parts[3]));
    weft_request *own = parts[3];
    weft_request *joined = nullptr;
    ASSERT_OK(weft_request_join(4, parts.data(), &joined));
    ASSERT_TRUE(stays_pending(joined));
    ASSERT_OK(weft_request_complete(own));
    wait(joined, WEFT_ERR_TRUNCATED);

    ASSERT_OK(weft_request_join(0, parts.data(), &joined));
    wait(joined);
}

class Communicators : public RingTest {
protected:
    /// Checks that `part` has these ranks of the world, in this order, and then frees it.
    static void expect_members(weft_comm *part, const std::vector<int> &members) {
        const int size = static_cast<int>(members.size());
        ASSERT_EQ(weft_comm_size(part), size);
        const int me = weft_comm_rank(part);
        const int name = world_rank();
        ASSERT_EQ(members.at(me), name);
        std::vector<weft_request *> sends(size);
        for (int to = 0; to < size; ++to) {
            ASSERT_OK(weft_isend(part, to, 0, &name, sizeof name, &sends[to]));
            ASSERT_EQ(weft_comm_process(part, to).rank, static_cast<uint64_t>(members[to]));
        }
        for (int left = size; left > 0; --left) {
            int sender = -1;
            weft_status status{};
            ASSERT_OK(weft_recv(part, WEFT_ANY_SOURCE, 0, &sender, sizeof sender, &status));
            ASSERT_EQ(members.at(status.source), sender);
        }
        wait_all(sends);
        if (part != weft_self()) { ASSERT_OK(weft_comm_free(part)); }
    }

    [[nodiscard]] std::vector<int> falling(int step) const {
        std::vector<int> members;
        for (int other = ranks - 1; other >= 0; --other) {
            if (other % step == rank % step) { members.push_back(other); }
        }
        return members;
    }
};

TEST_F(Communicators, SelfHoldsOnlyThisRank) {
    expect_members(weft_self(), {rank});
    EXPECT_EQ(weft_comm_remote_size(weft_self()), 0);
    EXPECT_EQ(weft_parent(), nullptr);
}

TEST_F(Communicators, SplitOrdersByKeyAndThenByRank) {
    weft_comm *part = nullptr;
    ASSERT_OK(weft_comm_split(comm, rank % 2, -rank, &part));
    weft_comm *same_order = nullptr;
    ASSERT_OK(weft_comm_split(part, 1'000'000, 7, &same_order));
    expect_members(part, falling(2));
    expect_members(same_order, falling(2));
}

TEST_F(Communicators, RankWithNoColorGetsNone) {
    weft_comm *part = comm;
    ASSERT_OK(weft_comm_split(comm, rank == 0 ? WEFT_NO_COLOR : 0, -rank, &part));
    if (rank == 0) {
        ASSERT_EQ(part, nullptr);
        return;
    }
    std::vector<int> members = falling(1);
    members.pop_back();
    expect_members(part, members);
}

TEST_F(Communicators, ListOfRanksInvolvesOnlyItsMembers) {
    const std::vector<int> members = falling(2);
    for (int round = 0; round <= rank % 2 * 3; ++round) {
        weft_comm *part = nullptr;
        ASSERT_OK(
            weft_comm_from_ranks(comm, members.data(), static_cast<int>(members.size()), 0, &part));
        expect_members(part, members);
    }
    // The uneven history must not make the ranks disagree about the next one.
    weft_comm *copy = nullptr;
    ASSERT_OK(weft_comm_split(comm, 0, -rank, &copy));
    expect_members(copy, falling(1));
}

TEST_F(Communicators, EachOfManyKeepsItsMessagesToItself) {
    constexpr int count = 900;
    const std::vector<int> members = falling(1);
    std::vector<weft_comm *> all;
    std::vector<int> numbers(count);
    std::vector<weft_request *> sends(count);
    for (int i = 0; i < count; ++i) {
        weft_comm *parent = i == 0 ? comm : all[i / 2];
        weft_comm *&made = all.emplace_back();
        ASSERT_OK(i % 3 == 1 ? weft_comm_from_ranks(parent, members.data(), ranks, i % 2, &made)
                             : weft_comm_dup(parent, &made));
        numbers[i] = i;
        ASSERT_OK(weft_isend(made, (weft_comm_rank(made) + 1) % ranks, 0, &numbers[i], sizeof(int),
                             &sends[i]));
    }
    for (int i = count - 1; i >= 0; --i) {
        int number = -1;
        ASSERT_OK(weft_recv(all[i], WEFT_ANY_SOURCE, WEFT_ANY_TAG, &number, sizeof number, nullptr));
        ASSERT_EQ(number, i);
        ASSERT_OK(weft_comm_free(all[i]));
    }
    wait_all(sends);
}

TEST_F(Communicators, MessageThatComesBeforeItsCommunicatorIsKept) {
    if (ranks < 2) { GTEST_SKIP() << "needs two ranks"; }
    for (const size_t size : protocol_sizes) {
        weft_comm *copy = nullptr;
        weft_request *send = nullptr;
        if (rank == 0) {
            ASSERT_OK(weft_comm_dup(comm, &copy));
            ASSERT_OK(weft_isend(copy, 1, 0, pattern(size).data(), size, &send));
        }
        settle();
        if (rank != 0) { ASSERT_OK(weft_comm_dup(comm, &copy)); }
        if (rank == 1) {
            Guarded buffer(size);
            ASSERT_OK(weft_recv(copy, 0, 0, buffer.data(), size, nullptr));
            ASSERT_TRUE(buffer.holds(pattern(size)));
        }
        ASSERT_OK(weft_wait(&send, nullptr));
        ASSERT_OK(weft_comm_free(copy));
    }
}

TEST_F(Communicators, OperationsOutliveTheirFreedCommunicator) {
    for (const size_t size : protocol_sizes) {
        weft_comm *copy = nullptr;
        ASSERT_OK(weft_comm_dup(comm, &copy));
        Guarded buffer(size);
        std::vector<weft_request *> requests(2);
        ASSERT_OK(weft_irecv(copy, WEFT_ANY_SOURCE, 0, buffer.data(), size, &requests[0]));
        ASSERT_OK(weft_isend(copy, next, 0, pattern(size).data(), size, &requests[1]));
        ASSERT_OK(weft_comm_free(copy));
        wait_all(requests);
        ASSERT_TRUE(buffer.holds(pattern(size)));
    }
}

using Arguments = RingTest;

/// Whether the call was refused with a message that has `cause` in it.
testing::AssertionResult refused(weft_error error, const std::string &cause) {
    const std::string message = weft_error_message();
    return testing::AssertionResult(error == WEFT_ERR_ARGUMENT && message.find(cause) != message.npos)
           << "error " << error << ": " << message;
}

TEST_F(Arguments, BadRankTagOrBufferIsNamedAndNothingIsSent) {
    char byte = 0;
    int found = 0;
    weft_request *request = nullptr;
    for (const int bad : {ranks, -7}) {
        const std::string cause = "rank " + std::to_string(bad);
        EXPECT_TRUE(refused(weft_send(comm, bad, 0, &byte, 1), cause));
        EXPECT_TRUE(refused(weft_issend(comm, bad, 0, &byte, 1, &request), cause));
        EXPECT_TRUE(refused(weft_recv(comm, bad, 0, &byte, 1, nullptr), cause));
        EXPECT_TRUE(refused(weft_probe(comm, bad, 0, &found, nullptr, nullptr), cause));
        weft_traffic traffic{};
        EXPECT_TRUE(refused(weft_traffic_to(comm, bad, &traffic), cause));
    }
    EXPECT_TRUE(refused(weft_send(comm, WEFT_ANY_SOURCE, 0, &byte, 1), "rank"));
    EXPECT_TRUE(refused(weft_send(comm, next, WEFT_ANY_TAG, &byte, 1), "tag"));
    EXPECT_TRUE(refused(weft_irecv(comm, previous, -7, &byte, 1, &request), "tag -7"));
    EXPECT_TRUE(refused(weft_send(comm, next, 0, nullptr, 1), "NULL"));
    EXPECT_TRUE(refused(weft_irecv(comm, previous, 0, nullptr, 1, &request), "NULL"));
    EXPECT_TRUE(refused(weft_isend_packed(comm, next, 0, nullptr, nullptr, 1, &request), "pack"));
    EXPECT_TRUE(refused(weft_send(nullptr, next, 0, &byte, 1), "communicator"));
}

TEST_F(Arguments, BadListOfRanksIsRefused) {
    weft_comm *part = nullptr;
    const std::array twice{rank, rank};
    const std::array outside{rank, ranks};
    EXPECT_TRUE(refused(weft_comm_from_ranks(comm, twice.data(), 2, 0, &part), "rank"));
    EXPECT_TRUE(refused(weft_comm_from_ranks(comm, outside.data(), 2, 0, &part), "rank"));
    EXPECT_TRUE(refused(weft_comm_from_ranks(comm, &next, ranks > 1 ? 1 : 0, 0, &part), "rank"));
    EXPECT_TRUE(refused(weft_comm_split(comm, -7, 0, &part), "color"));
}

TEST_F(Arguments, WorldAndSelfCannotBeFreed) {
    EXPECT_TRUE(refused(weft_comm_free(weft_world()), "world"));
    EXPECT_TRUE(refused(weft_comm_free(weft_self()), "self"));
}

TEST_F(Arguments, ErrorUsesTheCommunicatorsName) {
    ASSERT_OK(weft_comm_set_name(comm, "solver"));
    EXPECT_TRUE(refused(weft_send(comm, ranks, 0, nullptr, 0), "solver"));
}

TEST_F(Arguments, ForeignMemoryIsNotFreedAndImpossibleMemoryNotGiven) {
    int local = 0;
    EXPECT_EQ(weft_free(&local), WEFT_ERR_ARGUMENT);
    EXPECT_EQ(weft_deregister(&local), WEFT_ERR_ARGUMENT);
    void *memory = nullptr;
    EXPECT_EQ(weft_alloc(UINT64_MAX - 1, &memory), WEFT_ERR_RESOURCE);
}

} // namespace
