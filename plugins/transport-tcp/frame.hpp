// The stream after the handshake: messages and puts, in the byte order that the handshake showed both
// ends to share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::tcp {

/// Goes before a message's bytes.
using MessageLength = uint32_t;

/// Not a setting, since a receiver must take whatever its peers are set to send.
constexpr size_t max_message = (size_t{1} << 20) + 4096;

/// Goes before a put's bytes.
struct PutHeader {
    static constexpr MessageLength mark = UINT32_MAX;

    MessageLength kind = mark;
    uint32_t token = 0;
    uint64_t offset = 0;
    uint64_t length = 0;
};

} // namespace weft::tcp
