// The sender's side: the backlog, which keeps a peer's messages in order, and the frames of each.
#include <algorithm>
#include <bit>

#include "messages/protocol.hpp"

namespace weft {
namespace {

using wire::Header;
using wire::Kind;

uint64_t piece_size(const Device &device, uint64_t length) {
    return std::clamp<uint64_t>(std::bit_floor(length / 4), device.info.min_fragment,
                                device.info.fragment);
}

const void *piece_of(const Buffer &buffer, uint64_t offset, size_t size) {
    if (buffer.packer == nullptr) { return buffer.at(offset); }
    static std::vector<std::byte> bounce;
    bounce.resize(std::max(bounce.size(), size));
    if (size > 0) { buffer.packer->pack(buffer.data, offset, bounce.data(), size); }
    return bounce.data();
}

Header envelope_of(const Request &send, Kind kind) {
    const auto [context, tag, source] = send.envelope;
    return Header::make(kind, context, static_cast<uint32_t>(tag), static_cast<uint32_t>(source));
}

/// Sends the frames of the request at the front of a backlog.
class Sender {
public:
    Sender(Peer &peer, uint32_t last_flags) : peer_(peer), link_(*peer.out), last_flags_(last_flags) {}

    [[nodiscard]] bool moved() const { return moved_; }

    /// True if the request has left the backlog.
    bool advance(Request &request) {
        switch (request.stage) {
        case Stage::queued: return begin(request);
        case Stage::finishing:
            return transmit(Header::make(Kind::finish, 0, request.passage.remote_token), nullptr, 0,
                            flags_for(request)) &&
                   retire(request);
        case Stage::announcing: {
            const std::string &text = request.extras->text;
            const auto kind = static_cast<Kind>(request.passage.remote_token);
            return transmit(envelope_of(request, kind), text.data(), text.size(), 0) && retire(request);
        }
        default: return stream(request);
        }
    }

private:
    bool transmit(const Header &header, const void *payload, size_t size, uint32_t flags) {
        result_ = link_.send_behind_held(header, payload, size, flags);
        const bool taken = result_ == WEFT_OK || result_ == WEFT_HELD;
        moved_ |= taken;
        return taken;
    }

    [[nodiscard]] uint32_t flags_for(Request &request) const {
        return request.next == peer_.backlog.end().at ? last_flags_ : WEFT_SEND_MORE;
    }

    bool retire(Request &request) const {
        request.unlink();
        result_ == WEFT_OK ? request.complete() : hold(request);
        return true;
    }

    void count(const Request &send) {
        link_.messages += 1;
        link_.bytes += send.buffer.size;
    }

    bool begin(Request &send) {
        const uint64_t size = send.buffer.size;
        if (send.synchronous || size > link_.device.info.eager_limit) { return offer(send); }
        if (Credit::cost(size) > peer_.credit) {
            if (peer_.allowance == Peer::Allowance::refused) { return offer(send); }
            if (std::exchange(peer_.allowance, Peer::Allowance::asked) == Peer::Allowance::granted) {
                link_.tell(Header::make(Kind::ask, Credit::cost(size) - peer_.credit));
            }
            return false;
        }

        const bool whole = size <= largest_whole(link_.device);
        if (whole ? !transmit(envelope_of(send, Kind::whole), piece_of(send.buffer, 0, size), size,
                              flags_for(send))
                  : !transmit(envelope_of(send, Kind::first), &size, sizeof size, WEFT_SEND_MORE)) {
            return false;
        }
        peer_.credit -= Credit::cost(size);
        count(send);
        if (whole) { return retire(send); }
        send.stage = Stage::streaming;
        return stream(send);
    }

    bool offer(Request &send) {
        if (send.passage.token == 0) { issue_token(send); }
        const std::string terms =
            encode(wire::Terms{0, send.buffer.size, send.passage.token, expose(send)});
        if (!transmit(envelope_of(send, Kind::offer), terms.data(), terms.size(), flags_for(send))) {
            return false;
        }
        count(send);
        send.unlink();
        send.stage = Stage::offered;
        return true;
    }

    bool stream(Request &send) {
        Passage &passage = send.passage;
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

    Peer &peer_;
    Link &link_;
    uint32_t last_flags_;
    weft_result result_ = WEFT_OK;
    bool moved_ = false;
};

} // namespace

uint64_t largest_whole(const Device &device) {
    return std::min<uint64_t>(device.info.eager_limit, device.info.min_fragment);
}

void hold(Request &request) {
    request.stage = Stage::held;
    request.peer->held.push_back(request);
    request.peer->direct_below = 0;
}

void on_flushed(Link *link) {
    Peer &peer = link->peer;
    if (link != peer.out) { return; }
    while (!peer.held.empty()) { peer.held.pop_front().complete(); }
    peer.update_direct_path();
}

void enqueue(Request &request, Stage stage) {
    Peer &peer = *request.peer;
    request.stage = stage;
    peer.backlog.push_back(request);
    peer.direct_below = 0;
    engine.schedule(peer);
}

bool push_backlog(Peer &peer, uint32_t flags) {
    if (peer.out == nullptr || peer.out->state != Link::State::up || !peer.out->controls.empty()) {
        return false;
    }
    Sender sender(peer, flags);
    while (!peer.backlog.empty() && sender.advance(peer.backlog.front())) {}
    peer.update_direct_path();
    return sender.moved();
}

void start_send(Request &send, uint32_t flags) {
    Peer &peer = *send.peer;
    send.sending = true;
    send.passage = {.length = send.buffer.size, .moved = 0, .token = 0, .remote_token = 0};
    if (peer.failure) { return send.fail(*peer.failure); }
    if (peer.out == nullptr || !peer.backlog.empty()) {
        peer.dial();
        return enqueue(send, Stage::queued);
    }
    send.stage = Stage::queued;
    peer.backlog.push_back(send);
    push_backlog(peer, flags);
    if (!peer.backlog.empty()) {
        peer.direct_below = 0;
        engine.schedule(peer);
    }
}

void announce(Peer &peer, Kind kind, uint64_t value, uint32_t tag, std::string payload) {
    if (peer.failure) { return; }
    Request &request = requests.make(Envelope{value, static_cast<int32_t>(tag), 0}, Buffer{}, &peer);
    request.orphan = true;
    request.passage = {
        .length = 0, .moved = 0, .token = 0, .remote_token = static_cast<uint32_t>(kind)};
    payload.resize(std::min(payload.size(), WEFT_MIN_SEND - sizeof(Header)));
    request.more().text = std::move(payload);
    peer.dial();
    enqueue(request, Stage::announcing);
}

void on_accept(Peer &peer, uint32_t token, const wire::Terms &terms) {
    Request *send = find_token(peer, token, Stage::offered);
    if (send == nullptr || terms.begin == terms.end || terms.end > send->buffer.size) {
        throw Error(WEFT_ERR_PEER, "it accepts a message that was not offered");
    }
    revoke_token(*send);
    if (send->extras) { send->extras->bulk.reset(); }
    send->passage = {
        .length = terms.end, .moved = terms.begin, .token = 0, .remote_token = terms.token};
    if (!start_transfer(*send, terms.exposures)) { enqueue(*send, Stage::delivering); }

    // The receiver is at work again, so its pool may have room.
    if (peer.allowance == Peer::Allowance::refused) { peer.allowance = Peer::Allowance::granted; }
}

void on_grant(Peer &peer, uint64_t bytes, bool answer) {
    peer.credit += bytes;
    if (answer || peer.allowance == Peer::Allowance::refused) {
        peer.allowance = bytes > 0 ? Peer::Allowance::granted : Peer::Allowance::refused;
    }
}

} // namespace weft
