// Several threads of each rank in Weft at once. Needs --threads.
#include <atomic>
#include <numeric>
#include <thread>
#include <vector>

#include "job.hpp"

namespace {

constexpr int thread_count = 4;

int next_rank() { return (world_rank() + 1) % world_size(); }
int previous_rank() { return (world_rank() + world_size() - 1) % world_size(); }

template <class Body> void in_threads(Body body) {
    std::vector<std::jthread> threads(thread_count);
    for (int index = 0; index < thread_count; ++index) { threads[index] = std::jthread(body, index); }
}

std::vector<int> numbers(size_t count, int first) {
    std::vector<int> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

// First, so that the threads also race to connect.
TEST(Threads, EachKeepsItsOwnStreamInOrder) {
    in_threads([](int tag) {
        for (int turn = 0; turn < 200; ++turn) {
            const size_t count = turn % 50 == 7 ? 100'000 : turn * 3;
            const auto sent = numbers(count, turn + tag);
            std::vector<int> got(count);
            weft_request *request = nullptr;
            const auto send = turn % 3 == 0 ? weft_issend : weft_isend;
            ASSERT_OK(send(weft_world(), next_rank(), tag, sent.data(), count * sizeof(int), &request));
            ASSERT_OK(weft_recv(weft_world(), previous_rank(), tag, got.data(), count * sizeof(int),
                                nullptr));
            ASSERT_OK(weft_wait(&request, nullptr));
            ASSERT_TRUE(got == sent);
        }
    });
}

TEST(Threads, OneThatIsBlockedDoesNotStallTheOthers) {
    int word = 0;
    std::jthread blocked(
        [&] { EXPECT_OK(weft_recv(weft_world(), previous_rank(), 9, &word, 4, nullptr)); });
    for (int turn = 0; turn < 100; ++turn) {
        // Now and then, long enough for the other thread to fall asleep.
        if (turn % 25 == 0) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }
        ASSERT_OK(weft_barrier(weft_world(), nullptr));
    }
    const int last = 42;
    ASSERT_OK(weft_ssend(weft_world(), next_rank(), 9, &last, 4));
    blocked.join();
    EXPECT_EQ(word, last);
}

TEST(Threads, ASleeperIsWokenByWhatAnotherThreadOfItsRankDoes) {
    const auto later = [](auto action) {
        return std::jthread([action] {
            std::this_thread::sleep_for(std::chrono::milliseconds(30));
            action();
        });
    };
    int word = 0;
    {
        const auto sender = later([] { EXPECT_OK(weft_send(weft_self(), 0, 0, &thread_count, 4)); });
        ASSERT_OK(weft_recv(weft_self(), 0, 0, &word, 4, nullptr));
        EXPECT_EQ(word, thread_count);
    }
    weft_request *request = nullptr;
    {
        ASSERT_OK(weft_request_create(&request));
        const auto completer = later([request] { EXPECT_OK(weft_request_complete(request)); });
        ASSERT_OK(weft_wait(&request, nullptr));
    }
    ASSERT_OK(weft_irecv(weft_world(), WEFT_ANY_SOURCE, 77, &word, 4, &request));
    const auto canceller = later([request] { EXPECT_OK(weft_cancel(request)); });
    weft_status status{};
    ASSERT_OK(weft_wait(&request, &status));
    EXPECT_TRUE(status.cancelled);
}

TEST(Threads, ASendThatFillsTheTransportGoesOnWhileAnotherThreadSleeps) {
    const auto sent = numbers(3'000'000, 5);
    std::vector<int> got(sent.size());
    const size_t size = sent.size() * sizeof(int);
    std::jthread receiver(
        [&] { EXPECT_OK(weft_recv(weft_world(), previous_rank(), 3, got.data(), size, nullptr)); });
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    ASSERT_OK(weft_send(weft_world(), next_rank(), 3, sent.data(), size));
    receiver.join();
    EXPECT_TRUE(got == sent);
}

TEST(Threads, MatchedProbesShareOutEachMessageOnce) {
    constexpr int each = 200;
    std::vector<std::atomic<int>> seen(each * thread_count);
    std::jthread sender([&] {
        for (int i = 0; i < each * thread_count; ++i) {
            EXPECT_OK(weft_send(weft_world(), next_rank(), 5, &i, 4));
        }
    });
    in_threads([&](int) {
        for (int turn = 0; turn < each; ++turn) {
            weft_message *message = nullptr;
            weft_request *request = nullptr;
            int index = 0;
            ASSERT_OK(weft_probe(weft_world(), WEFT_ANY_SOURCE, 5, nullptr, &message, nullptr));
            ASSERT_OK(weft_imrecv(message, &index, 4, &request));
            ASSERT_OK(weft_wait(&request, nullptr));
            ++seen.at(index);
        }
    });
    for (const auto &count : seen) { ASSERT_EQ(count, 1); }
}

TEST(Threads, RunCollectivesAndMakeCommunicatorsSideBySide) {
    std::vector<weft_comm *> comms(thread_count);
    for (weft_comm *&comm : comms) { ASSERT_OK(weft_comm_dup(weft_world(), &comm)); }
    const auto everyone = numbers(world_size(), 0);
    in_threads([&](int index) {
        for (int turn = 0; turn < 12; ++turn) {
            weft_comm *made = nullptr;
            ASSERT_OK(turn % 2 == 0 ? weft_comm_split(comms[index], 0, -world_rank(), &made)
                                    : weft_comm_from_ranks(weft_world(), everyone.data(), world_size(),
                                                           index, &made));
            std::vector<int> sums(turn == 5 ? 50'000 : 3, index + turn);
            ASSERT_OK(weft_allreduce(made, WEFT_IN_PLACE, sums.data(), sums.size(),
                                     weft_op_builtin(WEFT_SUM, WEFT_INT32), nullptr));
            ASSERT_TRUE(sums == std::vector<int>(sums.size(), (index + turn) * world_size()));
            ASSERT_OK(weft_comm_free(made));
        }
        ASSERT_OK(weft_comm_free(comms[index]));
    });
}

TEST(Threads, EachHasItsOwnErrorMessage) {
    in_threads([](int index) {
        const std::string rank = std::to_string(7000 + index);
        for (int turn = 0; turn < 100; ++turn) {
            ASSERT_EQ(weft_send(weft_world(), 7000 + index, 0, nullptr, 0), WEFT_ERR_ARGUMENT);
            std::this_thread::yield();
            ASSERT_NE(std::string(weft_error_message()).find(rank), std::string::npos);
        }
    });
}

} // namespace
