#include "address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

namespace weft::openib {
namespace {

bool same_subnet(const Address &a, const Address &b) {
    const unsigned bits = std::max(a.prefix, b.prefix);
    const unsigned bytes = bits / 8;
    return std::memcmp(a.gid.data(), b.gid.data(), bytes) == 0 &&
           (bits % 8 == 0 || (a.gid[bytes] ^ b.gid[bytes]) >> (8 - bits % 8) == 0);
}

} // namespace

bool is_ipv4(const Gid &gid) {
    constexpr Gid mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    return std::memcmp(gid.data(), mapped.data(), 12) == 0;
}

bool is_link_local(const Gid &gid) {
    return is_ipv4(gid) ? gid[12] == 169 && gid[13] == 254 : gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

std::string to_text(const Gid &gid) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return is_ipv4(gid) ? inet_ntop(AF_INET, &gid[12], text.data(), text.size())
                        : inet_ntop(AF_INET6, gid.data(), text.data(), text.size());
}

std::optional<Address> parse_address(weft_bytes bytes) {
    Address address;
    if (bytes.size != sizeof address && bytes.size != address.bytes().size) { return {}; }
    std::memcpy(&address, bytes.data, bytes.size);
    const unsigned service_bits = address.manager == Manager::udcm ? 24 : 16;
    if (address.manager > Manager::rdmacm || address.fabric > Fabric::roce_v2 || address.prefix > 128 ||
        address.service == 0 || address.service >> service_bits != 0) {
        return {};
    }
    return address;
}

const char *mismatch(const Address &a, const Address &b) {
    if (a.manager != b.manager) { return "one end connects with udcm and the other with rdmacm"; }
    if (a.fabric != b.fabric) { return "the ends differ in link layer or RoCE version"; }
    // Release 1.0 cannot read the longer address, and both ends have to come to the same choice.
    if ((a.sm_lid == 0) != (b.sm_lid == 0)) { return "one end has release 1.0 of openib"; }
    if (((a.pkey ^ b.pkey) & ~full_member) != 0) { return "the ends are in different partitions"; }
    if (((a.pkey | b.pkey) & full_member) == 0) {
        return "neither end is a full member of the partition";
    }
    if (is_ipv4(a.gid) != is_ipv4(b.gid)) { return "one end has an IPv4 address and the other IPv6"; }
    if (same_subnet(a, b)) { return nullptr; }

    // A path through an InfiniBand router has to come from the subnet administrator, which only
    // rdmacm asks.
    const bool routed =
        a.fabric == Fabric::roce_v2 || (a.fabric == Fabric::infiniband && a.manager == Manager::rdmacm);
    if (routed && !is_link_local(a.gid) && !is_link_local(b.gid)) { return nullptr; }
    return "the ends are in different subnets, with no route between them";
}

bool seem_apart(const Address &a, const Address &b) {
    return same_subnet(a, b) && a.sm_lid != b.sm_lid;
}

uint32_t affinity(const Address &a, const Address &b) {
    if (mismatch(a, b) != nullptr) { return 0; }
    if (!same_subnet(a, b)) { return 1; }
    if (seem_apart(a, b)) { return 2; }
    return a.gigabits == b.gigabits ? 4 : 3;
}

} // namespace weft::openib
