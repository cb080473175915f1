// The fixture of these tests. Each rank sends to the next and receives from the previous, so a test
// holds for any number of ranks, one included.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "job.hpp"

/// Seeded bytes, up to `longest_pattern` of them. Each seed starts elsewhere and at another alignment.
std::string_view pattern(size_t size, unsigned seed = 0);
constexpr size_t longest_pattern = size_t{9} << 20;

/// One size for each way that a message can travel: empty, inline, eager, fragmented and bulk.
inline const std::vector<size_t> protocol_sizes = {0, 8, 1000, 20'000, 200'000, 3'000'000};

/// A receive buffer at an odd address, with guard bytes on both sides.
class Guarded {
public:
    explicit Guarded(size_t capacity) : bytes_(capacity + 2 * guard, '#') {}
    char *data() { return bytes_.data() + guard; }
    [[nodiscard]] size_t size() const { return bytes_.size() - 2 * guard; }

    /// Whether it begins with `expected`, and nothing else was written.
    [[nodiscard]] testing::AssertionResult holds(std::string_view expected) const;

private:
    static constexpr size_t guard = 131;
    std::string bytes_;
};

class RingTest : public testing::Test {
protected:
    void SetUp() override { ASSERT_OK(weft_comm_dup(weft_world(), &comm)); }
    void TearDown() override;

    /// Returns when all that the previous rank sent before its own call has arrived here.
    void settle();

    weft_request *isend(int tag, std::string_view data);
    weft_request *irecv(int tag, Guarded &buffer) { return irecv(previous, tag, buffer); }
    weft_request *irecv(int source, int tag, Guarded &buffer);
    static weft_status wait(weft_request *request, weft_error expected = WEFT_SUCCESS);
    static void wait_all(std::vector<weft_request *> &requests);

    /// Whether the request is still incomplete after a round of messages.
    bool stays_pending(const weft_request *request);

    weft_comm *comm = nullptr;
    const int rank = world_rank();
    const int ranks = world_size();
    const int next = (rank + 1) % ranks;
    const int previous = (rank + ranks - 1) % ranks;
};
