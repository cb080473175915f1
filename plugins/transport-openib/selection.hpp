// Which ports and GIDs to use, as pure decisions.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "address.hpp"

namespace weft::openib {

/// The DEVICES parameter.
class PortFilter {
public:
    explicit PortFilter(std::string_view text); ///< Throws std::invalid_argument.

    /// The port's place in the user's order, or nothing if it is not to be used.
    [[nodiscard]] std::optional<size_t> place(std::string_view adapter, unsigned port) const;

    /// Whether the user has listed the ports to use.
    [[nodiscard]] bool names_ports() const { return !excludes_ && !entries_.empty(); }

private:
    struct Entry {
        std::string adapter;
        unsigned port; ///< 0 for all.
    };
    std::vector<Entry> entries_;
    bool excludes_ = false;
};

/// The PKEY parameter without its membership bit; nothing if empty. Throws std::invalid_argument.
std::optional<uint16_t> parse_partition(std::string_view text);

struct GidEntry {
    Gid gid{};
    Fabric fabric = Fabric::infiniband;
    unsigned index = 0;
    unsigned interface = 0; ///< The index of the network interface, on RoCE.
};

/// The entry at `index`, or for -1 the best: RoCE v2, then routable, then IPv4, then the first.
std::optional<GidEntry> choose_gid(std::span<const GidEntry> table, int index);

/// Bytes a second, from the codes in ibv_port_attr.
uint64_t link_rate(unsigned width, unsigned speed);

struct Merit {
    size_t place = 0;
    bool near = false; ///< Attached to a CPU on which this rank may run.
    uint64_t rate = 0;
};

bool better(const Merit &a, const Merit &b);

/// Such a port is likely for management, and would slow every message that took it. 0 is no known rate.
constexpr bool is_too_slow(uint64_t rate, uint64_t best) { return rate > 0 && rate < best / 4; }

/// 8 KiB of the user's, and room for the host's header.
inline constexpr uint32_t buffer_size = 8192 + 128;
inline constexpr uint32_t least_receive_depth = 256;

/// The buffers of each port's receive queue, unless the user says: more as `ulimit -l` allows.
uint32_t scaled_receive_depth(uint64_t lock_limit, size_t ports);

} // namespace weft::openib
