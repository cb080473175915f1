// The connection to one process: a ring each way, and a socket for all that is rare.
//
// After the handshake the socket carries wake-ups and the sender's pool, and its end means the peer's.
#pragma once

#include <sys/socket.h>
#include <weft/kit/handshake.h>

#include <chrono>
#include <vector>
#include <weft/kit/poller.hpp>
#include <weft/kit/shortage.hpp>

#include "pool.hpp"
#include "race.hpp"
#include "ring.hpp"

namespace weft::sm {

/// Two rings share a file. The first is the dialler's to write.
constexpr size_t pair_size(size_t capacity) { return 2 * Ring::size_for(capacity); }

struct Link;
using Poller = kit::Poller<Link>;
using Socket = kit::Watched<Link>;

/// Closing alone would tell the peer nothing for as long as a forked child has a copy.
inline void hang_up(Socket &socket) {
    if (socket) { shutdown(socket.get(), SHUT_RDWR); }
    socket.reset();
}

struct Link {
    enum class State : uint8_t {
        redialling, ///< Has no socket, and dials at the next retry.
        greeting,   ///< Has sent its hello.
        challenged, ///< Has its answer ready, and sends it once the kernel takes another file.
        answered,   ///< Has sent its answer and the rings, and awaits the welcome.
        up,
        draining, ///< The peer is gone, but its ring may hold more.
        ended
    };

    Link(Poller &poller, weft_name peer_name) : name(peer_name), socket(poller, this) {}

    RingReader reader;
    weft_peer *peer = nullptr;
    State state = State::redialling;
    size_t direct_below = 0; ///< A shorter message goes straight into the ring.
    RingWriter writer;
    Ring *in = nullptr;
    Ring *out = nullptr;

    /// A send was refused while the reader stood at `blocked_at`.
    bool blocked = false;
    uint64_t blocked_at = 0;

    uint32_t sequence_at_sweep = 0;

    // A message that is too long for the ring, and found no chunk, crosses in parts.
    std::vector<std::byte> leaving, arriving;
    size_t left = 0;

    // Each end numbers the chunks of its own pool first, and then those of the peer's.
    Pool peer_pool;
    bool pool_sent = false;
    uint64_t ticket = 0; ///< The same at both ends, and unlike that of their other links.
    uint64_t warm = 0;   ///< A bit for each chunk that this end has read and not written since.
    Loans loans;
    bool peer_closed = false;

    /// A `get` that has yet to complete.
    struct Fetch {
        SharedCopy::Piece whole;
        void *context;
    };
    std::optional<Fetch> fetch;
    bool helps = true; ///< The kernel has let it write to the peer so far.

    Timing timing;
    std::array<Race, 5> races; ///< Below 1 MiB, 2 MiB and so on.

    weft_name name;
    Socket socket;
    kit::Mapping rings;
    pid_t pid = 0; ///< As this PID namespace sees the peer; 0 if it cannot be read from.
    weft_greeting greeting{};
    int dials = 0;
    kit::Reason reason; ///< Why it ends.

    void forget_read_loans() { loans.forget_up_to(writer.consumed()); }

    Race &race() {
        return races[std::min<size_t>(std::bit_width(timing.length >> 20), races.size() - 1)];
    }

    void stop_timing(Way way) {
        if (timing.length > 0) { race().record(way, timing.cost(way)); }
        timing = {};
    }
};

/// A connection whose dialler is not proven yet, or that waits for an older link to go.
struct Caller {
    explicit Caller(Poller &poller) : socket(poller) {}

    Socket socket;
    weft_greeting challenge{};
    bool challenged = false;
    kit::Mapping rings; ///< Set once it is proven.
};

} // namespace weft::sm
