// What a port publishes, and which two ports can connect.
#pragma once

#include <weft/plugin/plugin.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>

namespace weft::openib {

enum class Manager : uint8_t { udcm, rdmacm };
enum class Fabric : uint8_t { infiniband, roce_v1, roce_v2 };

/// A GID, or an IP address in the same form: IPv6, with IPv4 mapped into it.
using Gid = std::array<uint8_t, 16>;

bool is_ipv4(const Gid &gid);
bool is_link_local(const Gid &gid);
std::string to_text(const Gid &gid);

inline constexpr uint16_t full_member = 0x8000; ///< The top bit of a P_Key.

struct Address {
    /// RoCE has no use for the hints, and leaves them out.
    [[nodiscard]] weft_bytes bytes() const {
        return {this, sm_lid != 0 ? sizeof *this : offsetof(Address, sm_lid)};
    }

    Manager manager = Manager::udcm;
    Fabric fabric = Fabric::infiniband;
    uint8_t prefix = 64; ///< The bits of `gid` that name its subnet.
    uint8_t global = 0;  ///< Nonzero if packets to this port need a global routing header.
    uint16_t lid = 0;
    uint16_t pkey = 0;
    uint32_t service = 0; ///< udcm's queue pair, or rdmacm's port.
    Gid gid{};            ///< With rdmacm, the IP address.

    // Separate InfiniBand fabrics often have the same prefix. These hint at which one this is.
    uint16_t sm_lid = 0;
    uint16_t gigabits = 0;
};

std::optional<Address> parse_address(weft_bytes bytes);

/// Why the two cannot connect, or null. Symmetric.
const char *mismatch(const Address &a, const Address &b);

/// The prefix says that they share a subnet, but they had different subnet managers when they opened.
bool seem_apart(const Address &a, const Address &b);

/// 0 if there is a mismatch, 1 through a router, and more within a subnet, as far as the hints agree.
uint32_t affinity(const Address &a, const Address &b);

} // namespace weft::openib
