// The sender's side: the backlog, which keeps a peer's messages in order, and the frames of each.
#include <algorithm>
#include <bit>

#include "messages/protocol.hpp"

namespace weft {
namespace {

using wire::Header;
using wire::Kind;

/// Sends the frames of the request at the front of a backlog.
class Sender {
public:
    Sender(Channel &peer, uint32_t last_flags)
        : peer_(peer), link_(*peer.out), last_flags_(last_flags) {}

    [[nodiscard]] bool moved() const { return moved_; }

    /// True if the request has left the backlog.
    bool advance(Request &request) {
        if (must_wait(request)) { return false; }
        switch (request.stage) {
        case Stage::queued: return begin(request);
        case Stage::finishing: return finish(request);
        case Stage::announcing: return announce(request);
        default: return stream(request);
        }
    }

private:
    [[nodiscard]] bool must_wait(const Request &request) const {
        return request.extras && request.extras->packs_in_foreground &&
               peer_.messenger.engine.in_background;
    }

    const void *piece_of(const Buffer &buffer, uint64_t offset, size_t size) {
        return buffer.read(offset, size, peer_.messenger.bounce);
    }

    bool transmit(const Header &header, const void *payload, size_t size, uint32_t flags) {
        result_ = link_.send_behind_held(header.bytes(), payload, size, flags);
        const bool taken = result_ == WEFT_OK || result_ == WEFT_HELD;
        moved_ |= taken;
        return taken;
    }

    [[nodiscard]] uint32_t flags_for(Request &request) const {
        return request.next == peer_.backlog.end().at ? last_flags_ : WEFT_SEND_MORE;
    }

    bool retire(Request &request) const {
        request.unlink();
        if (result_ == WEFT_HELD) {
            peer_.hold(request);
        } else {
            peer_.messenger.requests.complete(request);
        }
        return true;
    }

    void count(const Request &send) {
        link_.messages += 1;
        link_.bytes += send.buffer.size;
    }

    void charge(const Request &send) {
        peer_.credit -= Credit::cost(send.buffer.size);
        count(send);
    }

    bool begin(Request &send) {
        const uint64_t size = send.buffer.size;
        if (send.synchronous || size > link_.device.info.eager_limit) { return offer(send); }
        if (Credit::cost(size) > peer_.credit) {
            if (peer_.allowance == Channel::Allowance::refused) { return offer(send); }
            if (std::exchange(peer_.allowance, Channel::Allowance::asked) ==
                Channel::Allowance::granted) {
                link_.tell(Header::make(Kind::ask, Credit::cost(size) - peer_.credit));
            }
            return false;
        }

        if (size <= largest_whole(link_.device)) {
            const void *payload = piece_of(send.buffer, 0, size);
            if (!transmit(send.envelope.header(Kind::whole), payload, size, flags_for(send))) {
                return false;
            }
            charge(send);
            return retire(send);
        }
        if (!transmit(send.envelope.header(Kind::first), &size, sizeof size, WEFT_SEND_MORE)) {
            return false;
        }
        charge(send);
        send.stage = Stage::streaming;
        return stream(send);
    }

    bool finish(Request &receive) {
        const Header header = Header::make(Kind::finish, 0, receive.passage.remote_token);
        return transmit(header, nullptr, 0, flags_for(receive)) && retire(receive);
    }

    bool announce(Request &request) {
        const Extras &frame = *request.extras;
        return transmit(frame.header, frame.text.data(), frame.text.size(), 0) && retire(request);
    }

    bool offer(Request &send) {
        peer_.messenger.tokens.issue(send);
        const std::string terms =
            encode(wire::Terms{0, send.buffer.size, send.passage.token, expose(send)});
        if (!transmit(send.envelope.header(Kind::offer), terms.data(), terms.size(), flags_for(send))) {
            // Credit may come before the next try, and the message then goes with no offer.
            peer_.messenger.tokens.revoke(send);
            return false;
        }
        count(send);
        send.unlink();
        send.stage = Stage::offered;
        return true;
    }

    bool stream(Request &send) {
        assert(send.stage == Stage::streaming || send.stage == Stage::delivering);
        Passage &passage = send.passage;
        if (link_.session != nullptr && send.stage == Stage::streaming &&
            send.buffer.packer == nullptr && link_.is_clear() && !link_.holding) {
            return stream_then_log(send);
        }
        const Kind kind = send.stage == Stage::streaming ? Kind::next : Kind::data;
        const uint64_t piece = piece_size(link_.device, passage.length);
        while (passage.moved < passage.length) {
            const uint64_t size = std::min(piece, passage.length - passage.moved);
            const bool last = passage.moved + size == passage.length;
            if (!transmit(Header::make(kind, passage.moved, passage.remote_token),
                          piece_of(send.buffer, passage.moved, size), size,
                          last ? flags_for(send) : WEFT_SEND_MORE)) {
                return false;
            }
            passage.moved += size;
        }
        return retire(send);
    }

    /// The copies for a replay are made once the pieces have left, while the receiver reads them. As
    /// nothing is held, no request completes meanwhile, and so no other frame comes between.
    bool stream_then_log(Request &send) {
        Passage &passage = send.passage;
        const uint64_t size = piece_size(link_.device, passage.length);
        const auto piece_at = [&](uint64_t offset) {
            return std::string_view(reinterpret_cast<const char *>(send.buffer.at(offset)),
                                    std::min(size, passage.length - offset));
        };
        const Header header = Header::make(Kind::next);
        const uint64_t first = passage.moved;
        while (passage.moved < passage.length) {
            const std::string_view piece = piece_at(passage.moved);
            const bool last = passage.moved + piece.size() == passage.length;
            result_ = link_.transmit(header.bytes(), piece, last ? flags_for(send) : WEFT_SEND_MORE);
            if (result_ != WEFT_OK && result_ != WEFT_HELD) { break; }
            passage.moved += piece.size();
        }
        for (uint64_t offset = first; offset < passage.moved; offset += size) {
            link_.session->record(header.bytes(), piece_at(offset));
            ++peer_.frames_sent;
            moved_ = true;
        }
        return passage.moved == passage.length && retire(send);
    }

    Channel &peer_;
    Link &link_;
    uint32_t last_flags_;
    weft_result result_ = WEFT_OK;
    bool moved_ = false;
};

} // namespace

uint64_t piece_size(const Device &device, uint64_t length) {
    return std::clamp<uint64_t>(std::bit_floor(length / 4), device.info.min_fragment,
                                device.info.fragment);
}

uint64_t largest_whole(const Device &device) {
    return std::min<uint64_t>(device.info.eager_limit, device.info.min_fragment);
}

void enqueue(Request &request, Stage stage) {
    Channel &peer = *request.peer;
    request.stage = stage;
    peer.backlog.push_back(request);
    peer.direct_below = 0;
    peer.schedule();
}

bool push_backlog(Channel &peer, uint32_t flags) {
    if (peer.out == nullptr || !peer.out->is_clear()) { return false; }
    Sender sender(peer, flags);
    while (!peer.backlog.empty() && sender.advance(peer.backlog.front())) {}
    peer.update_direct_path();
    return sender.moved();
}

void start_send(Request &send, uint32_t flags) {
    Channel &peer = *send.peer;
    send.sending = true;
    send.passage = {.length = send.buffer.size, .moved = 0, .token = 0, .remote_token = 0};
    if (peer.failure) { return peer.messenger.requests.fail(send, *peer.failure); }
    if (peer.out == nullptr || !peer.backlog.empty()) {
        peer.dial();
        return enqueue(send, Stage::queued);
    }
    send.stage = Stage::queued;
    peer.backlog.push_back(send);
    push_backlog(peer, flags);
    if (!peer.backlog.empty()) {
        peer.direct_below = 0;
        peer.schedule();
    }
}

void resume_send(Request &send, weft_result result, uint32_t flags) {
    if (result != WEFT_HELD) { return start_send(send, flags); }
    send.sending = true;
    send.peer->hold(send);
}

void announce(Channel &peer, const Header &header, std::string payload) {
    if (peer.failure) { return; }
    Request &request = peer.messenger.requests.make(Envelope::of(header), Buffer{}, &peer);
    request.orphan = true;
    request.passage = {};
    payload.resize(std::min(payload.size(), WEFT_MIN_SEND - sizeof(Header)));
    request.more().header = header;
    request.more().text = std::move(payload);
    peer.dial();
    enqueue(request, Stage::announcing);
}

void on_accept(Channel &peer, uint32_t token, const wire::Terms &terms) {
    Request *send = peer.messenger.tokens.find(peer, token, Stage::offered);
    if (send == nullptr || terms.begin == terms.end || terms.end > send->buffer.size) {
        throw Error(WEFT_ERR_PEER, "it accepts a message that was not offered");
    }
    if (send->extras) { send->extras->bulk.reset(); }
    send->passage = {
        .length = terms.end, .moved = terms.begin, .token = token, .remote_token = terms.token};
    const bool puts = start_transfer(*send, terms.exposures);
    if (!puts || !peer.session) { peer.messenger.tokens.revoke(*send); }
    if (!puts) { enqueue(*send, Stage::delivering); }

    // The receiver is at work again, so its pool may have room.
    if (peer.allowance == Channel::Allowance::refused) { peer.allowance = Channel::Allowance::granted; }
}

void on_grant(Channel &peer, uint64_t bytes, bool answer) {
    peer.credit += bytes;
    if (answer || peer.allowance == Channel::Allowance::refused) {
        peer.allowance = bytes > 0 ? Channel::Allowance::granted : Channel::Allowance::refused;
    }
}

} // namespace weft
