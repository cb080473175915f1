// Bytes arrive whole, whatever the size, the mode and the moment of the receive.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <weft/kit/fd.hpp>

#include "ring_test.hpp"

namespace {

/// Protocols switch at powers of two, less a header of unknown size.
std::vector<size_t> sizes_around_switches() {
    std::vector<size_t> sizes;
    for (size_t size = 0; size <= 320; ++size) { sizes.push_back(size); }
    for (size_t power = 512; power <= (size_t{4} << 20); power *= 2) {
        const size_t below = power <= (size_t{64} << 10) ? 80 : 1;
        for (size_t size = power - below; size <= power + 1; ++size) { sizes.push_back(size); }
        sizes.push_back(power + power / 2 + 3);
    }
    return sizes;
}

/// A buffer reached through callbacks, which checks the pieces that it is asked for.
struct Pieces {
    char *bytes;
    uint64_t size;
    uint64_t reached = 0;

    static void pack(void *context, uint64_t offset, void *piece, size_t size) {
        auto &self = *static_cast<Pieces *>(context);
        ASSERT_LE(offset, self.reached) << "a piece was skipped";
        ASSERT_LE(offset + size, self.size);
        if (size > 0) { std::memcpy(piece, self.bytes + offset, size); }
        self.reached = offset + size;
    }

    static void unpack(void *context, uint64_t offset, const void *piece, size_t size) {
        auto &self = *static_cast<Pieces *>(context);
        ASSERT_EQ(offset, self.reached) << "a piece came out of order";
        ASSERT_LE(offset + size, self.size);
        if (size > 0) { std::memcpy(self.bytes + offset, piece, size); }
        self.reached += size;
    }
};
constexpr weft_packer by_pieces{Pieces::pack, Pieces::unpack};

class Transfer : public RingTest {
protected:
    enum Way : unsigned { early = 1, synchronous = 2, packed = 4, unpacked = 8, all_ways = 16 };

    /// One message round the ring. With `early`, it is there before its receive.
    void pass(size_t size, size_t capacity, unsigned way) {
        SCOPED_TRACE("size " + std::to_string(size) + ", way " + std::to_string(way));
        const std::string_view data = pattern(size, rank + ++round_ * 7);
        Guarded buffer(capacity);
        Pieces source{const_cast<char *>(data.data()), size};
        Pieces target{buffer.data(), capacity};
        weft_request *send = nullptr;
        weft_request *receive = nullptr;

        const auto start_send = [&] {
            const bool sync = (way & synchronous) != 0;
            ASSERT_OK((way & packed) != 0
                          ? (sync ? weft_issend_packed : weft_isend_packed)(comm, next, 5, &by_pieces,
                                                                            &source, size, &send)
                          : (sync ? weft_issend : weft_isend)(comm, next, 5, data.data(), size, &send));
        };
        if ((way & early) != 0) {
            start_send();
            ASSERT_OK(weft_probe(comm, previous, 5, nullptr, nullptr, nullptr));
        }
        ASSERT_OK((way & unpacked) != 0
                      ? weft_irecv_packed(comm, previous, 5, &by_pieces, &target, capacity, &receive)
                      : weft_irecv(comm, previous, 5, buffer.data(), capacity, &receive));
        if ((way & early) == 0) {
            settle();
            start_send();
        }

        const weft_status status = wait(receive, size > capacity ? WEFT_ERR_TRUNCATED : WEFT_SUCCESS);
        wait(send);
        ASSERT_EQ(status.source, previous);
        ASSERT_EQ(status.tag, 5);
        ASSERT_EQ(status.cancelled, 0);
        ASSERT_EQ(status.size, std::min(size, capacity));
        ASSERT_TRUE(buffer.holds(pattern(status.size, previous + round_ * 7)));
    }

private:
    unsigned round_ = 0;
};

TEST_F(Transfer, SizesAroundEverySwitchReachAPostedReceive) {
    for (const size_t size : sizes_around_switches()) { pass(size, size, 0); }
}

TEST_F(Transfer, SizesAroundEverySwitchWaitForTheirReceive) {
    for (const size_t size : sizes_around_switches()) { pass(size, size + 9, early); }
}

TEST_F(Transfer, SizesAroundEverySwitchPassThroughCallbacks) {
    for (const size_t size : sizes_around_switches()) { pass(size, size, packed | unpacked | early); }
}

TEST_F(Transfer, EveryKindOfSendMeetsEveryKindOfReceive) {
    for (const size_t size : protocol_sizes) {
        for (unsigned way = 0; way < all_ways; ++way) { pass(size, size + 1, way); }
    }
}

TEST_F(Transfer, ShortBufferGetsTheStartAndNothingPastItsEnd) {
    for (const size_t size : protocol_sizes) {
        if (size == 0) { continue; }
        for (const unsigned way : {0U, 1U, 2U, 4U, 8U, 9U, 15U}) {
            for (const size_t capacity : {size_t{0}, size_t{3}, size / 2, size - 1}) {
                pass(size, capacity, way);
            }
        }
        pass(size, size, 0);
    }
}

TEST_F(Transfer, TruncationErrorGivesBothSizes) {
    weft_request *send = isend(0, pattern(4321));
    Guarded buffer(1234);
    ASSERT_EQ(weft_recv(comm, previous, 0, buffer.data(), buffer.size(), nullptr), WEFT_ERR_TRUNCATED);
    const std::string message = weft_error_message();
    EXPECT_NE(message.find("4321"), message.npos) << message;
    EXPECT_NE(message.find("1234"), message.npos) << message;
    wait(send);
}

TEST_F(Transfer, BufferMayBeReusedWhenABlockingSendReturns) {
    for (const auto blocking_send : {weft_send, weft_ssend}) {
        for (const size_t size : protocol_sizes) {
            Guarded buffer(size);
            weft_request *receive = irecv(0, buffer);
            std::string data(pattern(size, rank));
            ASSERT_OK(blocking_send(comm, next, 0, data.data(), size));
            data.assign(size, 'x');
            wait(receive);
            ASSERT_TRUE(buffer.holds(pattern(size, previous)));
        }
    }
}

TEST_F(Transfer, SynchronousSendWaitsForItsReceive) {
    for (const size_t size : protocol_sizes) {
        weft_request *send = nullptr;
        ASSERT_OK(weft_issend(comm, next, 0, pattern(size).data(), size, &send));
        ASSERT_OK(weft_probe(comm, previous, 0, nullptr, nullptr, nullptr));
        ASSERT_TRUE(stays_pending(send)) << size;
        Guarded buffer(size);
        wait(irecv(0, buffer));
        wait(send);
    }
}

TEST_F(Transfer, FinishedSendsArriveWithNoFurtherCall) {
    if (ranks < 2) { GTEST_SKIP() << "needs two ranks"; }
    for (const size_t size : protocol_sizes) {
        const std::string sign = std::getenv("SCRATCH") + ("/arrived-" + std::to_string(size));
        const std::string_view data = pattern(size);
        if (rank == 0) {
            std::vector<weft_request *> burst(20);
            for (weft_request *&request : burst) { request = isend(0, data); }
            wait_all(burst);
            ASSERT_OK(weft_send(comm, 1, 0, data.data(), size));
            for (int turn = 0; access(sign.c_str(), F_OK) != 0; ++turn) {
                ASSERT_LT(turn, 30'000) << size << " bytes are still with the sender";
                usleep(1000);
            }
        } else if (rank == 1) {
            Guarded buffer(size);
            for (int i = 0; i < 21; ++i) { wait(irecv(0, buffer)); }
            std::ofstream{sign}.flush();
        }
    }
}

TEST_F(Transfer, AllocatedAndRegisteredMemoryCarryMessages) {
    for (const size_t size : protocol_sizes) {
        void *allocated = nullptr;
        ASSERT_OK(weft_alloc(size + 1, &allocated));
        ASSERT_EQ(reinterpret_cast<uintptr_t>(allocated) % alignof(std::max_align_t), 0U);
        std::memcpy(allocated, pattern(size, rank).data(), size);
        Guarded buffer(size + 1);
        ASSERT_OK(weft_register(buffer.data(), buffer.size()));

        weft_request *send = isend(0, {static_cast<char *>(allocated), size});
        wait(irecv(0, buffer));
        wait(send);
        ASSERT_TRUE(buffer.holds(pattern(size, previous)));
        ASSERT_OK(weft_deregister(buffer.data()));
        ASSERT_OK(weft_free(allocated));
    }
}

TEST_F(Transfer, UsesTheExpectedTransportAndCountsItsTraffic) {
    weft_traffic before{};
    weft_traffic after{};
    ASSERT_OK(weft_traffic_to(comm, next, &before));
    pass(50'000, 50'000, early);
    ASSERT_OK(weft_traffic_to(comm, next, &after));
    EXPECT_STREQ(after.transport, std::getenv("EXPECTED_TRANSPORT"));
    EXPECT_GE(after.messages, before.messages + 1);
    EXPECT_GE(after.bytes, before.bytes + 50'000);
    EXPECT_LT(after.bytes, before.bytes + 60'000);
}

constexpr uint64_t four_gibibytes = uint64_t{4} << 30;

/// Only the first rank sends, to save time.
class Huge : public RingTest {
protected:
    const bool sends = rank == 0;
    const bool receives = previous == 0;
};

/// Calls `use(piece offset, bytes)` for a range of an endless text whose period does not divide 2^32.
void endless(uint64_t offset, size_t size, auto use) {
    constexpr size_t period = 100'003;
    for (size_t done = 0; done < size;) {
        const std::string_view part = pattern(period).substr((offset + done) % period, size - done);
        use(done, part);
        done += part.size();
    }
}

TEST_F(Huge, PackedMessagePastFourGibibytesArrivesWhole) {
    constexpr uint64_t size = four_gibibytes + 70'001;
    constexpr weft_packer packer{
        [](void *, uint64_t offset, void *piece, size_t length) {
            endless(offset, length, [&](size_t at, std::string_view part) {
                std::memcpy(static_cast<char *>(piece) + at, part.data(), part.size());
            });
        },
        [](void *total, uint64_t offset, const void *piece, size_t length) {
            ASSERT_EQ(offset, *static_cast<uint64_t *>(total));
            *static_cast<uint64_t *>(total) += length;
            endless(offset, length, [&](size_t at, std::string_view part) {
                ASSERT_EQ(std::memcmp(static_cast<const char *>(piece) + at, part.data(), part.size()),
                          0);
            });
        }};

    weft_request *send = nullptr;
    if (sends) { ASSERT_OK(weft_isend_packed(comm, next, 0, &packer, nullptr, size, &send)); }
    if (receives) {
        weft_status probed{};
        ASSERT_OK(weft_probe(comm, 0, 0, nullptr, nullptr, &probed));
        ASSERT_EQ(probed.size, size);
        uint64_t total = 0;
        weft_request *receive = nullptr;
        ASSERT_OK(weft_irecv_packed(comm, 0, 0, &packer, &total, size, &receive));
        ASSERT_EQ(wait(receive).size, size);
        ASSERT_EQ(total, size);
    }
    if (sends) { wait(send); }
}

/// 4 GiB that are one small block over and over, and then a block of its own.
class Mirrored {
public:
    static constexpr size_t block = size_t{4} << 20;
    static constexpr size_t size = four_gibibytes + block;
    char *const bytes =
        static_cast<char *>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    Mirrored() {
        const weft::kit::Fd file(memfd_create("mirror", 0));
        EXPECT_EQ(ftruncate(file.get(), 2 * block), 0);
        for (size_t at = 0; at < size; at += block) {
            EXPECT_NE(mmap(bytes + at, block, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_FIXED | MAP_POPULATE, file.get(),
                           at < four_gibibytes ? 0 : block),
                      MAP_FAILED);
        }
    }
    ~Mirrored() { munmap(bytes, size); }
};

TEST_F(Huge, ContiguousMessagePastFourGibibytesArrivesWhole) {
    constexpr size_t block = Mirrored::block;
    const Mirrored memory;
    if (sends) {
        std::memcpy(memory.bytes, pattern(block, 1).data(), block);
        std::memcpy(memory.bytes + four_gibibytes, pattern(block, 2).data(), block);
        ASSERT_OK(weft_send(comm, next, 0, memory.bytes, Mirrored::size));
    } else if (receives) {
        weft_status status{};
        ASSERT_OK(weft_recv(comm, 0, 0, memory.bytes, Mirrored::size, &status));
        ASSERT_EQ(status.size, Mirrored::size);
        ASSERT_TRUE(std::string_view(memory.bytes, block) == pattern(block, 1));
        ASSERT_TRUE(std::string_view(memory.bytes + four_gibibytes, block) == pattern(block, 2));
    }
}

} // namespace
