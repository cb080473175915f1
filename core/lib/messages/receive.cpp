// The receiver's side: every frame that arrives, checked before it is believed.
#include <algorithm>

#include "base/codec.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

using wire::Header;
using wire::Kind;

void require(bool valid, const char *problem) {
    if (!valid) { throw Error(WEFT_ERR_PEER, "{}", problem); }
}

std::string describe_sender(const Request &receive) {
    return receive.peer != nullptr ? receive.peer->describe() : "a process that is gone";
}

[[gnu::cold]] void note_wrong_size(Request &receive, uint64_t size) {
    const std::string sender = describe_sender(receive);
    if (receive.in_collective()) {
        receive.set_error({WEFT_ERR_MISMATCH, "{} sent {} bytes in a collective where {} were expected",
                           sender, size, receive.buffer.size});
    } else {
        receive.set_error({WEFT_ERR_TRUNCATED,
                           "a message of {} bytes from {} with tag {} does not fit a buffer of {}",
                           size, sender, receive.status.tag, receive.buffer.size});
    }
}

/// In a collective, a receive of any tag expects that of its parent. A tag of 0 suits all.
[[gnu::noinline]] void check_collective_tag(Request &receive) {
    if (!receive.in_collective() || receive.envelope.tag != WEFT_ANY_TAG) { return; }
    const int32_t expected = receive.parent->envelope.tag;
    if (receive.status.tag == expected || receive.status.tag == 0 || expected == 0) { return; }
    receive.set_error({WEFT_ERR_MISMATCH, "{} gave a collective other sizes than this process did",
                       describe_sender(receive)});
}

bool needs_exact_size(const Request &receive) {
    return receive.in_collective() && receive.buffer.packer == nullptr;
}

[[gnu::always_inline]] inline void match(Request &receive, Channel *peer, const Envelope &envelope,
                                         uint64_t size) {
    receive.peer = peer;
    receive.status.source = envelope.source;
    receive.status.tag = envelope.tag;
    receive.status.size = std::min(size, receive.buffer.size);
    if (size != receive.buffer.size && (size > receive.buffer.size || needs_exact_size(receive)))
        [[unlikely]] {
        note_wrong_size(receive, size);
    }
    if (receive.parent != nullptr) [[unlikely]] { check_collective_tag(receive); }
}

[[gnu::noinline]] void return_credit(Channel &peer) {
    if (const uint64_t bytes = peer.window.settle(); bytes > 0 && peer.out != nullptr) {
        peer.out->tell(Header::make(Kind::grant, bytes));
    }
}

void consume(Channel &peer, uint64_t size) {
    if (peer.window.consume(size)) [[unlikely]] { return_credit(peer); }
}

void assemble(Request &receive, uint64_t size, uint64_t arrived) {
    receive.stage = Stage::assembling;
    receive.passage = {.length = size, .moved = arrived, .token = 0, .remote_token = 0};
    receive.peer->assembling = &receive;
}

void take_offer(Request &receive, const wire::Terms &terms) {
    receive.passage = {
        .length = receive.status.size, .moved = 0, .token = 0, .remote_token = terms.token};
    if (receive.passage.length == 0) { return enqueue(receive, Stage::finishing); }
    if (!start_transfer(receive, terms.exposures)) { accept_rest(receive); }
}

void credit_bytes(Request &receive, uint64_t length, bool was_put) {
    require(length <= receive.passage.length - receive.passage.moved, "it sent more than was accepted");
    receive.passage.moved += length;
    if (receive.passage.moved < receive.passage.length) { return; }
    Channel &peer = *receive.peer;
    if (was_put && peer.session) {
        peer.out->tell(Header::make(Kind::finish, 0, receive.passage.remote_token));
    }
    peer.messenger.tokens.revoke(receive);
    peer.messenger.requests.complete(receive);
}

void on_envelope(Channel &peer, const Header &header, std::string_view body) {
    Matcher &matcher = peer.messenger.matcher;
    const Envelope envelope = Envelope::of(header);
    require(envelope.tag >= 0 && peer.assembling == nullptr && peer.buffering == nullptr,
            "an envelope is out of place");

    if (header.kind() == Kind::offer) {
        wire::Terms terms = wire::decode_terms(body);
        if (Request *receive = matcher.take_receive(envelope)) {
            match(*receive, &peer, envelope, terms.end);
            return take_offer(*receive, terms);
        }
        Message &message = Message::make(envelope, peer, terms.end, 0);
        message.offer = std::make_unique<wire::Terms>(std::move(terms));
        return matcher.keep_offer(message);
    }

    const bool whole = header.kind() == Kind::whole;
    const uint64_t size = whole ? body.size() : Reader(body).raw<uint64_t>();
    require(peer.window.covers(size) && (whole || size > 0), "it sent a message without credit");
    if (Request *receive = whole ? nullptr : matcher.take_receive(envelope)) {
        match(*receive, &peer, envelope, size);
        return assemble(*receive, size, 0);
    }
    Message &message = Message::make(envelope, peer, size, size);
    if (whole) {
        copy_bytes(message.payload(), body.data(), size);
        message.arrived = size;
    } else {
        peer.buffering = &message;
    }
    matcher.keep(message);
}

void on_next(Channel &peer, std::string_view piece) {
    if (Message *message = peer.buffering) {
        require(piece.size() <= message->size - message->arrived, "a piece lies outside its message");
        copy_bytes(message->payload() + message->arrived, piece.data(), piece.size());
        message->arrived += piece.size();
        if (message->arrived == message->size) { peer.buffering = nullptr; }
        return;
    }
    require(peer.assembling != nullptr, "a piece has no message");
    Request &receive = *peer.assembling;
    Passage &passage = receive.passage;
    require(piece.size() <= passage.length - passage.moved, "a piece lies outside its message");
    receive.buffer.write(passage.moved, piece.data(), piece.size());
    passage.moved += piece.size();
    if (passage.moved < passage.length) { return; }
    peer.assembling = nullptr;
    consume(peer, passage.length);
    peer.messenger.requests.complete(receive);
}

void on_data(Channel &peer, const Header &header, std::string_view piece) {
    Request *receive = peer.messenger.tokens.find(peer, header.tag, Stage::accepted);
    require(receive != nullptr, "it sent data that was not accepted");
    receive->buffer.write(header.value, piece.data(), piece.size());
    credit_bytes(*receive, piece.size(), false);
}

/// If the receive is over, its `finish` is on the way.
void on_restart(Channel &peer, const Header &header) {
    Request *receive = peer.messenger.tokens.find(peer, header.tag, Stage::accepted);
    if (receive == nullptr) { return; }
    peer.messenger.tokens.supersede(*receive);
    receive->passage.moved = 0;
    accept_rest(*receive, header.value != 0);
}

void on_finish(Channel &peer, uint32_t token) {
    if (Request *send = peer.messenger.tokens.find(peer, token, Stage::transferring)) {
        return on_puts_confirmed(*send);
    }
    Request *send = peer.messenger.tokens.find(peer, token, Stage::offered);
    require(send != nullptr, "it finished a message that was not offered");
    peer.messenger.tokens.revoke(*send);
    peer.messenger.requests.complete(*send);
}

void dispatch(Link &link, const Header &header, std::string_view body) {
    Channel &peer = Channel::of(link);
    peer.frames_received += 1;
    switch (header.kind()) {
    case Kind::whole:
    case Kind::first:
    case Kind::offer: return on_envelope(peer, header, body);
    case Kind::next: return on_next(peer, body);
    case Kind::accept: return on_accept(peer, header.tag, wire::decode_terms(body));
    case Kind::data: return on_data(peer, header, body);
    case Kind::finish: return on_finish(peer, header.tag);
    case Kind::cancel: return on_cancel(peer, header.tag);
    case Kind::cancelled: return on_cancelled(peer, header.tag);
    case Kind::restart: return on_restart(peer, header);
    case Kind::notice: return peer.network.print_once_for(header.value, body);
    case Kind::ask:
        return peer.out->tell(Header::make(Kind::grant, peer.window.answer(header.value), 1));
    case Kind::grant: return on_grant(peer, header.value, header.tag != 0);
    case Kind::goodbye: return peer.on_goodbye(link);
    default: break;
    }
    const auto &handler = peer.messenger.frame_handlers[static_cast<size_t>(header.kind())];
    require(handler != nullptr, "it sent a frame of an unknown kind");
    handler(peer, header, body);
}

/// An exception may not cross the transport, and a peer that breaks the protocol is of no more use.
template <class Body> void shielded(Link &link, Body body) noexcept {
    try {
        body();
    } catch (const std::bad_alloc &) {
        link.peer.on_out_of_memory();
    } catch (const std::exception &error) { link.peer.on_violation(link, error.what()); }
}

/// False if no receive is posted for it.
[[gnu::always_inline]] inline bool take_whole(Channel &peer, const Header &header, const char *payload,
                                              size_t size) {
    const Envelope envelope = Envelope::of(header);
    Request *receive = peer.messenger.matcher.take_receive(envelope);
    if (receive == nullptr) [[unlikely]] { return false; }
    peer.frames_received += 1;
    receive->buffer.write(0, payload, size);
    match(*receive, &peer, envelope, size);
    consume(peer, size);
    peer.messenger.requests.complete(*receive);
    return true;
}

void take_frame(Link &link, const Header &header, std::string_view body) {
    const bool taken = link.session != nullptr && header.kind() == Kind::whole &&
                       take_whole(Channel::of(link), header, body.data(), body.size());
    if (!taken) { dispatch(link, header, body); }
}

[[gnu::noinline]] void on_other_frame(Link &link, const char *frame, size_t size) noexcept {
    if (link.state != Link::State::up) { return; }
    shielded(link, [&] {
        Reader in({frame, size});
        const auto header = in.raw<Header>();
        if (header.concerns_link()) { return link.peer.on_link_frame(link, header, in.rest()); }
        require(link.was_up, "it did not say hello");
        link.heard = true;
        if (link.session == nullptr || link.session->admit(link, size)) {
            take_frame(link, header, in.rest());
        }
    });
}

} // namespace

void on_frame(Link *link, const void *frame, size_t size) noexcept {
    const auto *bytes = static_cast<const char *>(frame);
    Header header{};
    if (size < sizeof header) [[unlikely]] { return on_other_frame(*link, bytes, size); }
    std::memcpy(&header, bytes, sizeof header);

    const bool plain =
        header.kind() == Kind::whole && link->state == Link::State::up && link->session == nullptr;
    if (!plain || !take_whole(Channel::of(*link), header, bytes + sizeof header, size - sizeof header))
        [[unlikely]] {
        on_other_frame(*link, bytes, size);
    }
}

void on_replayed_frame(Link &link, std::string_view frame) {
    Reader in(frame);
    const auto header = in.raw<Header>();
    take_frame(link, header, in.rest());
}

void on_landed(Link *link, uint32_t token, uint64_t length) noexcept {
    shielded(*link, [&] {
        Channel &peer = Channel::of(*link);
        link->heard = true;
        Request *receive = peer.messenger.tokens.find(peer, token, Stage::accepted);
        // What was put before a restart counts for nothing.
        if (peer.session && (receive == nullptr || receive->passage.token != token)) { return; }
        require(receive != nullptr, "it put data that was not accepted");
        credit_bytes(*receive, length, true);
    });
}

void deliver(Messenger &messenger, Request &receive, Message &message) {
    Channel *peer = message.peer != nullptr && !message.peer->failure ? message.peer : nullptr;
    match(receive, message.peer, message.envelope, message.size);
    if (!message.offer) { receive.buffer.write(0, message.payload(), message.arrived); }

    if (!message.offer && message.arrived == message.size) {
        if (peer != nullptr) { consume(*peer, message.size); }
        messenger.requests.complete(receive);
    } else if (peer == nullptr) {
        messenger.requests.fail(receive,
                                {WEFT_ERR_PEER, "rank {} was lost before its message had arrived",
                                 message.envelope.source});
    } else if (message.offer) {
        take_offer(receive, *message.offer);
    } else {
        peer->buffering = nullptr;
        assemble(receive, message.size, message.arrived);
    }
    message.destroy();
}

void accept_rest(Request &receive, bool in_frames) {
    receive.peer->messenger.tokens.issue(receive);
    receive.stage = Stage::accepted;
    const Passage &passage = receive.passage;
    wire::Terms terms{passage.moved, passage.length, passage.token};
    if (!in_frames) { terms.exposures = expose(receive); }
    receive.peer->out->tell(Header::make(Kind::accept, 0, passage.remote_token), encode(terms));
}

bool can_expect(Request &receive) {
    Channel &peer = *receive.peer;
    if (peer.failure) {
        peer.messenger.requests.fail(receive, *peer.failure);
        return false;
    }
    peer.await();
    return true;
}

} // namespace weft
