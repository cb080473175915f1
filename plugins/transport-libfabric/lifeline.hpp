// Lets a process see that another on its host has died, which most providers never report.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <charconv>
#include <cstdint>
#include <weft/kit/fd.hpp>

namespace weft::libfabric {

/// An abstract socket that carries nothing. Its name lasts exactly as long as its owner.
class Lifeline {
public:
    explicit Lifeline(uint64_t id)
        : socket_(kit::check(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket")) {
        const sockaddr_un address = name(id);
        kit::check(bind(socket_.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address),
                   "bind");
    }

    /// Whether a process on this host holds that lifeline.
    [[nodiscard]] static bool is_held(uint64_t id) {
        const kit::Fd probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        const sockaddr_un address = name(id);
        return connect(probe.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address) ==
                   0 ||
               errno != ECONNREFUSED;
    }

private:
    static sockaddr_un name(uint64_t id) {
        sockaddr_un address{AF_UNIX, "\0weft-libfabric-"};
        std::to_chars(&address.sun_path[16], &address.sun_path[32], id, 16);
        return address;
    }

    kit::Fd socket_;
};

} // namespace weft::libfabric
