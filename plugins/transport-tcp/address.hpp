// What a device publishes, and what a peer makes of it.
#pragma once

#include <weft/plugin/transport.h>

#include <vector>

#include "ip.hpp"

namespace weft::tcp {

/// Encoded as a byte of flags, the port, and for each IP a byte for family and prefix, then its octets.
struct Address {
    /// Addresses travel in port names, which are short.
    static constexpr size_t max_size = 59;
    static constexpr size_t header_size = 3;
    static size_t size_of(const Cidr &cidr) { return 1 + cidr.ip.octets().size(); }

    bool rail = false; // A further device, on one interface, for bulk data.
    bool loopback_v4 = true;
    uint16_t port = 0;
    std::vector<Cidr> ips; // Best first. A rail has one.

    [[nodiscard]] std::vector<uint8_t> encode() const;
    static std::optional<Address> decode(weft_bytes bytes);

    bool operator==(const Address &) const = default;
};

/// Main devices suit each other, and rails do if they are two ends of one subnet.
uint32_t reach(weft_bytes a, weft_bytes b, uint32_t scope);

/// Where to dial a peer, best first. `own` is every address of this host.
std::vector<Endpoint> candidates(const Address &peer, uint32_t scope, std::span<const Cidr> own);

} // namespace weft::tcp
