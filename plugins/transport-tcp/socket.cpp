#include "socket.hpp"

#include <fmt/core.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <weft/kit/shortage.hpp>

namespace weft::tcp {
namespace {

constexpr int tcp_rto_max_ms = 44; // TCP_RTO_MAX_MS, which Linux has from 6.15.

union SocketAddress {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
};

SocketAddress to_socket_address(const Endpoint &endpoint) {
    SocketAddress address{};
    const auto octets = endpoint.ip.octets();
    if (endpoint.ip.v4()) {
        address.v4.sin_family = AF_INET;
        address.v4.sin_port = htons(endpoint.port);
        std::memcpy(&address.v4.sin_addr, octets.data(), sizeof address.v4.sin_addr);
    } else {
        address.v6.sin6_family = AF_INET6;
        address.v6.sin6_port = htons(endpoint.port);
        std::memcpy(&address.v6.sin6_addr, octets.data(), sizeof address.v6.sin6_addr);
    }
    return address;
}

Endpoint endpoint_by(decltype(getsockname) *query, int socket) {
    SocketAddress address{};
    socklen_t size = sizeof address;
    query(socket, &address.any, &size);
    return {Ip::from(address.any),
            ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port)};
}

void set_option(int socket, int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
}

kit::Fd open_socket(const Ip &ip, int buffer) {
    const int type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
    kit::Fd fd(kit::check(socket(ip.v4() ? AF_INET : AF_INET6, type, 0), "cannot open a socket"));
    // The window's scale is fixed when the connection is made, so this cannot wait for `tune`.
    if (buffer != 0) {
        set_option(fd.get(), SOL_SOCKET, SO_SNDBUF, buffer);
        set_option(fd.get(), SOL_SOCKET, SO_RCVBUF, buffer);
    }
    return fd;
}

bool bind_to(int socket, const Endpoint &endpoint) {
    const SocketAddress address = to_socket_address(endpoint);
    return bind(socket, &address.any, sizeof address) == 0;
}

} // namespace

kit::Fd listen_on(const Ip &ip, const Settings &settings, uint64_t spread) {
    const auto [first, last] = settings.ports;
    const unsigned count = last - first + 1;
    for (unsigned tried = 0; tried < count; ++tried) {
        const Endpoint endpoint{ip, static_cast<uint16_t>(first + (spread + tried) % count)};
        kit::Fd fd = open_socket(ip, settings.socket_buffer);
        // The connections of an earlier job may linger on a fixed port.
        if (first != 0) { set_option(fd.get(), SOL_SOCKET, SO_REUSEADDR, 1); }
        if (!ip.v4()) { set_option(fd.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0); }

        // The longest queue that the kernel allows: it holds every dial while this process computes.
        if (bind_to(fd.get(), endpoint) && listen(fd.get(), INT32_MAX) == 0) { return fd; }
        if (const int error = errno; error != EADDRINUSE || first == 0) {
            throw std::system_error(error, std::generic_category(),
                                    "cannot listen on " + endpoint.text());
        }
    }
    throw std::runtime_error(fmt::format("every port from {} to {} is in use; WEFT_TRANSPORT_TCP_PORTS "
                                         "needs one for each rank and rail of a host",
                                         first, last));
}

kit::Fd connect_to(const Endpoint &endpoint, const Settings &settings) {
    kit::Fd fd = open_socket(endpoint.ip, settings.socket_buffer);
    const SocketAddress address = to_socket_address(endpoint);
    if (connect(fd.get(), &address.any, sizeof address) != 0 && errno != EINPROGRESS) {
        throw std::system_error(errno, std::generic_category());
    }
    return fd;
}

void tune(int socket, const Settings &settings) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    if (local_endpoint(socket).ip.is_loopback()) { return; }

    const int timeout = settings.silence_timeout.count();
    const int interval = std::max(1, timeout / 10);
    const int probes = timeout / 2 / interval;
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, timeout - probes * interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);

    // Probes of a closed window otherwise grow two minutes apart, and silence shows that much later.
    set_option(socket, IPPROTO_TCP, tcp_rto_max_ms, std::clamp(timeout * 250, 1000, 120'000));
}

bool can_bind(const Ip &ip) { return bind_to(open_socket(ip, 0).get(), {ip, 0}); }

Endpoint local_endpoint(int socket) { return endpoint_by(getsockname, socket); }
Endpoint remote_endpoint(int socket) { return endpoint_by(getpeername, socket); }

size_t unacknowledged(int socket) {
    int bytes = 0;
    ioctl(socket, SIOCOUTQ, &bytes);
    return bytes;
}

bool is_connected(int socket) {
    SocketAddress address{};
    socklen_t size = sizeof address;
    return getpeername(socket, &address.any, &size) == 0;
}

void make_abortive(int socket) {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

Sending sending(int socket) {
    tcp_info info{};
    socklen_t size = sizeof info;
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
    const bool resent = info.tcpi_retransmits > 0 && info.tcpi_last_data_sent < info.tcpi_last_ack_recv;
    return {info.tcpi_retransmits > 0, resent || info.tcpi_probes > 1,
            std::chrono::milliseconds(info.tcpi_last_ack_recv), info.tcpi_data_segs_out,
            info.tcpi_total_retrans};
}

bool SilenceCheck::silent(int socket, std::chrono::seconds timeout) {
    const Sending state = sending(socket);
    const bool unanswered = state.unanswered && state.since_answer + period >= timeout;
    // Twice in a row, since the answer to the latest try may be on its way.
    return std::exchange(suspected_, unanswered) && unanswered;
}

std::string error_text(int error) {
    if (error == EMFILE) { return kit::no_files_left(); }
    if (error == ENOMEM) { return kit::no_memory_left; }
    std::string text = std::generic_category().message(error);
    text[0] = static_cast<char>(std::tolower(text[0]));
    return text;
}

} // namespace weft::tcp
