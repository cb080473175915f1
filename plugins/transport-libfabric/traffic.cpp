// The data path: sends, reads and their completions.
#include <rdma/fi_errno.h>

#include <cassert>
#include <cstring>

#include "device.hpp"

namespace weft::libfabric {
namespace {

constexpr uint32_t max_sends = 32; // For one link, so that a stalled peer leaves the provider room.

/// What an idle socket is sure to take, in credits. They are returned at half of it.
constexpr uint32_t socket_room = 32768 / credit_bytes;

std::byte *append(std::byte *end, weft_bytes bytes) {
    if (bytes.size > 0) { std::memcpy(end, bytes.data, bytes.size); }
    return end + bytes.size;
}

Header header_of(weft_bytes packet) {
    Header header;
    std::memcpy(&header, packet.data, sizeof header);
    return header;
}

} // namespace

weft_result Device::send(Link &link, weft_bytes header, weft_bytes payload, uint32_t /*flags*/) {
    const uint32_t price = cost(header.size + payload.size);
    link.unanswered = true;
    if (link.state != State::open || link.credits < price || link.sends >= max_sends ||
        !link.greetings.empty()) [[unlikely]] {
        return refusal(link, 0);
    }
    // A provider over sockets completes a send that it has only staged, unless it is asked for the
    // peer's acknowledgement. That costs a message, so it is asked only when the socket may be full.
    const bool confirm =
        stream_ ? window - link.credits + price > socket_room || link.writes > 0 : inject_size_ == 0;
    const weft_result result =
        transmit(link, {link.peer_token, link.next_sent, static_cast<uint16_t>(link.owed), Kind::data},
                 header, payload, confirm);
    if (result == WEFT_OK || result == WEFT_HELD) [[likely]] {
        link.credits -= price;
        link.owed = 0;
        ++link.next_sent;
        link.held = result == WEFT_HELD;
    }
    return result;
}

/// With `confirm`, the send completes only when the peer's end has it.
weft_result Device::transmit(Link &link, const Header &header, weft_bytes first, weft_bytes second,
                             bool confirm) {
    Operation *operation = endpoint_->take();
    if (operation == nullptr) [[unlikely]] { return WEFT_BUSY; }
    assert(sizeof header + first.size + second.size <= buffer_size);
    std::byte *buffer = operation->buffer;
    const size_t size =
        append(append(append(buffer, {&header, sizeof header}), first), second) - buffer;

    // On a socket, it could also wait behind a write, or the answer to a peer's read.
    const bool may_wait = link.sends > 0 || (stream_ && (link.writes > 0 || regions_ > 0));
    if (!confirm && size <= inject_size_ && !may_wait) {
        const ssize_t error = fi_inject(endpoint_->get(), buffer, size, link.handle);
        endpoint_->give_back(*operation);
        if (error != 0) [[unlikely]] { return refusal(link, error); }
        link.refused_since = never;
        return WEFT_OK;
    }

    const iovec piece{buffer, size};
    const fi_msg message{
        &piece, endpoint_->descriptors(operation->descriptor), 1, link.handle, operation, 0};
    const uint64_t level = confirm ? FI_DELIVERY_COMPLETE : FI_INJECT_COMPLETE;
    if (const ssize_t error = fi_sendmsg(endpoint_->get(), &message, FI_COMPLETION | level))
        [[unlikely]] {
        endpoint_->give_back(*operation);
        return refusal(link, error);
    }
    operation->type = Operation::Type::send;
    operation->link = link.token;
    link.refused_since = never;
    ++link.sends;
    ++outstanding_;
    return WEFT_HELD;
}

bool Device::send_control(Link &link, Kind kind, bool confirm) {
    const weft_result result =
        transmit(link, {link.peer_token, link.next_sent, static_cast<uint16_t>(link.owed), kind}, {},
                 {}, confirm);
    if (result != WEFT_OK && result != WEFT_HELD) { return false; }
    link.owed = 0;
    return true;
}

/// Credits ride on data if there is any. A packet of their own needs none.
void Device::return_credits(Link &link) {
    if (link.owed >= socket_room / 2 && link.state == State::open &&
        !send_control(link, Kind::credits, false)) {
        link.unanswered = true;
        list(link);
    }
}

weft_result Device::get(Link &link, const weft_transfer &transfer) {
    const auto remote = admit(link, *transfer.key, transfer.offset, transfer.length);
    Operation *operation = remote ? endpoint_->take() : nullptr;
    if (operation == nullptr) { return refusal(link, 0); }
    operation->type = Operation::Type::get;
    operation->context = transfer.context;

    // After a plain fi_read, opx writes no completion.
    const iovec local{transfer.buffer, transfer.length};
    void *descriptor = endpoint_->descriptor(transfer.region);
    const fi_msg_rma message{
        &local, endpoint_->descriptors(descriptor), 1, link.handle, &*remote, 1, operation, 0};
    return track(link, *operation, fi_readmsg(endpoint_->get(), &message, FI_COMPLETION));
}

/// The peer's end of a transfer, if one can start now. A range that is not all under the key fails the
/// link.
std::optional<fi_rma_iov> Device::admit(Link &link, const weft_key &key, uint64_t offset,
                                        uint64_t length) {
    link.unanswered = true;
    if (link.state != State::open || link.transfers.size() >= max_sends) { return {}; }
    RemoteKey region{};
    std::memcpy(&region, key.bytes, sizeof region);
    if (key.length != sizeof region || offset > region.length || length > region.length - offset) {
        fail(link, "the peer's key does not cover the transfer");
        return {};
    }
    return fi_rma_iov{region.base + offset, length, region.key};
}

/// `error` is the provider's answer to the transfer.
weft_result Device::track(Link &link, Operation &operation, ssize_t error) {
    if (error != 0) {
        endpoint_->give_back(operation);
        return refusal(link, error);
    }
    operation.link = link.token;
    link.transfers.push_back(&operation);
    if (operation.type == Operation::Type::write) { ++link.writes; }
    ++outstanding_;
    return WEFT_OK;
}

/// The upcall may use `operation` again.
void Device::report(Link &link, const Operation &operation, weft_result result) const {
    if (operation.type == Operation::Type::get) {
        return host_.completed(link.peer, operation.context, result);
    }
    if (operation.type == Operation::Type::write) { --link.writes; }
    if (operation.result != nullptr && result == WEFT_OK) {
        std::memcpy(operation.result, operation.buffer, operation.length);
    }
    operation.done(operation.context, result);
}

/// `error` is the provider's, or 0 if it was not asked.
[[gnu::cold]] weft_result Device::refusal(Link &link, ssize_t error) {
    if (error == -FI_EAGAIN) {
        // A provider that is full of our own operations is only busy.
        const bool full = outstanding_ >= provider_->info->tx_attr->size / 2;
        link.refused_since = full ? never : std::min(link.refused_since, Clock::now());
    } else if (error != 0) {
        link.broken_since = std::min(link.broken_since, Clock::now());
        fail(link, provider_->fi.strerror(static_cast<int>(-error)));
    }
    if (link.state < State::failed) { return WEFT_BUSY; }
    host_.base->explain(host_.base, "%s: %s", provider_->label.c_str(), link.reason.c_str());
    return WEFT_FAILED;
}

bool Device::progress(uint32_t flags) {
    bool active = poll();
    if ((flags & WEFT_PROGRESS_FULL) != 0) {
        watch();
        endpoint_->registrations().tidy();
    }
    // Only when the queue is empty can a link's end be known to follow its last message.
    if (!chores_.empty()) [[unlikely]] {
        for (size_t turn = 0; active && turn < window && poll(); ++turn) {}
        active |= do_chores();
    }
    return active;
}

/// Reading the queue is also what drives a provider with manual progress.
bool Device::poll() {
    endpoint_->post_receives();
    std::array<fi_cq_msg_entry, 16> entries;
    const ssize_t count = fi_cq_read(endpoint_->completions(), entries.data(), entries.size());
    if (count == -FI_EAVAIL) [[unlikely]] {
        on_error();
        return true;
    }
    for (ssize_t i = 0; i < count; ++i) {
        auto &operation = *static_cast<Operation *>(entries[i].op_context);
        if (operation.type == Operation::Type::receive) {
            received({operation.buffer, entries[i].len});
            endpoint_->give_back(operation);
        } else {
            finished(operation, WEFT_OK);
        }
    }
    return count > 0;
}

[[gnu::cold]] void Device::on_error() {
    fi_cq_err_entry entry{};
    // An injected send has no context. The link's next check finds out what became of the peer.
    if (fi_cq_readerr(endpoint_->completions(), &entry, 0) != 1 || entry.op_context == nullptr) {
        return;
    }
    auto &operation = *static_cast<Operation *>(entry.op_context);
    if (operation.type == Operation::Type::receive) { return endpoint_->give_back(operation); }
    if (Link *link = link_of(operation.link)) {
        link->broken_since = std::min(link->broken_since, Clock::now());
        fail(*link, provider_->fi.strerror(entry.err));
    }
    finished(operation, WEFT_FAILED);
}

void Device::finished(Operation &operation, weft_result result) {
    assert(outstanding_ > 0);
    Link *link = link_of(operation.link);
    endpoint_->give_back(operation);
    --outstanding_;
    if (link == nullptr) { return; }
    if (operation.type != Operation::Type::send) {
        std::erase(link->transfers, &operation);
        report(*link, operation, result);
    } else if (--link->sends == 0 && std::exchange(link->held, false) && link->state < State::failed) {
        host_.flushed(link->peer);
    }
}

Link *Device::link_of(uint64_t token) {
    if (latest_ == nullptr || latest_->token != token) {
        const auto entry = links_.find(token);
        latest_ = entry == links_.end() ? nullptr : &entry->second;
    }
    return latest_;
}

void Device::received(weft_bytes packet) {
    if (packet.size < sizeof(Header)) { return; }
    const Header header = header_of(packet);
    if (header.kind >= Kind::hello && header.kind != Kind::lost) [[unlikely]] {
        if (const auto greeting = parse_greeting(packet)) { on_greeting(*greeting); }
        return;
    }
    Link *link = link_of(header.token);
    if (link == nullptr || link->stranger) [[unlikely]] { return; }
    if (header.kind == Kind::lost) [[unlikely]] { return fail(*link, "the peer has lost the link"); }
    if (link->state == State::ended) [[unlikely]] {
        if (!link->parted && link->sends == 0) { send_control(*link, Kind::lost, false); }
        return;
    }
    link->doom.clear();
    link->credits = std::min(link->credits + header.credits, window);
    if (header.kind >= Kind::credits) {
        if (header.kind == Kind::pong && header.sequence == link->next_sent) { link->in_doubt = false; }
        if (header.kind == Kind::ping && link->state == State::open && link->sends < max_sends) {
            transmit(*link, {link->peer_token, header.sequence, 0, Kind::pong}, {}, {}, false);
        }
        return;
    }

    const uint32_t ahead = header.sequence - link->next_received;
    if (ahead == 0 && link->opened) [[likely]] {
        deliver(*link, packet);
        if (!link->early.empty()) { deliver_early(*link); }
        return_credits(*link);
    } else if (ahead <= window) {
        const auto *first = static_cast<const std::byte *>(packet.data);
        try {
            link->early.insert_or_assign(header.sequence, std::vector(first, first + packet.size));
        } catch (const std::bad_alloc &) { fail(*link, kit::no_memory_left); }
    } else {
        fail(*link, "the peer broke the protocol");
    }
}

void Device::deliver(Link &link, weft_bytes packet) {
    ++link.next_received;
    if (header_of(packet).kind == Kind::goodbye) {
        link.parted = true;
        return fail(link, "the peer disconnected");
    }
    const size_t size = packet.size - sizeof(Header);
    link.owed += cost(size);
    host_.receive(link.peer, static_cast<const std::byte *>(packet.data) + sizeof(Header), size);
}

void Device::deliver_early(Link &link) {
    while (const auto next = link.early.extract(link.next_received)) {
        deliver(link, {next.mapped().data(), next.mapped().size()});
    }
    return_credits(link);
}

} // namespace weft::libfabric
