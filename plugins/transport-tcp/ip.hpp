// IPv4 and IPv6 addresses and subnets, as one type.
#pragma once

#include <netinet/in.h>

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace weft::tcp {

struct Ip {
    std::array<uint8_t, 16> bytes{}; // IPv4 is held as ::ffff:a.b.c.d.

    /// From 4 or 16 bytes in network order.
    static Ip from(std::span<const uint8_t> octets);
    static Ip from(const sockaddr &address);
    static Ip any(bool v4);
    static Ip loopback(bool v4);

    [[nodiscard]] bool v4() const;
    [[nodiscard]] std::span<const uint8_t> octets() const {
        return std::span(bytes).last(v4() ? 4 : 16);
    }
    [[nodiscard]] bool is_loopback() const;
    [[nodiscard]] bool is_link_local() const;
    [[nodiscard]] std::string text() const;

    auto operator<=>(const Ip &) const = default;
};

/// An address, with the length of its subnet's prefix.
struct Cidr {
    Ip ip;
    uint8_t prefix = 0; // At most 32 for IPv4.

    /// Reads "10.1.0.0/16" or "fd00::/8". An address alone stands for itself.
    static std::optional<Cidr> parse(const std::string &text);

    [[nodiscard]] bool contains(const Ip &other) const;
    bool operator==(const Cidr &) const = default;
};

struct Endpoint {
    Ip ip;
    uint16_t port = 0;

    [[nodiscard]] std::string text() const;
    bool operator==(const Endpoint &) const = default;
};

/// A whole decimal number of at most `limit`.
std::optional<unsigned> parse_number(std::string_view text, unsigned limit);

} // namespace weft::tcp
