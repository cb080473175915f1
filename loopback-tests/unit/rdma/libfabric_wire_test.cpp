#include <gtest/gtest.h>

#include <map>

#include "spread.hpp"
#include "wire.hpp"

namespace {

using namespace weft::libfabric;

constexpr Address example{.lifeline = 1, .protocol = 2, .length = 3, .name = {'a', 'b', 'c'}};

TEST(LibfabricWire, AnAddressIsExactlyAsLongAsItSays) {
    const weft_bytes bytes = example.bytes();
    EXPECT_EQ(parse_address(bytes).value().name, example.name);
    for (size_t size = 0; size <= sizeof example; ++size) {
        EXPECT_EQ(parse_address({bytes.data, size}).has_value(), size == bytes.size);
    }
}

TEST(LibfabricWire, AnotherHostNeedsTheSameProviderAndNoLoopback) {
    Address other = example;
    EXPECT_TRUE(can_reach(example, other, WEFT_SCOPE_NETWORK));
    other.host_only = 1;
    EXPECT_FALSE(can_reach(example, other, WEFT_SCOPE_NETWORK));
    EXPECT_TRUE(can_reach(example, other, WEFT_SCOPE_HOST));
    ++other.protocol;
    EXPECT_FALSE(can_reach(example, other, WEFT_SCOPE_HOST));
}

TEST(LibfabricWire, AGreetingsAddressAlwaysEndsInZeros) {
    GreetingPacket packet{{.kind = Kind::hello}, {.address = example}};
    EXPECT_TRUE(parse_greeting({&packet, sizeof packet}));
    EXPECT_FALSE(parse_greeting({&packet, sizeof packet - 1}));
    packet.greeting.address.name.back() = 'x';
    EXPECT_FALSE(parse_greeting({&packet, sizeof packet}));
    packet.greeting.address.length = packet.greeting.address.name.size();
    EXPECT_FALSE(parse_greeting({&packet, sizeof packet}));
}

TEST(LibfabricAdapters, GetEqualSharesOfRanksHoweverThoseAreDealtToSockets) {
    for (const size_t adapters : {1, 2, 4}) {
        for (const uint64_t stride : {1, 2, 4}) {
            std::map<size_t, size_t> ranks;
            for (uint64_t i = 0; i < 16; ++i) {
                ++ranks[adapter_for(stride - 1 + i * stride, adapters)];
            }
            for (size_t adapter = 0; adapter < adapters; ++adapter) {
                EXPECT_EQ(ranks[adapter], 16 / adapters) << adapters << " adapters, stride " << stride;
            }
        }
    }
}

} // namespace
