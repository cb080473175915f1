// The kit's handshake on a socket, with three additions.
//
//   dialler                     listener
//   HELLO, signed        -->               Tells peers from strangers, who get no place to wait in.
//                        <--    CHALLENGE, MISDIALLED, or NO_FILES
//   ANSWER               -->
//                        <--    WELCOME    Or it hangs up, having a link or a winning dial of its own.
#pragma once

#include <sys/socket.h>
#include <weft/kit/handshake.h>

#include <cerrno>
#include <cstddef>

namespace weft::tcp {

constexpr uint16_t step_welcome = 0x100;
constexpr uint16_t step_no_files = 0x101;

/// The send buffer of a new connection has room, so this fails only if it is not or no longer up.
inline bool send_greeting(int socket, const weft_greeting &greeting) {
    return send(socket, &greeting, sizeof greeting, MSG_NOSIGNAL) == sizeof greeting;
}

/// Sends a greeting that is no more than its step.
inline bool send_step(int socket, uint16_t step) {
    weft_greeting greeting{};
    greeting.magic = WEFT_GREETING_MAGIC;
    greeting.version = WEFT_GREETING_VERSION;
    greeting.step = step;
    return send_greeting(socket, greeting);
}

/// Collects one greeting at a time, and never reads past it.
class GreetingReader {
public:
    enum Result { waiting, whole, junk, hung_up };

    weft_greeting greeting{};

    /// After `hung_up`, errno has the cause.
    Result read(int socket) {
        const ssize_t size =
            recv(socket, reinterpret_cast<std::byte *>(&greeting) + have_, sizeof greeting - have_, 0);
        if (size == 0) { errno = ECONNRESET; }
        if (size <= 0) { return errno == EAGAIN ? waiting : hung_up; }

        have_ += size;
        if (have_ >= sizeof greeting.magic && greeting.magic != WEFT_GREETING_MAGIC) { return junk; }
        if (have_ < sizeof greeting) { return waiting; }
        have_ = 0;
        return whole;
    }

private:
    size_t have_ = 0;
};

} // namespace weft::tcp
