#include "sounder.hpp"

namespace weft::openib {
namespace {

constexpr uint16_t discard_port = 9;

} // namespace

bool Sounder::is_cut_off(Sounding &sounding, const Gid &peer, Clock::time_point now) {
    if (now < sounding.next || port_.gid.fabric == Fabric::infiniband) { return false; }
    try {
        if (!sounding.id) { ask(sounding, peer); }
    } catch (const std::exception &) {
        sounding = {.id = {}, .next = now + interval};
        return false;
    }
    take_events(now);
    return now >= sounding.deadline;
}

void Sounder::ask(Sounding &sounding, const Gid &peer) {
    if (!channel_) { channel_ = make_channel(); }
    sounding.id = start_call(*channel_, port_.traffic_class, {port_.gid.gid, 0, port_.gid.interface},
                             {peer, discard_port, port_.gid.interface});
    sounding.id->context = &sounding;
}

/// The time runs only from the call itself, which the kernel repeats while this process is away.
void Sounder::take_events(Clock::time_point now) {
    for (rdma_cm_event *event = nullptr; cma().get_cm_event(channel_.get(), &event) == 0;) {
        auto &sounding = *static_cast<Sounding *>(event->id->context);
        const rdma_cm_event_type type = event->event;
        cma().ack_cm_event(event);

        rdma_conn_param offer{};
        bool under_way = type == RDMA_CM_EVENT_UNREACHABLE; // The deadline has passed, or soon will.
        if (type == RDMA_CM_EVENT_ADDR_RESOLVED) {
            under_way = cma().resolve_route(sounding.id.get(), resolve_timeout_ms) == 0;
        } else if (type == RDMA_CM_EVENT_ROUTE_RESOLVED) {
            under_way = cma().connect(sounding.id.get(), &offer) == 0;
            sounding.deadline = now + settings_.silence_timeout;
        }
        if (!under_way) { sounding = {.id = {}, .next = now + interval}; }
    }
}

} // namespace weft::openib
