// What crosses the fabric, and its parsers.
//
// An endpoint is connectionless and need not tell who sent a message, or in which order. So each end
// of a link has a random token, which the other puts in every header, beside a sequence number.
//
//   dialler    -- hello: its token and address -->    listener
//              <-- welcome: its token --
//              -- ready -->
#pragma once

#include <weft/plugin/transport.h>

#include <array>
#include <cstddef>
#include <optional>

namespace weft::libfabric {

using Proof = std::array<uint8_t, 16>;

struct Address {
    static constexpr size_t max_name = 128;

    [[nodiscard]] weft_bytes bytes() const { return {this, offsetof(Address, name) + length}; }

    uint64_t lifeline = 0;
    uint32_t protocol = 0; ///< A digest of all that two endpoints must agree on.
    uint8_t host_only = 0;
    uint8_t length = 0;
    std::array<uint8_t, max_name + 2> name{}; ///< From fi_getname. Zeros follow, in case it is text.
};

std::optional<Address> parse_address(weft_bytes bytes);
bool can_reach(const Address &a, const Address &b, uint32_t scope);

enum class Kind : uint16_t {
    data,
    goodbye,
    // These are outside the sequence.
    credits,
    ping,
    pong, ///< Echoes the ping's number.
    // These have a Greeting.
    hello,
    welcome,
    ready,
    stranger,
    // This has none.
    lost, ///< The answer to any other on a link that has failed at this end.
};

struct Header {
    uint64_t token = 0;    ///< The receiver's; 0 in a hello.
    uint32_t sequence = 0; ///< Counts data and the goodbye.
    uint16_t credits = 0;
    Kind kind = Kind::data;
};

/// The body of hello, welcome, ready and stranger.
struct Greeting {
    weft_name from{};
    weft_name to{};
    uint64_t token = 0; ///< The sender's.
    Address address;
    Proof proof{}; ///< The keyed hash of the header and the above, under the listener's secret.
};

struct GreetingPacket {
    [[nodiscard]] weft_bytes covered() const { return {this, sizeof *this - sizeof(Proof)}; }

    Header header;
    Greeting greeting;
};
static_assert(std::has_unique_object_representations_v<GreetingPacket>, "padding would spoil proofs");

std::optional<GreetingPacket> parse_greeting(weft_bytes packet);

/// Takes the same time wherever the two differ.
bool same_proof(const Proof &a, const Proof &b);

/// Flow control counts bytes, and a little for each message.
inline constexpr uint32_t credit_bytes = 256;
inline constexpr uint32_t window = 1024;
constexpr uint32_t cost(size_t size) { return 1 + size / credit_bytes; }

} // namespace weft::libfabric
