#include "socket.hpp"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <weft/kit/local_socket.hpp>

namespace weft::hier {
namespace {

constexpr int stream = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr size_t max_addresses = 32;

void set_option(const kit::Fd &socket, int level, int name, int value) {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

/// Applies bind or connect to a new socket and an abstract name.
kit::Fd local_socket(const std::string &name, int (*attach)(int, const sockaddr *, socklen_t)) {
    kit::Fd socket(kit::check(::socket(AF_UNIX, stream, 0), "socket"));
    const kit::LocalAddress address(name);
    const bool attached = attach(socket.get(), address.get(), address.size()) == 0;
    return attached ? std::move(socket) : kit::Fd();
}

Endpoint spell(const sockaddr *address) {
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    ::getnameinfo(address, address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                  host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    return {host.data(), port.data()};
}

std::string join_address(const std::string &host, const std::string &port) {
    return (host.find(':') == host.npos ? host : "[" + host + "]") + ":" + port;
}

/// This host's addresses that mean something on another.
std::vector<std::string> own_hosts() {
    ifaddrs *first = nullptr;
    kit::check(::getifaddrs(&first), "cannot list the network interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> list(first, ::freeifaddrs);
    std::vector<std::string> hosts;
    for (const ifaddrs *entry = first; entry != nullptr; entry = entry->ifa_next) {
        const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if ((family == AF_INET || family == AF_INET6) &&
            (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) {
            std::string host = spell(entry->ifa_addr).host;
            if (!host.starts_with("fe80:")) { hosts.push_back(std::move(host)); }
        }
    }
    return hosts;
}

Attempt start_connection(const addrinfo &target, const std::vector<std::string> &own) {
    const auto [host, port] = spell(target.ai_addr);
    Attempt attempt{join_address(host, port), {}, {}};
    // A listener on this host is reached by name. The address is a bridge's that every host has.
    if (host.starts_with("127.") || host == "::1" || std::count(own.begin(), own.end(), host) > 0) {
        attempt.problem = "this host's own address";
        return attempt;
    }
    attempt.socket.reset(::socket(target.ai_family, stream, 0));
    if (!attempt.socket || (::connect(attempt.socket.get(), target.ai_addr, target.ai_addrlen) < 0 &&
                            errno != EINPROGRESS)) {
        attempt.problem = std::strerror(errno);
        attempt.socket.reset();
    }
    return attempt;
}

} // namespace

Endpoint split_address(const std::string &address) {
    const size_t colon = address.rfind(':');
    const bool has_port = colon != address.npos && !address.ends_with(']');
    Endpoint endpoint{has_port ? address.substr(0, colon) : address,
                      has_port ? address.substr(colon + 1) : ""};
    if (endpoint.host.starts_with('[') && endpoint.host.ends_with(']')) {
        endpoint.host = endpoint.host.substr(1, endpoint.host.size() - 2);
    }
    return endpoint;
}

kit::Fd listen_locally(const std::string &name) {
    kit::Fd socket = local_socket(name, ::bind);
    if (socket) { kit::check(::listen(socket.get(), SOMAXCONN), "listen"); }
    return socket;
}

kit::Fd dial_locally(const std::string &name) { return local_socket(name, ::connect); }

kit::Fd listen_widely(uint16_t port) {
    sockaddr_in6 any6{AF_INET6, htons(port), 0, IN6ADDR_ANY_INIT, 0};
    sockaddr_in any4{AF_INET, htons(port), {INADDR_ANY}, {}};
    kit::Fd socket(::socket(AF_INET6, stream, 0));
    const bool both = bool(socket);
    if (!both) { socket.reset(kit::check(::socket(AF_INET, stream, 0), "socket")); }
    set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    const auto *address =
        both ? reinterpret_cast<sockaddr *>(&any6) : reinterpret_cast<sockaddr *>(&any4);
    const std::string what = fmt::format("cannot listen on port {}", port);
    kit::check(::bind(socket.get(), address, both ? sizeof any6 : sizeof any4), what.c_str());
    kit::check(::listen(socket.get(), SOMAXCONN), what.c_str());
    return socket;
}

std::string addresses_of(const kit::Fd &listener) {
    sockaddr_storage bound{};
    socklen_t size = sizeof bound;
    kit::check(::getsockname(listener.get(), reinterpret_cast<sockaddr *>(&bound), &size),
               "getsockname");
    const std::string port = spell(reinterpret_cast<sockaddr *>(&bound)).port;

    std::vector<std::string> hosts = own_hosts();
    if (hosts.empty()) { throw std::runtime_error("this host has no address but loopback"); }
    hosts.resize(std::min(hosts.size(), max_addresses));
    std::string addresses;
    for (const std::string &host : hosts) { addresses += join_address(host, port) + " "; }
    return addresses;
}

std::vector<Attempt> dial_widely(const std::string &addresses) {
    const std::vector<std::string> own = own_hosts();
    std::vector<Attempt> attempts;
    for (size_t first = 0, end = 0; first < addresses.size(); first = end + 1) {
        end = std::min(addresses.find(' ', first), addresses.size());
        const std::string address = addresses.substr(first, end - first);
        const auto [host, port] = split_address(address);
        addrinfo hints{};
        hints.ai_socktype = SOCK_STREAM;
        addrinfo *found = nullptr;
        if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found)) {
            attempts.push_back({address, {}, ::gai_strerror(error)});
            continue;
        }
        const std::unique_ptr<addrinfo, void (*)(addrinfo *)> list(found, ::freeaddrinfo);
        for (; found != nullptr; found = found->ai_next) {
            attempts.push_back(start_connection(*found, own));
        }
    }
    return attempts;
}

void tune_for_fences(const kit::Fd &socket) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

} // namespace weft::hier
