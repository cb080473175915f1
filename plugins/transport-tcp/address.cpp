#include "address.hpp"

#include <algorithm>

namespace weft::tcp {
namespace {

constexpr uint8_t rail_flag = 1;
constexpr uint8_t loopback_v6_flag = 2;
constexpr uint8_t first_v4_tag = 129; // Tags below it are the prefixes of IPv6.

} // namespace

std::vector<uint8_t> Address::encode() const {
    const uint8_t flags = (rail ? rail_flag : 0) | (loopback_v4 ? 0 : loopback_v6_flag);
    std::vector<uint8_t> bytes = {flags, static_cast<uint8_t>(port >> 8), static_cast<uint8_t>(port)};
    for (const auto &[ip, prefix] : ips) {
        bytes.push_back(ip.v4() ? first_v4_tag + prefix : prefix);
        for (const uint8_t octet : ip.octets()) { bytes.push_back(octet); }
    }
    return bytes;
}

std::optional<Address> Address::decode(weft_bytes bytes) {
    std::span rest(static_cast<const uint8_t *>(bytes.data), bytes.size);
    if (rest.size() < header_size || rest[0] > (rail_flag | loopback_v6_flag)) { return std::nullopt; }
    Address address{.rail = (rest[0] & rail_flag) != 0,
                    .loopback_v4 = (rest[0] & loopback_v6_flag) == 0,
                    .port = static_cast<uint16_t>(rest[1] << 8 | rest[2]),
                    .ips = {}};

    for (rest = rest.subspan(header_size); !rest.empty();) {
        const bool v4 = rest[0] >= first_v4_tag;
        const size_t octets = v4 ? 4 : 16;
        const uint8_t prefix = v4 ? rest[0] - first_v4_tag : rest[0];
        if (rest.size() <= octets || prefix > octets * 8) { return std::nullopt; }
        const Ip ip = Ip::from(rest.subspan(1, octets));
        if (ip.v4() != v4) { return std::nullopt; }
        address.ips.push_back({ip, prefix});
        rest = rest.subspan(1 + octets);
    }
    if (address.port == 0 || (address.rail && address.ips.size() != 1)) { return std::nullopt; }
    return address;
}

uint32_t reach(weft_bytes a, weft_bytes b, uint32_t scope) {
    const auto one = Address::decode(a);
    const auto other = Address::decode(b);
    if (!one || !other || one->rail != other->rail) { return 0; }
    if (!one->rail) { return 2; }

    const Cidr &here = one->ips[0];
    const Cidr &there = other->ips[0];
    const bool neighbours = here.ip != there.ip && here.contains(there.ip) && there.contains(here.ip);
    return scope == WEFT_SCOPE_NETWORK && neighbours ? 1 : 0;
}

std::vector<Endpoint> candidates(const Address &peer, uint32_t scope, std::span<const Cidr> own) {
    const auto any_own = [&](auto test) { return std::any_of(own.begin(), own.end(), test); };
    std::vector<Endpoint> neighbours;
    std::vector<Endpoint> routed;
    for (const Cidr &theirs : scope == WEFT_SCOPE_NETWORK ? peer.ips : std::vector<Cidr>{}) {
        // An address that both hosts have, such as a container bridge's, leads back here.
        if (any_own([&](const Cidr &ours) { return ours.ip == theirs.ip; })) { continue; }
        const bool near = any_own([&](const Cidr &ours) { return ours.contains(theirs.ip); });
        (near ? neighbours : routed).push_back({theirs.ip, peer.port});
    }
    neighbours.insert(neighbours.end(), routed.begin(), routed.end());

    // Only a peer with no address of its own can share this network stack. For any other, the port
    // on loopback is some other program's, and its silence would pass for a peer that is computing.
    if (neighbours.empty()) { return {{Ip::loopback(peer.loopback_v4), peer.port}}; }
    return neighbours;
}

} // namespace weft::tcp
