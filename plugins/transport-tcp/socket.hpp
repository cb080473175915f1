// TCP sockets as this transport sets them up. All are nonblocking. Failures throw std::system_error.
#pragma once

#include <weft/kit/fd.hpp>

#include "settings.hpp"

namespace weft::tcp {

/// Listens on a free port of `settings.ports`. Processes that pass different `spread`s try different
/// ports first.
kit::Fd listen_on(const Ip &ip, const Settings &settings, uint64_t spread);

/// Starts to connect.
kit::Fd connect_to(const Endpoint &endpoint, const Settings &settings);

/// Sets a connection up for small messages, and has the kernel probe it when it is idle.
void tune(int socket, const Settings &settings);

bool can_bind(const Ip &ip);
Endpoint local_endpoint(int socket);
Endpoint remote_endpoint(int socket);

/// Bytes written that the peer's kernel has not acknowledged. A FIN counts as one.
size_t unacknowledged(int socket);

bool is_connected(int socket);

/// Has `close` drop what is unsent, and reset the connection.
void make_abortive(int socket);

/// How the kernel fares with what a connection sends.
struct Sending {
    bool retrying;   // Its oldest data has timed out.
    bool unanswered; // Nor has any reply come to that, or to its probes.
    std::chrono::milliseconds since_answer;
    uint32_t segments; // With data, in all.
    uint32_t resent;
};
Sending sending(int socket);

/// Notices a host that stops answering while data waits for it, which keepalive does not cover.
/// TCP_USER_TIMEOUT would, but it also ends a connection to a live peer that is slow to read.
class SilenceCheck {
public:
    static constexpr std::chrono::seconds period{1};

    /// To be called once a period.
    bool silent(int socket, std::chrono::seconds timeout);

private:
    bool suspected_ = false;
};

/// The text for an errno, with the remedy if that is a higher limit on open files.
std::string error_text(int error);

} // namespace weft::tcp
