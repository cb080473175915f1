// Cards, the port names that carry them, and the choice of transport that follows from two.
#include <algorithm>
#include <set>

#include "../pick.hpp"
#include "base/error.hpp"
#include "dynamic/port_name.hpp"
#include "peers/routes.hpp"

namespace weft {
namespace {

Card any_card(uint64_t rank) {
    Card card;
    card.name = {static_cast<uint64_t>(pick(1, 2)), rank};
    card.host = pick(0, 1);
    card.secret.fill(pick(0, 255));
    card.host_name = std::string(pick(0, 64), 'h');
    card.cpus = std::string(pick(0, 32), '\xff');
    // As in a process: the plugins in any order, each with one protocol and priority.
    std::vector<std::string> plugins{"sm", "tcp", "openib", "vendor"};
    std::rotate(plugins.begin(), plugins.begin() + pick(0, 3), plugins.end());
    for (const std::string &plugin : plugins) {
        const uint32_t protocol = pick(0, 5) > 0 ? 1 : 2;
        const uint32_t priority = 10 * pick(1, 3);
        for (int devices = pick(0, 3); devices > 0; --devices) {
            card.endpoints.push_back({static_cast<uint32_t>(card.endpoints.size()), plugin, protocol,
                                      priority, static_cast<uint32_t>(pick(1, 7)),
                                      std::string(pick(1, 40), static_cast<char>(pick(0, 3)))});
        }
    }
    return card;
}

uint32_t symmetric_reach(const Endpoint &a, const Endpoint &b, uint32_t /*scope*/) {
    return (a.address[0] + b.address[0]) % 3;
}

RC_GTEST_PROP(Routes, BothEndsChooseTheSameDevicesInTheSameOrder, ()) {
    const Card a = any_card(0);
    const Card b = any_card(1);
    const Plan there = plan_routes(a, b, symmetric_reach);
    const Plan back = plan_routes(b, a, symmetric_reach);
    RC_ASSERT(there.scope == back.scope);
    RC_ASSERT(there.routes.size() == back.routes.size());
    for (size_t i = 0; i < there.routes.size(); ++i) {
        RC_ASSERT(there.routes[i].local == back.routes[i].remote);
        RC_ASSERT(there.routes[i].remote == back.routes[i].local);
    }
}

RC_GTEST_PROP(Routes, EveryPluginHasASoundRouteOrAReason, ()) {
    const Card self = any_card(0);
    const Plan plan = plan_routes(self, any_card(1), symmetric_reach);
    std::set<std::string> routed;
    for (const auto &[local, remote] : plan.routes) {
        RC_ASSERT(local.plugin == remote.plugin && local.protocol == remote.protocol);
        RC_ASSERT((local.scopes & remote.scopes & plan.scope) != 0U);
        RC_ASSERT(symmetric_reach(local, remote, plan.scope) > 0U);
        routed.insert(local.plugin);
    }
    for (const Endpoint &endpoint : self.endpoints) {
        RC_ASSERT(routed.contains(endpoint.plugin) != plan.refusals.contains(endpoint.plugin));
    }
}

RC_GTEST_PROP(Cards, SurviveTheWireAndAreRefusedIfCutShort, ()) {
    const Card card = any_card(pick(0, INT32_MAX - 1));
    const std::string bytes = encode(card);
    RC_ASSERT(decode_card(bytes) == card);
    RC_ASSERT(decode_card(bytes + "from a later release") == card);
    RC_ASSERT_THROWS_AS(decode_card(bytes.substr(0, pick(0, static_cast<int>(bytes.size()) - 1))),
                        Error);
}

TEST(Cards, AnotherWireVersionIsNamed) {
    std::string bytes = encode(Card{});
    bytes[0] = 7;
    try {
        decode_card(bytes);
        FAIL() << "it was accepted";
    } catch (const Error &error) {
        EXPECT_EQ(error.what(),
                  "its Weft has wire version 7, and this one has " + std::to_string(wire_version));
    }
}

RC_GTEST_PROP(PortNames, FitTheLimitAndKeepAWayIn, ()) {
    const Card owner = any_card(3);
    const auto token = *rc::gen::arbitrary<uint64_t>();
    const std::string name = make_port_name(token, owner);
    RC_ASSERT(name.size() < size_t{WEFT_MAX_PORT_NAME});

    const PortName parsed = parse_port_name(" " + name + "\r\n");
    RC_ASSERT(parsed.token == token && parsed.card.name == owner.name &&
              parsed.card.secret == owner.secret);
    RC_ASSERT(parsed.card.endpoints.empty() == owner.endpoints.empty());
    for (const Endpoint &endpoint : parsed.card.endpoints) {
        RC_ASSERT(endpoint == owner.endpoints[endpoint.device]);
    }
}

} // namespace
} // namespace weft
