// How a message travels.
//
// A short one goes eagerly, against credit: in one frame, or in several. A long or synchronous one, or
// one without credit, is only offered. Once matched, it is fetched with `get`, or accepted and then
// sent with `put` or in frames.
#pragma once

#include <span>
#include <string>

#include "messages/matcher.hpp"
#include "peers/peer.hpp"

namespace weft {

// ---- Sending (send.cpp) ----

/// The longest message that goes in one frame.
uint64_t largest_whole(const Device &device);

/// The fast path. WEFT_BUSY means that the message needs `start_send`; WEFT_HELD, that it needs `hold`.
[[gnu::always_inline]] inline weft_result
send_directly(Peer &peer, const Envelope &envelope, const void *data, uint64_t size, uint32_t flags) {
    if (size >= peer.direct_below || Credit::cost(size) > peer.credit) [[unlikely]] {
        return WEFT_BUSY;
    }
    Link &link = *peer.out;
    const auto header =
        wire::Header::make(wire::Kind::whole, envelope.context, static_cast<uint32_t>(envelope.tag),
                           static_cast<uint32_t>(envelope.source));
    const weft_result result = link.send(header, data, size, flags);
    if (result != WEFT_OK && result != WEFT_HELD) [[unlikely]] { return WEFT_BUSY; }
    peer.credit -= Credit::cost(size);
    link.messages += 1;
    link.bytes += size;
    return result;
}

/// Completes `request` when its last frame has left.
void hold(Request &request);

/// `flags` are for the last frame, if that can go at once.
void start_send(Request &send, uint32_t flags = 0);

/// Sends a frame that needs no credit, connecting first if need be.
void announce(Peer &peer, wire::Kind kind, uint64_t value, uint32_t tag, std::string payload);

/// Puts a request at the end of its peer's backlog.
void enqueue(Request &request, Stage stage);
bool push_backlog(Peer &peer, uint32_t flags = 0);

void on_accept(Peer &peer, uint32_t token, const wire::Terms &terms);
void on_grant(Peer &peer, uint64_t bytes, bool answer);
void on_flushed(Link *link);

// ---- Receiving (receive.cpp) ----

/// Gives a receive the message that it has matched, which must be out of the matcher.
void deliver(Request &receive, Message &message);

/// For a receive whose peer is not connected and well. False if that has failed it.
bool can_expect(Request &receive);

inline void start_receive(Request &receive) {
    if (Message *message = matcher.find_message(receive.envelope)) {
        matcher.withdraw(*message);
        return deliver(receive, *message);
    }
    const Peer *peer = receive.peer;
    if (peer != nullptr && peer->out == nullptr && !can_expect(receive)) [[unlikely]] { return; }
    matcher.post(receive);
}

/// Asks the sender for the part of an offered message that has not moved yet.
void accept_rest(Request &receive);

void on_frame(Link *link, const void *frame, size_t size) noexcept;
void on_landed(Link *link, uint32_t token, uint64_t length) noexcept;

// ---- Bulk data (bulk.cpp) ----

/// The routes over which bulk data to a connected peer is striped.
std::vector<Route> rails_to(Peer &peer);

/// Lets the peer `get` from a send or `put` into a receive. Empty if frames serve better.
std::vector<wire::Exposure> expose(Request &request);

/// Begins to `get` for a receive or `put` for a send. False if frames must do.
bool start_transfer(Request &request, const std::vector<wire::Exposure> &exposures);
bool push_transfers(Peer &peer);

void on_transferred(Link *link, void *context, weft_result result) noexcept;
void *find_window(Link *link, uint32_t token, uint64_t offset, uint64_t length,
                  uint32_t access) noexcept;

// ---- Requests that the peer refers to, and ends before their time (tokens.cpp, withdraw.cpp) ----

void issue_token(Request &request);
void revoke_token(Request &request);

/// Null unless the token is that peer's, for a request at that stage.
Request *find_token(const Peer &peer, uint32_t token, Stage stage);
std::vector<Request *> requests_with_tokens();

void cancel(Request &request);
void on_cancel(Peer &peer, uint32_t token);
void on_cancelled(Peer &peer, uint32_t token);

/// Fails every operation with a peer that is lost.
void fail_operations(Peer &peer);

/// Fails the operations in a context that have not matched: all, or the receives from any source.
void fail_unmatched(uint64_t context, const Error &error);
void fail_wildcards(uint64_t context, const Error &error);

/// Fails those of a waiter's requests that a finalized peer will never match. True if there were any.
bool fail_hopeless(std::span<Request *const> awaited = {}, bool needs_all = true);

/// Whether a process of another job may yet take an offered message.
bool owes_other_jobs();

/// Frees what was never received or waited for.
void forget_messages();

} // namespace weft
