// A process's card: all that another process needs to reach it.
#pragma once

#include <weft/plugin/transport.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/name.hpp"

namespace weft {

/// Of cards and frames. Processes with different versions do not talk.
constexpr uint64_t wire_version = 2;
constexpr size_t max_devices = 64;

/// One device of one transport.
struct Endpoint {
    uint32_t device = 0; ///< Among all of the process's devices.
    std::string plugin;
    uint32_t protocol = 0;
    uint32_t priority = 0;
    uint32_t scopes = 0;
    std::string address;

    bool operator==(const Endpoint &) const = default;
};

struct Card {
    weft_name name{};
    uint64_t host = 0;    ///< Equal where memory and loopback are shared.
    uint64_t machine = 0; ///< Equal where CPUs are shared.
    std::array<uint8_t, 16> secret{};
    std::string host_name; ///< Only for messages.
    std::string cpus;      ///< A bit for each CPU that it may run on.
    std::vector<Endpoint> endpoints;
    bool resumes = false; ///< It wants a session with processes on other hosts.

    bool operator==(const Card &) const = default;
};

std::string encode(const Card &card);

/// Throws an Error if the bytes are malformed or of another wire version.
Card decode_card(std::string_view bytes);

} // namespace weft
