// The connection protocol, with no I/O. udcm carries it in datagrams, rdmacm as private data.
//
//   dialler                                   listener
//   makes a queue pair    -- request -->      makes a queue pair and connects it
//   connects its own      <-- reply --
//                         == ready ==>        (the first message on the connection)
//
// Each message acknowledges the one before it, which is repeated until then.
#pragma once

#include <weft/plugin/transport.h>

#include <array>
#include <chrono>
#include <optional>

namespace weft::openib {

using Clock = std::chrono::steady_clock;
using Proof = std::array<uint8_t, 16>;

enum class Kind : uint8_t {
    request = 1,
    reply,
    // The rest reject a message, whose nonce they echo.
    stranger, ///< The request is for another process, or its proof is wrong.
    no_room,  ///< The listener cannot make a queue pair.
    not_now,  ///< Dials crossed, or the listener still has the previous link.
    no_dial,  ///< The reply is to a dial that is over.
};

struct Message {
    static constexpr uint8_t current_version = 1;

    uint8_t version = current_version;
    Kind kind = Kind::request;
    uint8_t mtu = 0;   ///< An ibv_mtu.
    uint8_t reads = 0; ///< How many RDMA reads the sender serves at once.
    uint32_t queue_pair = 0;
    weft_name sender{};
    uint64_t dial = 0;  ///< Grows with each of the dialler's attempts.
    uint64_t nonce = 0; ///< Random. Its low bits are the sender's first packet sequence number.
    Proof proof{};
};
static_assert(sizeof(Message) == 56, "all that rdma_connect carries");

/// Ignores bytes after the message, since rdmacm pads.
std::optional<Message> parse_message(weft_bytes bytes);

/// What a proof is the keyed hash of, under the listener's secret. Through `previous`, the proof of
/// the message that this one answers, it covers the whole exchange.
struct Transcript {
    Transcript(const Message &message, weft_name to, const Proof &previous)
        : body(message), receiver(to) {
        body.proof = previous;
    }
    Message body;
    weft_name receiver;
};

/// Takes the same time wherever the two differ.
bool same_proof(const Proof &a, const Proof &b);

/// One end's state for one peer. Each event returns what to do about it.
class Wireup {
public:
    enum class Phase : uint8_t { idle, dialling, answering, connected };
    enum class Step : uint8_t {
        none,
        dial,      ///< Make a new queue pair, and send a request.
        answer,    ///< Make a new queue pair, connect it, and send a reply.
        repeat,    ///< Send that request or reply again.
        establish, ///< Connect the queue pair to the reply's, and send `ready`.
        defer,     ///< Reject with not_now.
        cancel,    ///< Reject with no_dial.
        forget,    ///< Free the queue pair and this state.
        fail,      ///< The dial is refused for good.
    };
    struct Moment {
        Clock::time_point now;
        uint64_t nonce; ///< Fresh, in case the event starts a message.
    };

    static constexpr Clock::duration first_interval = std::chrono::milliseconds(20);
    static constexpr Clock::duration longest_interval = std::chrono::seconds(1);
    static constexpr Clock::time_point never = Clock::time_point::max();

    /// Of two ends, one `prevails` when their dials cross.
    explicit Wireup(bool prevails) : prevails_(prevails) {}

    Step want(Moment moment); ///< The host asks for the link.
    Step abandon();           ///< It no longer does.
    Step on_request(uint64_t dial, Moment moment);
    Step on_reply(uint64_t dial, uint64_t nonce);
    Step on_rejection(Kind why, uint64_t nonce, Moment moment);
    Step on_timer(Moment moment);
    Step on_loss(Moment moment); ///< The carrier has given up on this attempt.
    void on_ready();

    [[nodiscard]] Phase phase() const { return phase_; }
    [[nodiscard]] uint64_t dial() const { return dial_; }
    [[nodiscard]] uint64_t nonce() const { return nonce_; }
    [[nodiscard]] Clock::time_point due() const { return due_; }

private:
    Step start_dial(Moment moment);
    void enter(Phase phase, Moment moment);
    void back_off(Clock::time_point now);

    bool prevails_;
    bool wanted_ = false;
    Phase phase_ = Phase::idle;
    uint64_t dial_ = 0;      ///< The attempt under way, ours or the peer's.
    uint64_t last_dial_ = 0; ///< Our latest.
    uint64_t nonce_ = 0;
    uint64_t peer_nonce_ = 0;
    Clock::duration interval_ = first_interval;
    Clock::time_point due_ = never;
};

} // namespace weft::openib
