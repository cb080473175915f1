// Where two processes meet: each listens on an abstract socket named after it, so its address is empty.
//
// The dialler sends the rings with its answer, and the listener's welcome brings the link up. When two
// dial each other and both have answered, the dial of the lower name wins.
#pragma once

#include <weft/plugin/transport.h>

#include <cinttypes>
#include <cstdio>
#include <weft/kit/local_socket.hpp>

namespace weft::sm {

inline kit::LocalAddress address_of(weft_name name) {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), "weft-sm-%" PRIx64 "-%" PRIu64, name.job, name.rank);
    return kit::LocalAddress(text.data());
}

inline kit::Fd make_socket() {
    return kit::Fd(kit::check(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                              "cannot make a Unix socket"));
}

inline bool would_block(ssize_t size) { return size < 0 && (errno == EAGAIN || errno == EINTR); }

} // namespace weft::sm
