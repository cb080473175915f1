// Sockets that never block, and addresses as text: HOST:PORT, or [HOST]:PORT for IPv6.
#pragma once

#include <string>
#include <vector>
#include <weft/kit/fd.hpp>

namespace weft::hier {

struct Endpoint {
    std::string host;
    std::string port; ///< Empty if none was given.
};
Endpoint split_address(const std::string &address);

/// A name in this network namespace, which is what makes a host. It needs no file, and dies with its
/// owner. Each returns no socket if the name is taken, or has no listener.
kit::Fd listen_locally(const std::string &name);
kit::Fd dial_locally(const std::string &name);

/// On every interface, for IPv4 and IPv6. Port 0 is any free one.
kit::Fd listen_widely(uint16_t port);

/// Where other hosts may reach `listener`, separated by spaces.
std::string addresses_of(const kit::Fd &listener);

struct Attempt {
    std::string address;
    kit::Fd socket; ///< Connecting, unless there is a problem.
    std::string problem;
};

/// Starts a connection to each of `addresses` that is not this host's own.
std::vector<Attempt> dial_widely(const std::string &addresses);

/// Sends small frames at once, and notices within about a minute that the other host has gone.
void tune_for_fences(const kit::Fd &socket);

} // namespace weft::hier
