// What an offer or its acceptance says, after the frame's header.
#pragma once

#include <weft/plugin/transport.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::wire {

/// A buffer that one of a process's devices lets the peer reach.
struct Exposure {
    uint32_t device = 0;
    uint64_t offset = 0; ///< Of the buffer in the region.
    weft_key key{};      ///< Empty on a device that needs no registration.
};

struct Terms {
    uint64_t begin = 0;
    uint64_t end = 0;
    uint32_t token = 0;
    std::vector<Exposure> exposures{};
};

/// So many keys fit in the smallest message that a transport must take.
constexpr size_t max_exposures = 8;

std::string encode(const Terms &terms);

/// Throws an Error if the bytes are malformed.
Terms decode_terms(std::string_view bytes);

} // namespace weft::wire
