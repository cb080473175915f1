#include "wire.hpp"

#include <algorithm>
#include <cstring>

namespace weft::libfabric {

std::optional<Address> parse_address(weft_bytes bytes) {
    constexpr size_t fixed = offsetof(Address, name);
    if (bytes.size <= fixed || bytes.size > fixed + Address::max_name) { return {}; }
    Address address;
    std::copy_n(static_cast<const uint8_t *>(bytes.data), bytes.size,
                reinterpret_cast<uint8_t *>(&address));
    if (fixed + address.length != bytes.size) { return {}; }
    return address;
}

bool can_reach(const Address &a, const Address &b, uint32_t scope) {
    return a.protocol == b.protocol &&
           (scope != WEFT_SCOPE_NETWORK || (a.host_only | b.host_only) == 0);
}

std::optional<GreetingPacket> parse_greeting(weft_bytes packet) {
    GreetingPacket parsed;
    if (packet.size != sizeof parsed) { return {}; }
    std::memcpy(&parsed, packet.data, sizeof parsed);
    const Address &address = parsed.greeting.address;
    if (parsed.header.kind < Kind::hello || parsed.header.kind > Kind::stranger ||
        address.length == 0 || address.length > Address::max_name ||
        std::any_of(address.name.begin() + address.length, address.name.end(),
                    [](uint8_t byte) { return byte != 0; })) {
        return {};
    }
    return parsed;
}

bool same_proof(const Proof &a, const Proof &b) {
    unsigned difference = 0;
    for (size_t i = 0; i < a.size(); ++i) { difference |= a[i] ^ b[i]; }
    return difference == 0;
}

} // namespace weft::libfabric
