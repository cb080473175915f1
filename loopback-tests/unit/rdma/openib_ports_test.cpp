// The choice of ports and GIDs, and which can connect. Soft-RoCE shows few of these cases.
#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "selection.hpp"

namespace {

using namespace weft::openib;

Gid gid(const char *text) {
    Gid result{};
    EXPECT_EQ(inet_pton(AF_INET6, text, result.data()), 1);
    return result;
}

Address port(Fabric fabric, const char *text, uint8_t prefix = 64, uint16_t pkey = 0xffff) {
    return {.fabric = fabric, .prefix = prefix, .pkey = pkey, .service = 17, .gid = gid(text)};
}

TEST(Gids, RoceV2AndRoutableComeFirstAndHolesAreSkipped) {
    std::vector<GidEntry> table{{gid("::"), Fabric::roce_v2, 0},
                                {gid("::ffff:10.0.0.1"), Fabric::roce_v1, 1},
                                {gid("fe80::1"), Fabric::roce_v2, 2},
                                {gid("2001:db8::1"), Fabric::roce_v2, 5},
                                {gid("::ffff:10.0.0.1"), Fabric::roce_v2, 9}};
    for (const unsigned best : {9, 5, 2, 1}) {
        EXPECT_EQ(choose_gid(table, -1).value().index, best);
        table.pop_back();
    }
    EXPECT_FALSE(choose_gid(table, -1));
}

TEST(Gids, AnIndexIsObeyedUnlessItIsAHole) {
    const std::vector<GidEntry> table{{gid("fe80::2:c903:0:1"), Fabric::infiniband, 0},
                                      {gid("fe80::"), Fabric::infiniband, 1},
                                      {gid("fe80::2:c903:0:2"), Fabric::infiniband, 2}};
    EXPECT_EQ(choose_gid(table, -1).value().index, 0U);
    EXPECT_EQ(choose_gid(table, 2).value().index, 2U);
    EXPECT_FALSE(choose_gid(table, 1));
    EXPECT_FALSE(choose_gid(table, 3));
}

TEST(Ports, TheUsersOrderThenNearnessThenRateDecide) {
    EXPECT_TRUE(better({0, false, 1}, {1, true, 9}));
    EXPECT_TRUE(better({0, true, 1}, {0, false, 9}));
    EXPECT_TRUE(better({0, true, 9}, {0, true, 1}));
    EXPECT_FALSE(better({0, true, 9}, {0, true, 9}));
    EXPECT_EQ(link_rate(2, 32), 12'500'000'000U);  // 4x EDR
    EXPECT_EQ(link_rate(16, 64), 12'500'000'000U); // 2x HDR
    EXPECT_EQ(link_rate(2, 0), 0U);
}

TEST(Ports, OneBelowAQuarterOfTheBestIsTooSlowUnlessItsRateIsUnknown) {
    EXPECT_TRUE(is_too_slow(25, 200));
    EXPECT_FALSE(is_too_slow(25, 100));
    EXPECT_FALSE(is_too_slow(0, 200));
}

TEST(Ports, TheReceiveQueueGrowsWithTheLockLimitAndIsSharedOutAmongPorts) {
    EXPECT_EQ(scaled_receive_depth(8 << 20, 1), 256U);
    EXPECT_EQ(scaled_receive_depth(32 << 20, 1), 1008U);
    EXPECT_EQ(scaled_receive_depth(UINT64_MAX, 1), 2048U);
    EXPECT_EQ(scaled_receive_depth(UINT64_MAX, 8), 504U);
}

TEST(Ports, AListIsReadAsUsersTypeIt) {
    const PortFilter filter(" mlx5_1:2, mlx5_0,\r");
    EXPECT_EQ(filter.place("mlx5_1", 2), 0U);
    EXPECT_EQ(filter.place("mlx5_0", 1), 1U);
    EXPECT_FALSE(filter.place("mlx5_1", 1));
    EXPECT_FALSE(filter.place("mlx5_10", 2));
    EXPECT_FALSE(PortFilter("^mlx5_0").place("mlx5_0", 1));
    EXPECT_TRUE(PortFilter("^mlx5_0").place("mlx5_1", 1));
    for (const char *wrong : {"a:0", "a:", "a:256", ":1", "a:1x", "a,^b", "a b"}) {
        EXPECT_THROW(PortFilter{wrong}, std::invalid_argument) << wrong;
    }
}

TEST(Ports, OmniPathIsLeftToLibfabricUnlessNamed) {
    EXPECT_FALSE(PortFilter("").place("hfi1_0", 1));
    EXPECT_TRUE(PortFilter("hfi1_0").place("hfi1_0", 1));
}

TEST(Ports, APartitionIsHexadecimalWithOrWithoutItsMembershipBit) {
    EXPECT_EQ(parse_partition("0x8001"), 1);
    EXPECT_EQ(parse_partition(" 0X7fff"), 0x7fff);
    EXPECT_FALSE(parse_partition(""));
    for (const char *wrong : {"8001", "0x", "0x8000", "0x18001", "0xg"}) {
        EXPECT_THROW(parse_partition(wrong), std::invalid_argument) << wrong;
    }
}

TEST(Reach, ASubnetBeatsARouterWhichOnlySomeFabricsHave) {
    const Address here = port(Fabric::roce_v2, "::ffff:10.0.1.5", 118);
    EXPECT_EQ(affinity(here, port(Fabric::roce_v2, "::ffff:10.0.3.9", 118)), 4U);
    EXPECT_EQ(affinity(here, port(Fabric::roce_v2, "::ffff:10.0.4.5", 118)), 1U);
    EXPECT_EQ(affinity(here, port(Fabric::roce_v2, "2001:db8::1")), 0U);
    EXPECT_EQ(affinity(here, port(Fabric::roce_v1, "::ffff:10.0.1.6", 118)), 0U);
    EXPECT_EQ(affinity(port(Fabric::roce_v2, "fe80::1"), port(Fabric::roce_v2, "2001:db8::1")), 0U);
    EXPECT_EQ(affinity(port(Fabric::infiniband, "fe80::1"), port(Fabric::infiniband, "fe80::2")), 4U);
    EXPECT_EQ(affinity(port(Fabric::infiniband, "fec0:0:0:1::1"), port(Fabric::infiniband, "fec0::2")),
              0U);
}

TEST(Reach, OfFabricsWithOnePrefixTheSubnetManagerAndThenTheRateTellWhichIsMeant) {
    const auto on = [](uint16_t sm_lid, uint16_t gigabits) {
        Address address = port(Fabric::infiniband, "fe80::1");
        address.sm_lid = sm_lid;
        address.gigabits = gigabits;
        return parse_address(address.bytes()).value();
    };
    EXPECT_GT(affinity(on(1, 200), on(1, 200)), affinity(on(1, 200), on(1, 100)));
    EXPECT_GT(affinity(on(1, 200), on(1, 100)), affinity(on(1, 200), on(7, 200)));
    EXPECT_GT(affinity(on(1, 200), on(7, 200)), 0U);
    EXPECT_EQ(affinity(on(1, 200), on(0, 0)), 0U);
}

TEST(Reach, ARoceAddressIsAsLongAsInTheFirstRelease) {
    EXPECT_EQ(port(Fabric::roce_v2, "::ffff:10.0.1.5").bytes().size, 28U);
}

TEST(Reach, APartitionNeedsOneFullMember) {
    const auto meet = [](uint16_t a, uint16_t b) {
        return affinity(port(Fabric::infiniband, "fe80::1", 64, a),
                        port(Fabric::infiniband, "fe80::2", 64, b));
    };
    EXPECT_EQ(meet(0x8001, 0x0001), 4U);
    EXPECT_EQ(meet(0x0001, 0x0001), 0U);
    EXPECT_EQ(meet(0x8001, 0x8002), 0U);
}

TEST(Reach, IsSymmetric) {
    const auto any = [] {
        Address address =
            port(*rc::gen::element(Fabric::infiniband, Fabric::roce_v2),
                 *rc::gen::element("fe80::1", "2001:db8::1", "::ffff:10.0.1.5", "::ffff:10.0.2.5"),
                 *rc::gen::element(0, 64, 117, 120, 128), *rc::gen::element(0xffff, 0x7fff));
        address.manager = *rc::gen::element(Manager::udcm, Manager::rdmacm);
        address.sm_lid = *rc::gen::element(0, 1, 7);
        address.gigabits = *rc::gen::element(100, 200);
        return address;
    };
    EXPECT_TRUE(rc::check([&] {
        for (int run = 0; run < 20; ++run) {
            const Address a = any();
            const Address b = any();
            RC_ASSERT(affinity(a, b) == affinity(b, a));
        }
    }));
}

TEST(Reach, AnAddressWithAnImpossibleFieldIsJunk) {
    const auto parses = [](const Address &address, size_t size = sizeof(Address)) {
        return parse_address({&address, size}).has_value();
    };
    EXPECT_TRUE(parses({.service = 0xffffff}));
    EXPECT_FALSE(parses({.service = 1}, sizeof(Address) - 1));
    EXPECT_FALSE(parses({.service = 0}));
    EXPECT_FALSE(parses({.manager = Manager::rdmacm, .service = 0x10000}));
    EXPECT_FALSE(parses({.prefix = 129, .service = 1}));
}

} // namespace
