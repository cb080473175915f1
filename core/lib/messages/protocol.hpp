// How a message travels.
//
// A short one goes eagerly, against credit: in one frame, or in several. A long or synchronous one, or
// one without credit, is only offered. Once matched, it is fetched with `get`, or accepted and then
// sent with `put` or in frames.
#pragma once

#include <span>
#include <string>

#include "messages/messenger.hpp"

namespace weft {

// ---- Sending (send.cpp) ----

/// How much of `length` bytes goes in each frame.
uint64_t piece_size(const Device &device, uint64_t length);

/// The longest message that goes in one frame.
uint64_t largest_whole(const Device &device);

/// The fast path. Unless it answers WEFT_OK, the message needs a request and `resume_send`.
[[gnu::always_inline]] inline weft_result send_directly(Channel &peer, const Envelope &envelope,
                                                        const void *data, uint64_t size,
                                                        uint32_t flags) {
    if (size >= peer.direct_below || Credit::cost(size) > peer.credit) [[unlikely]] {
        return WEFT_BUSY;
    }
    Link &link = *peer.out;
    const weft_result result = link.send(envelope.header(wire::Kind::whole), data, size, flags);
    if (result != WEFT_OK && result != WEFT_HELD) [[unlikely]] { return WEFT_BUSY; }
    peer.credit -= Credit::cost(size);
    peer.frames_sent += 1;
    link.messages += 1;
    link.bytes += size;
    return result;
}

/// `flags` are for the last frame, if that can go at once.
void start_send(Request &send, uint32_t flags = 0);

/// Goes on with a send for which the fast path answered `result`.
void resume_send(Request &send, weft_result result, uint32_t flags = 0);

/// Sends a frame that needs no credit, connecting first if need be.
void announce(Channel &peer, const wire::Header &header, std::string payload);

/// Puts a request at the end of its peer's backlog.
void enqueue(Request &request, Stage stage);
bool push_backlog(Channel &peer, uint32_t flags = 0);

void on_accept(Channel &peer, uint32_t token, const wire::Terms &terms);
void on_grant(Channel &peer, uint64_t bytes, bool answer);

// ---- Receiving (receive.cpp) ----

/// Gives a receive the message that it has matched, which must be out of the matcher.
void deliver(Messenger &messenger, Request &receive, Message &message);

/// For a receive whose peer is not connected and well. False if that has failed it.
bool can_expect(Request &receive);

inline void start_receive(Messenger &messenger, Request &receive) {
    if (Message *message = messenger.matcher.find_message(receive.envelope)) {
        messenger.matcher.withdraw(*message);
        return deliver(messenger, receive, *message);
    }
    const Channel *peer = receive.peer;
    if (peer != nullptr && peer->out == nullptr && !can_expect(receive)) [[unlikely]] { return; }
    messenger.matcher.post(receive);
}

/// Asks the sender for the part of an offered message that has not moved yet.
void accept_rest(Request &receive, bool in_frames = false);

void on_frame(Link *link, const void *frame, size_t size) noexcept;
void on_replayed_frame(Link &link, std::string_view frame);
void on_landed(Link *link, uint32_t token, uint64_t length) noexcept;

// ---- Bulk data (bulk.cpp) ----

/// Lets the peer `get` from a send or `put` into a receive. Empty if frames serve better.
std::vector<wire::Exposure> expose(Request &request);

/// Begins to `get` for a receive or `put` for a send. False if frames must do.
bool start_transfer(Request &request, const std::vector<wire::Exposure> &exposures);
bool push_transfers(Channel &peer);

// In a session, a put that has completed may still be lost with its link. So the sender keeps the
// buffer until the receiver says `finish`, and after a fault has it accept the message again.
void spoil_puts(Channel &peer, const Link &link);
void on_puts_confirmed(Request &send);

void on_transferred(Link *link, void *context, weft_result result) noexcept;
void *find_window(Link *link, uint32_t token, uint64_t offset, uint64_t length,
                  uint32_t access) noexcept;

// ---- Ends before their time (withdraw.cpp) ----

/// The receives that are posted, and the sends that are offered.
std::vector<Request *> unmatched_requests(Messenger &messenger);

/// Takes back a request that the peer knows nothing of, or will not act on.
void take_back(Messenger &messenger, Request &request);

void cancel(Messenger &messenger, Request &request);
void on_cancel(Channel &peer, uint32_t token);
void on_cancelled(Channel &peer, uint32_t token);

/// Fails every operation with a peer that is lost.
void fail_operations(Channel &peer);

/// Fails the operations in a context that have not matched: all, or the receives from any source.
void fail_unmatched(Messenger &messenger, uint64_t context, const Error &error);
void fail_wildcards(Messenger &messenger, uint64_t context, const Error &error);

/// Whether its peer has finalized without matching it.
bool is_hopeless(const Request &request);

/// Fails those of a waiter's requests, and of all collectives, that are hopeless. True if there were
/// any.
bool fail_hopeless(Messenger &messenger, const Activity &activity, bool collectives_running);

/// Whether a peer may need a replay, or one of another job may yet take an offered message.
bool owes_peers(Messenger &messenger);

} // namespace weft
