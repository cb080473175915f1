// The connection to one process: a ring each way, and a socket for all that is rare.
//
// After the handshake the socket carries wake-ups and the sender's pool, and its end means the peer's.
#pragma once

#include <weft/kit/handshake.h>

#include <array>
#include <deque>
#include <string>

#include "pool.hpp"
#include "ring.hpp"

namespace weft::sm {

/// The first ring is the dialler's to write.
using Pair = std::array<Ring, 2>;

struct Link {
    enum class State : uint8_t {
        redialling, ///< Has no socket yet.
        greeting,   ///< Has sent its hello.
        answered,   ///< Has sent its answer and the rings, and awaits the welcome.
        up,
        draining, ///< The peer is gone, but its ring may hold more.
        ended
    };

    RingReader reader;
    weft_peer *peer = nullptr;
    State state = State::redialling;
    RingWriter writer;
    Ring *in = nullptr;
    Ring *out = nullptr;

    /// A send was refused while the reader stood at `blocked_at`.
    bool blocked = false;
    uint64_t blocked_at = 0;

    // Each end numbers the chunks of its own pool first, and then those of the peer's.
    Pool peer_pool;
    bool pool_sent = false;
    uint64_t ticket = 0;        ///< The same at both ends, and unlike that of their other links.
    uint64_t warm = 0;          ///< A bit for each chunk that this end has read and not written since.
    std::deque<uint64_t> loans; ///< For each chunk that is not read yet, its place in the ring.
    bool peer_closed = false;

    weft_name name{};
    kit::Fd socket;
    kit::Mapping rings;
    pid_t pid = 0; ///< As this PID namespace sees the peer; 0 if it cannot be read from.
    weft_greeting greeting{};
    int dials = 0;
    std::string reason; ///< Why it ends.

    void forget_read_loans() {
        const uint64_t consumed = writer.consumed();
        while (!loans.empty() && loans.front() <= consumed) { loans.pop_front(); }
    }
};

/// A connection whose dialler is not proven yet, or that waits for an older link to go.
struct Caller {
    kit::Fd socket;
    weft_greeting challenge{};
    bool challenged = false;
    kit::Mapping rings{}; ///< Set once it is proven.
};

} // namespace weft::sm
