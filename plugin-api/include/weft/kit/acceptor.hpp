// Takes connections from a socket that anyone can dial, in a process that may run out of descriptors.
#pragma once

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <weft/kit/fd.hpp>
#include <weft/kit/shortage.hpp>

namespace weft::kit {

/// A descriptor that is held so that one can be had for a moment when all others are in use.
class SpareFd {
public:
    SpareFd() : held_(check(placeholder(), "cannot reserve a file descriptor")) {}

    /// Runs `use`, which may open one descriptor and closes it again.
    template <class Use> auto lend(Use use) {
        struct Loan {
            Fd &held;
            ~Loan() { held.reset(placeholder()); }
        } const loan{held_};
        held_.reset();
        return use();
    }

private:
    static int placeholder() { return eventfd(0, EFD_CLOEXEC); }

    Fd held_;
};

inline Fd accept_one(int listener) {
    return Fd(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

/// Accepts at most `most` connections, which bounds what a flood of dials takes from one turn, and
/// gives each to `take`, nonblocking. If a dialler waits and there is no descriptor for it, `make_room`
/// has to close a stranger's connection, turn the dialler away, or throw. Left in the queue, it would
/// wait for ever, as for a peer that is computing.
template <class Take, class MakeRoom>
void accept_some(int listener, size_t most, Take take, MakeRoom make_room) {
    bool took_any = false;
    for (size_t turn = 0; turn < most; ++turn) {
        if (Fd socket = accept_one(listener)) {
            take(std::move(socket));
            took_any = true;
            continue;
        }
        // Those just taken get a turn to prove themselves before they can be evicted.
        if (!out_of_files(errno) || took_any) { return; }

        // The kernel finds the descriptors gone before it looks whether anyone waits.
        pollfd queue{.fd = listener, .events = POLLIN, .revents = 0};
        if (::poll(&queue, 1, 0) <= 0) { return; }
        make_room();
    }
}

} // namespace weft::kit
