#include <gtest/gtest.h>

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

} // namespace
