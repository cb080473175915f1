// The data path: posting sends and reads, and handling their completions.
#include <arpa/inet.h>
#include <fmt/core.h>

#include <cassert>
#include <cstring>

#include "device.hpp"

namespace weft::openib {
namespace {

constexpr auto probe_interval = std::chrono::seconds(1);

[[gnu::cold]] std::string explain_status(ibv_wc_status status) {
    const char *text = verbs().wc_status_str(status);
    return status == IBV_WC_RETRY_EXC_ERR
               ? fmt::format("the peer has died or the network is broken ({})", text)
               : text;
}

} // namespace

weft_result Device::send(Link &link, weft_bytes header, weft_bytes payload, uint32_t flags) {
    if (link.state != State::open || link.credits == 0 || link.outstanding() >= settings_.send_depth)
        [[unlikely]] {
        return refuse(link);
    }
    const size_t size = header.size + payload.size;
    const bool fits_inline = size <= queues_->inline_size();
    const bool more = (flags & WEFT_SEND_MORE) != 0;

    std::byte *buffer = nullptr;
    if ((more || !fits_inline) && (buffer = take_buffer(link)) == nullptr && !fits_inline) {
        return WEFT_BUSY;
    }
    ibv_send_wr &request = stage_packet(link, Packet::data, buffer);
    if (fits_inline) { request.send_flags |= IBV_SEND_INLINE; }
    if (buffer == nullptr) {
        attach(request, unregistered(header));
        attach(request, unregistered(payload));
    } else {
        if (header.size > 0) { std::memcpy(buffer, header.data, header.size); }
        if (payload.size > 0) { std::memcpy(buffer + header.size, payload.data, payload.size); }
        attach(request, queues_->memory().piece(buffer, size));
    }
    --link.credits;

    if (more && buffer != nullptr && batch_.count < Batch::capacity) {
        if (!std::exchange(link.held, true)) { held_.push_back(&link); }
        return WEFT_HELD;
    }
    post();
    link.held = false;
    return link.state == State::open ? WEFT_OK : refuse(link);
}

weft_result Device::get(Link &link, const weft_transfer &transfer) {
    if (link.state != State::open || link.outstanding() >= settings_.send_depth) {
        return refuse(link);
    }
    const auto remote = locate(link, *transfer.key, transfer.offset, transfer.length);
    if (!remote) { return refuse(link); }
    ibv_send_wr &request = stage(link, IBV_WR_RDMA_READ, {.context = transfer.context, .is_get = true});
    request.wr.rdma = {remote->address, remote->rkey};
    attach(request, registered({transfer.buffer, transfer.length}, transfer.region));
    batch_.signal = true;
    post();
    return WEFT_OK;
}

/// Fails the link if the range is not all under the key.
std::optional<Device::Remote> Device::locate(Link &link, const weft_key &key, uint64_t offset,
                                             uint64_t length) {
    RemoteKey region{};
    std::memcpy(&region, key.bytes, sizeof region);
    if (key.length != sizeof region || offset > region.length || length > region.length - offset) {
        fail(link, "the peer's key does not cover the transfer");
        return {};
    }
    return Remote{region.base + offset, static_cast<uint32_t>(region.rkey)};
}

[[gnu::cold]] weft_result Device::refuse(Link &link) {
    if (link.state >= State::failed) {
        host_.base->explain(host_.base, "%s: %s", port_.label.c_str(), link.reason.c_str());
        return WEFT_FAILED;
    }
    // With nothing on the wire, a peer that died owing credits would never be noticed.
    if (link.credits == 0 && link.next_probe == Wireup::never) {
        link.next_probe = Clock::now() + probe_interval;
        schedule(link.next_probe);
    }
    return WEFT_BUSY;
}

/// The last quarter of the pool goes one to a link, so that a few stalled peers cannot stop the rest.
std::byte *Device::take_buffer(Link &link) {
    std::vector<std::byte *> &free = queues_->send_buffers;
    if (free.size() <= (link.buffers == 0 ? 0 : settings_.send_buffers / 4)) { return nullptr; }
    std::byte *buffer = free.back();
    free.pop_back();
    ++link.buffers;
    return buffer;
}

ibv_send_wr &Device::stage(Link &link, ibv_wr_opcode opcode, const Work &work) {
    if (batch_.link != &link) { post(); }
    assert(batch_.count < Batch::capacity && link.outstanding() < link.ring.size());
    batch_.link = &link;
    link.work(++link.posted) = work;

    const size_t index = batch_.count++;
    ibv_send_wr &request = batch_.requests[index];
    request.wr_id = link.posted;
    request.next = &request + 1;
    request.sg_list = batch_.pieces[index].data();
    request.num_sge = 0;
    request.opcode = opcode;
    request.send_flags = 0;
    return request;
}

ibv_send_wr &Device::stage_packet(Link &link, Packet packet, std::byte *buffer) {
    ibv_send_wr &request = stage(link, IBV_WR_SEND_WITH_IMM, {.buffer = buffer});
    request.imm_data = htonl(std::exchange(link.owed, 0) << 8 | static_cast<uint8_t>(packet));
    batch_.signal |= buffer != nullptr;
    return request;
}

/// One completion stands for all the requests before it. It is asked for when something waits on it,
/// and otherwise just often enough to keep the send queue from filling.
void Device::post() {
    if (batch_.link == nullptr) { return; }
    Link &link = *std::exchange(batch_.link, nullptr);
    ibv_send_wr &last = batch_.requests[std::exchange(batch_.count, 0) - 1];
    last.next = nullptr;
    if (std::exchange(batch_.signal, false) ||
        link.posted - link.signalled >= settings_.send_depth / 2) {
        last.send_flags |= IBV_SEND_SIGNALED;
        link.signalled = link.posted;
    }
    ibv_send_wr *refused = nullptr;
    if (const int error = ibv_post_send(link.pair.get(), batch_.requests.data(), &refused))
        [[unlikely]] {
        fail(link, fmt::format("ibv_post_send: {}", std::strerror(error)));
    }
}

void Device::send_control(Link &link, Packet packet) {
    stage_packet(link, packet, nullptr);
    batch_.signal |= packet == Packet::goodbye;
    post();
}

/// The proof goes inline, since the pool may be empty.
void Device::send_ready(Link &link, const Proof &proof) {
    ibv_send_wr &request = stage_packet(link, Packet::ready, nullptr);
    request.send_flags |= IBV_SEND_INLINE;
    attach(request, unregistered({proof.data(), proof.size()}));
    post();
}

/// Credits ride on data if there is any. A packet of their own needs none.
void Device::return_credits(Link &link) {
    if (link.owed >= window_ / 2 && link.state == State::open &&
        link.outstanding() < settings_.send_depth + Queues::control_depth) {
        send_control(link, Packet::credits);
    }
}

/// An empty write, which the peer's adapter acknowledges while the process lives, busy or not.
void Device::probe(Link &link) {
    if (link.completed < link.signalled) { return; } // That request will tell.
    stage(link, IBV_WR_RDMA_WRITE, {}).wr.rdma = {};
    batch_.signal = true;
    post();
}

bool Device::progress(uint32_t flags) {
    bool active = !held_.empty();
    if (active) { flush(); }
    active |= poll() > 0;
    if ((flags & WEFT_PROGRESS_FULL) != 0) { active |= handle_events(); }
    if (!failed_.empty()) [[unlikely]] {
        report_failures();
        active = true;
    }
    return active;
}

void Device::flush() {
    // An upcall may hold more, which waits for the next turn unless its link is still to come.
    const size_t count = held_.size();
    for (size_t i = 0; i < count; ++i) {
        post();
        Link &link = *held_[i];
        if (std::exchange(link.held, false) && link.state < State::failed) { host_.flushed(link.peer); }
    }
    held_.erase(held_.begin(), held_.begin() + count);
}

int Device::poll() {
    const int count = unhandled_ > 0
                          ? std::exchange(unhandled_, 0)
                          : ibv_poll_cq(&queues_->completions(), polled_.size(), polled_.data());
    if (count == 0) { return 0; }
    for (int i = 0; i < count; ++i) {
        const ibv_wc &completion = polled_[i];
        if ((completion.wr_id & datagram_id) != 0) [[unlikely]] {
            on_datagram(completion);
            continue;
        }
        const bool is_receive = (completion.wr_id & receive_id) != 0;
        if (Link *link = link_of(completion.qp_num)) [[likely]] {
            if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
                fail(*link, explain_status(completion.status));
            } else if (is_receive) {
                received(*link, completion);
                return_credits(*link);
            } else {
                release(*link, completion.wr_id, WEFT_OK);
                return_credits(*link);
            }
        }
        if (is_receive) { queues_->recycle(completion.wr_id); }
    }
    if (count < 0 || queues_->repost() != 0) [[unlikely]] {
        fail_all("the adapter's queues have failed");
    }
    return count;
}

/// Handles every completion that is there now, and stops even if more keep coming.
void Device::drain() {
    for (int left = queues_->completions().cqe + polled_.size(); left > 0;) {
        const int count = poll();
        if (count <= 0) { break; }
        left -= count;
    }
}

Link *Device::link_of(uint32_t queue_pair) {
    if (latest_ == nullptr || latest_->pair->qp_num != queue_pair) {
        const auto entry = by_queue_pair_.find(queue_pair);
        latest_ = entry == by_queue_pair_.end() ? nullptr : entry->second;
    }
    return latest_;
}

void Device::received(Link &link, const ibv_wc &completion) {
    const uint32_t immediate = ntohl(completion.imm_data);
    const auto packet = static_cast<Packet>(immediate & 0xff);
    const weft_bytes bytes{queues_->buffer(completion.wr_id), completion.byte_len};
    const bool proved = link.wireup.phase() == Phase::connected;
    if (completion.opcode != IBV_WC_RECV || (completion.wc_flags & IBV_WC_WITH_IMM) == 0 ||
        packet > Packet::goodbye || proved == (packet == Packet::ready)) [[unlikely]] {
        return fail(link, "the peer broke the protocol");
    }
    link.credits += immediate >> 8;
    switch (packet) {
    [[likely]] case Packet::data:
        ++link.owed;
        host_.receive(link.peer, bytes.data, bytes.size);
        break;
    case Packet::credits: break;
    case Packet::ready: on_ready(link, bytes); break;
    case Packet::goodbye: fail(link, "the peer disconnected"); break;
    }
}

void Device::release(Link &link, uint64_t through, weft_result result) {
    assert(through <= link.posted);
    while (link.completed < through) {
        const Work work = link.work(++link.completed);
        if (work.buffer != nullptr) {
            if (work.result != nullptr && result == WEFT_OK) {
                std::memcpy(work.result, work.buffer, work.length);
            }
            queues_->send_buffers.push_back(work.buffer);
            assert(link.buffers > 0);
            --link.buffers;
        }
        if (work.is_get) { host_.completed(link.peer, work.context, result); }
        if (work.done != nullptr) { work.done(work.context, result); }
    }
}

} // namespace weft::openib
