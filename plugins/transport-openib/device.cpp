// Opening a port, its slow events and timers, and registered memory.
#include "device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace weft::openib {
namespace {

/// A queue that has grown by itself serves more senders, and not more of each.
uint32_t window_for(const Settings &settings, const Port &port) {
    return std::min(port.receive_depth, settings.receive_depth > 0 ? 4096 : least_receive_depth) / 4;
}

} // namespace

Device::Device(const weft_transport_host &host, uint32_t index, weft_device_info &info)
    : host_(host), settings_(host.base->values), port_(Port::open(settings_, host.scopes, index)),
      window_(window_for(settings_, port_)) {
    try {
        address_ = address_of(port_, settings_.manager);
        queues_.emplace(port_, settings_);
        registrations_.emplace(*host.base, settings_.cache_size, queues_->memory().size());
        carrier_ = settings_.manager == Manager::udcm ? make_udcm(port_, settings_, *queues_, address_)
                                                      : make_rdmacm(port_, settings_, address_);
        never_block(port_.context->async_fd);
        timer_.emplace(events_.emplace());
        for (const int fd : {queues_->channel_fd(), port_.context->async_fd, carrier_->fd()}) {
            if (fd >= 0) { events_->add(fd); }
        }
    } catch (const std::system_error &error) {
        // An adapter that does not work is no reason to stop a job that has other transports.
        // Real adapters also charge their queues, of roughly a mebibyte, to the limit on locked memory.
        const std::string advice =
            error.code().value() == ENOMEM ? "; " + lock_limit_advice(1 << 20) : "";
        throw kit::Declined(fmt::format("{}: {}{}", port_.label, error.what(), advice));
    }
    log(WEFT_LOG_INFO,
        fmt::format("GID {} at index {}, LID {}, P_Key {:#06x}, MTU {}, traffic class {}, {} receives",
                    to_text(port_.gid.gid), port_.gid.index, address_.lid, port_.pkey,
                    128 << port_.attributes.active_mtu, port_.traffic_class, port_.receive_depth));

    info.label = port_.label.c_str();
    info.address = address_.bytes();
    info.scopes = WEFT_SCOPE_HOST | WEFT_SCOPE_NETWORK;
    info.fd = events_->fd();
    info.max_send = buffer_size;
    info.bandwidth = port_.merit.rate;
    info.eager_limit = info.fragment = 8192;
    info.bulk_threshold = settings_.bulk_threshold;
    info.max_transfer = port_.max_transfer();
}

uint32_t Device::reach(weft_bytes a, weft_bytes b, uint32_t /*scope*/) {
    const auto first = parse_address(a);
    const auto second = parse_address(b);
    return first && second ? affinity(*first, *second) : 0;
}

weft_region *Device::register_memory(const weft_memory &memory, weft_key &key) {
    if (memory.kind != WEFT_MEMORY_HOST) { throw kit::Declined("only host memory can be registered"); }
    int access = port_.ordering;
    if ((memory.access & WEFT_ACCESS_LOCAL_WRITE) != 0) { access |= IBV_ACCESS_LOCAL_WRITE; }
    if ((memory.access & WEFT_ACCESS_REMOTE_READ) != 0) { access |= IBV_ACCESS_REMOTE_READ; }
    // WEFT_ACCESS_REMOTE_WRITE is left out, since no peer has a `put`. Only windows can be written.
    try {
        Region &region = registrations_->acquire(
            memory, [&] { return pin(queues_->domain(), memory.base, memory.length, access); });
        return publish(region, kit::AddressRange::of(memory.base, memory.length), key);
    } catch (const kit::Declined &reason) {
        log(WEFT_LOG_INFO, fmt::format("copying instead: {}", reason.what()));
        throw;
    }
}

/// Makes the key for a part of a region.
weft_region *Device::publish(Region &region, kit::AddressRange range, weft_key &key) {
    const RemoteKey remote{range.begin, range.length(), region.handle->rkey};
    key.length = sizeof remote;
    std::memcpy(key.bytes, &remote, sizeof remote);
    return region.for_host();
}

void Device::deregister_memory(weft_region *region) { registrations_->release(Region::from(region)); }

weft_result Device::arm() {
    if (unhandled_ > 0 || !held_.empty() || !failed_.empty()) { return WEFT_BUSY; }
    if (!broken_.empty()) { return WEFT_OK; }
    if (ibv_req_notify_cq(&queues_->completions(), 0) != 0) { return WEFT_BUSY; }
    // What completed before that request raises no event.
    unhandled_ = std::max(ibv_poll_cq(&queues_->completions(), polled_.size(), polled_.data()), 0);
    return unhandled_ > 0 ? WEFT_BUSY : WEFT_OK;
}

bool Device::handle_events() {
    registrations_->tidy();
    const auto ready = events_->poll();
    for (const epoll_event &event : ready) {
        const int fd = event.data.fd;
        if (fd == queues_->channel_fd()) {
            queues_->consume_notifications();
        } else if (fd == timer_->fd()) {
            tick();
        } else if (fd == port_.context->async_fd) {
            handle_async_event();
        } else if (auto incoming = carrier_->readable()) {
            // A peer may connect, send and leave before this end has looked at its completions. With
            // a carrier that has a descriptor, looking frees no link.
            drain();
            handle(std::move(*incoming));
        }
    }
    return !ready.empty();
}

void Device::handle_async_event() {
    ibv_async_event event{};
    if (verbs().get_async_event(port_.context.get(), &event) != 0) {
        if (errno != EAGAIN && errno != EINTR) { fail_all("the adapter was removed"); }
        return;
    }
    const std::string what = verbs().event_type_str(event.event_type);
    switch (event.event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
        if (Link *link = link_of(event.element.qp->qp_num)) { fail(*link, what); }
        break;
    case IBV_EVENT_CQ_ERR:
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_DEVICE_FATAL: fail_all(what); break;
    case IBV_EVENT_PORT_ERR:
        if (event.element.port_num != port_.number) { break; }
        // Connections may outlast a short break, and their retry count says when they have not.
        for (auto &[name, link] : links_) {
            if (link.state == State::connecting) { fail(link, "the port went down"); }
        }
        break;
    case IBV_EVENT_LID_CHANGE:
        if (event.element.port_num == port_.number) {
            log(WEFT_LOG_WARNING, "the LID has changed, so peers may no longer reach this port");
        }
        break;
    default: break;
    }
    verbs().ack_async_event(&event);
    log(WEFT_LOG_DEBUG, what);
}

void Device::fail_all(const std::string &reason) {
    if (!broken_.empty()) { return; }
    broken_ = reason;
    log(WEFT_LOG_WARNING, reason);
    for (auto &[name, link] : links_) { fail(link, reason); }
    // The descriptors of a removed adapter stay readable.
    for (const int fd : {queues_->channel_fd(), port_.context->async_fd, carrier_->fd()}) {
        events_->remove(fd);
    }
}

void Device::tick() {
    timer_->clear();

    // An answer that is already here makes a repeat needless, and a time-out wrong.
    const Clock::time_point now = Clock::now();
    drain();
    for (auto &[name, link] : links_) { on_timer(link, now); }
    while (!retired_.empty() && retired_.front().until <= now) { retired_.pop_front(); }
    if (!retired_.empty()) { schedule(retired_.front().until); }
}

void Device::log(weft_log_level level, const std::string &line) const {
    host_.base->log(host_.base, level, "%s: %s", port_.label.c_str(), line.c_str());
}

} // namespace weft::openib
