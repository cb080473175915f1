#include "ip.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace weft::tcp {
namespace {

constexpr std::array<uint8_t, 12> v4_prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

} // namespace

Ip Ip::from(std::span<const uint8_t> octets) {
    Ip ip;
    std::copy(v4_prefix.begin(), v4_prefix.end(), ip.bytes.begin());
    std::copy_backward(octets.begin(), octets.end(), ip.bytes.end());
    return ip;
}

Ip Ip::from(const sockaddr &address) {
    if (address.sa_family == AF_INET6) {
        return from(reinterpret_cast<const sockaddr_in6 &>(address).sin6_addr.s6_addr);
    }
    const in_addr &octets = reinterpret_cast<const sockaddr_in &>(address).sin_addr;
    return from({reinterpret_cast<const uint8_t *>(&octets), sizeof octets});
}

Ip Ip::any(bool v4) { return v4 ? from(std::array<uint8_t, 4>{}) : Ip{}; }

Ip Ip::loopback(bool v4) {
    return v4 ? from(std::array<uint8_t, 4>{127, 0, 0, 1}) : from(in6addr_loopback.s6_addr);
}

bool Ip::v4() const { return std::equal(v4_prefix.begin(), v4_prefix.end(), bytes.begin()); }

bool Ip::is_loopback() const { return v4() ? octets()[0] == 127 : *this == loopback(false); }

bool Ip::is_link_local() const {
    const auto start = octets();
    return v4() ? start[0] == 169 && start[1] == 254 : start[0] == 0xfe && (start[1] & 0xc0) == 0x80;
}

std::string Ip::text() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return inet_ntop(v4() ? AF_INET : AF_INET6, octets().data(), text.data(), text.size());
}

std::optional<Cidr> Cidr::parse(const std::string &text) {
    const size_t slash = text.find('/');
    const bool v4 = text.find(':') == std::string::npos;
    std::array<uint8_t, 16> octets{};
    if (inet_pton(v4 ? AF_INET : AF_INET6, text.substr(0, slash).c_str(), octets.data()) != 1) {
        return std::nullopt;
    }
    const Ip ip = Ip::from(std::span(octets).first(v4 ? 4 : 16));
    const unsigned bits = ip.octets().size() * 8;
    const auto prefix = slash == std::string::npos ? bits : parse_number(text.substr(slash + 1), bits);
    if (!prefix) { return std::nullopt; }
    return Cidr{ip, static_cast<uint8_t>(*prefix)};
}

bool Cidr::contains(const Ip &other) const {
    if (ip.v4() != other.v4()) { return false; }
    const auto ours = ip.octets();
    const auto theirs = other.octets();
    const size_t whole = prefix / 8;
    const unsigned rest = prefix % 8;
    return std::equal(ours.begin(), ours.begin() + whole, theirs.begin()) &&
           (rest == 0 || (ours[whole] ^ theirs[whole]) >> (8 - rest) == 0);
}

std::string Endpoint::text() const {
    return ip.v4() ? fmt::format("{}:{}", ip.text(), port) : fmt::format("[{}]:{}", ip.text(), port);
}

std::optional<unsigned> parse_number(std::string_view text, unsigned limit) {
    unsigned number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end() || number > limit) { return std::nullopt; }
    return number;
}

} // namespace weft::tcp
