#include "ring_test.hpp"

#include <algorithm>

std::string_view pattern(size_t size, unsigned seed) {
    constexpr size_t starts = 65521;
    static const std::string pool = [] {
        std::string bytes(longest_pattern + 65536, 0);
        uint64_t state = 1;
        for (size_t i = 0; i < bytes.size(); i += sizeof state) {
            state = state * 6364136223846793005U + 1442695040888963407U;
            const uint64_t mixed = state ^ (state >> 32);
            std::memcpy(&bytes[i], &mixed, sizeof mixed);
        }
        return bytes;
    }();
    return std::string_view(pool).substr(size_t{seed} * 1021 % starts, size);
}

testing::AssertionResult Guarded::holds(std::string_view expected) const {
    const std::string wanted = std::string(guard, '#') + std::string(expected) +
                               std::string(size() - expected.size() + guard, '#');
    if (bytes_ == wanted) { return testing::AssertionSuccess(); }
    const auto wrong = std::mismatch(bytes_.begin(), bytes_.end(), wanted.begin()).first;
    return testing::AssertionFailure()
           << "byte " << wrong - (bytes_.begin() + guard) << " is wrong, for a message of "
           << expected.size() << " in a buffer of " << size();
}

void RingTest::TearDown() {
    settle();
    int found = 0;
    weft_status stray{};
    ASSERT_OK(weft_probe(comm, WEFT_ANY_SOURCE, WEFT_ANY_TAG, &found, nullptr, &stray));
    ASSERT_EQ(found, 0) << "a stray message from rank " << stray.source << " with tag " << stray.tag;
    ASSERT_OK(weft_comm_free(comm));
}

// A link keeps order across communicators, so the marker arrives after the envelopes before it.
void RingTest::settle() {
    weft_request *marker = nullptr;
    ASSERT_OK(weft_isend(weft_world(), next, 0, nullptr, 0, &marker));
    ASSERT_OK(weft_recv(weft_world(), previous, 0, nullptr, 0, nullptr));
    wait(marker);
    ASSERT_OK(weft_barrier(weft_world(), nullptr));
}

weft_request *RingTest::isend(int tag, std::string_view data) {
    weft_request *request = nullptr;
    EXPECT_OK(weft_isend(comm, next, tag, data.data(), data.size(), &request));
    return request;
}

weft_request *RingTest::irecv(int source, int tag, Guarded &buffer) {
    weft_request *request = nullptr;
    EXPECT_OK(weft_irecv(comm, source, tag, buffer.data(), buffer.size(), &request));
    return request;
}

weft_status RingTest::wait(weft_request *request, weft_error expected) {
    weft_status status{};
    EXPECT_EQ(weft_wait(&request, &status), expected) << weft_error_message();
    EXPECT_EQ(status.error, expected);
    EXPECT_EQ(request, nullptr);
    return status;
}

void RingTest::wait_all(std::vector<weft_request *> &requests) {
    ASSERT_OK(weft_wait_all(static_cast<int>(requests.size()), requests.data(), nullptr));
    requests.clear();
}

bool RingTest::stays_pending(const weft_request *request) {
    settle();
    settle();
    int done = 1;
    EXPECT_OK(weft_peek(request, &done, nullptr));
    settle();
    return done == 0;
}
