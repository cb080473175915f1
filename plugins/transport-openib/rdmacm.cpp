// Connection messages as the private data of librdmacm, which finds the path from IP addresses. The
// queue pairs stay ours, so that they can use the port's shared queues.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "carrier.hpp"
#include "cma.hpp"

namespace weft::openib {
namespace {

constexpr int nobody_listens = 8; // The InfiniBand CM's "invalid service ID".

class CmCall final : public Call {
public:
    /// `dialler` resolves `id` first; a listener's is ready to be accepted.
    CmCall(CmaOwned<rdma_cm_id> id, const Settings &settings, bool dialler)
        : id_(std::move(id)), settings_(settings), dialler_(dialler) {
        id_->context = this;
    }

    /// The kernel repeats what is lost.
    void send(const Message &message) override {
        if (std::exchange(sent_, true)) { return; }
        message_ = message;
        if (!dialler_) {
            rdma_conn_param offer = parameters();
            if (cma().accept(id_.get(), &offer) != 0) { throw Lapsed(); }
        }
    }

    void reject(const Message &rejection) noexcept override {
        cma().reject(id_.get(), &rejection, sizeof rejection);
    }

    Route route(const Message & /*ours*/, const Message &theirs) override {
        const auto attributes = [&](ibv_qp_state state) {
            ibv_qp_attr result{};
            result.qp_state = state;
            int mask = 0;
            if (cma().init_qp_attr(id_.get(), &result, &mask) != 0) { throw Lapsed(); }
            return result;
        };
        const ibv_qp_attr receiving = attributes(IBV_QPS_RTR);
        return {.path = receiving.ah_attr,
                .pkey_index = attributes(IBV_QPS_INIT).pkey_index,
                .mtu = receiving.path_mtu,
                .queue_pair = theirs.queue_pair,
                .receive_psn = receiving.rq_psn,
                .send_psn = attributes(IBV_QPS_RTS).sq_psn};
    }

    void confirm() override {
        if (cma().establish(id_.get()) != 0) { throw Lapsed(); }
    }

    void address_resolved() {
        kit::check(cma().resolve_route(id_.get(), resolve_timeout_ms), "rdma_resolve_route");
    }

    void route_resolved() {
        rdma_conn_param offer = parameters();
        kit::check(cma().connect(id_.get(), &offer), "rdma_connect");
    }

private:
    [[nodiscard]] rdma_conn_param parameters() const {
        rdma_conn_param offer{};
        offer.private_data = &message_;
        offer.private_data_len = sizeof message_;
        offer.responder_resources = offer.initiator_depth = 1; // The messages settle the real depths.
        offer.retry_count = settings_.retry_count;
        offer.rnr_retry_count = 7;
        offer.srq = 1;
        offer.qp_num = message_.queue_pair;
        return offer;
    }

    CmaOwned<rdma_cm_id> id_;
    const Settings &settings_;
    bool dialler_;
    bool sent_ = false;
    Message message_;
};

class Rdmacm final : public Carrier {
public:
    Rdmacm(const Port &port, const Settings &settings, Address &address)
        : settings_(settings), traffic_class_(port.traffic_class), channel_(make_channel()) {
        // A RoCE GID is an IP address. An InfiniBand port has those of its IPoIB interfaces.
        std::vector<InterfaceAddress> candidates = interface_addresses();
        std::erase_if(candidates, [&](const InterfaceAddress &local) {
            return port.gid.fabric != Fabric::infiniband && local.ip != port.gid.gid;
        });
        if (std::none_of(candidates.begin(), candidates.end(),
                         [&](const InterfaceAddress &local) { return bind(local, port); })) {
            throw kit::Declined(fmt::format("{} has no IP address, which rdmacm needs", port.label));
        }
        kit::check(cma().listen(listener_.get(), SOMAXCONN), "rdma_listen");
        address.gid = local_.ip;
        address.prefix = local_.prefix;
        address.service = ntohs(cma().get_src_port(listener_.get()));
    }

    std::unique_ptr<Call> call(const Address &peer) override {
        CmaOwned<rdma_cm_id> id =
            start_call(*channel_, traffic_class_, {local_.ip, 0, local_.interface},
                       SocketAddress(peer.gid, peer.service, local_.interface));
        return std::make_unique<CmCall>(std::move(id), settings_, true);
    }

    [[nodiscard]] int fd() const override { return channel_->fd; }

    std::optional<Incoming> readable() override {
        rdma_cm_event *next = nullptr;
        if (cma().get_cm_event(channel_.get(), &next) != 0) { return {}; }
        // It is acknowledged before any id is destroyed: that would wait for it.
        CmaOwned<rdma_cm_event> event(next);
        const rdma_conn_param &offer = event->param.conn;

        Incoming incoming;
        if (offer.private_data != nullptr) {
            incoming.message = parse_message({offer.private_data, offer.private_data_len});
        }
        if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
            incoming.caller =
                std::make_unique<CmCall>(CmaOwned<rdma_cm_id>(event->id), settings_, false);
            return incoming;
        }
        auto *call = static_cast<CmCall *>(event->id->context);
        if (call == nullptr) {
            // The kernel cannot finish removing a device while an id refers to it.
            const bool removed = event->event == RDMA_CM_EVENT_DEVICE_REMOVAL;
            event.reset();
            if (removed) { listener_.reset(); }
            return {};
        }
        incoming.link = call->link;
        try {
            if (!interpret(*event, *call, incoming)) { return {}; }
        } catch (const std::system_error &error) {
            incoming.what = Incoming::What::refused;
            incoming.reason = error.what();
        }
        return incoming;
    }

private:
    /// False if the event is no news to the link.
    static bool interpret(const rdma_cm_event &event, CmCall &call, Incoming &incoming) {
        const auto report = [&](Incoming::What what, std::string reason) {
            incoming.what = what;
            incoming.reason = std::move(reason);
            return true;
        };
        switch (event.event) {
        case RDMA_CM_EVENT_ADDR_RESOLVED: call.address_resolved(); return false;
        case RDMA_CM_EVENT_ROUTE_RESOLVED: call.route_resolved(); return false;
        case RDMA_CM_EVENT_CONNECT_RESPONSE:
            return incoming.message || report(Incoming::What::refused, "something else listens there");
        case RDMA_CM_EVENT_REJECTED:
            if (incoming.message && incoming.message->kind != Kind::not_now) { return true; }
            return event.status == nobody_listens
                       ? report(Incoming::What::refused, "the peer no longer listens")
                       : report(Incoming::What::lapsed, "the peer rejected the connection");
        case RDMA_CM_EVENT_DISCONNECTED:
            return report(Incoming::What::lapsed, "the peer closed the connection or died");
        // A peer that computes for minutes lets the kernel's patience run out.
        case RDMA_CM_EVENT_UNREACHABLE:
        case RDMA_CM_EVENT_CONNECT_ERROR:
            return report(Incoming::What::lapsed, cma().event_str(event.event));
        case RDMA_CM_EVENT_ADDR_ERROR:
        case RDMA_CM_EVENT_ROUTE_ERROR:
            return report(Incoming::What::refused, fmt::format("{}: {}", cma().event_str(event.event),
                                                               std::strerror(-event.status)));
        case RDMA_CM_EVENT_DEVICE_REMOVAL:
            return report(Incoming::What::refused, "the adapter was removed");
        default: return false;
        }
    }

    /// Binding tells which port and partition an address belongs to.
    bool bind(const InterfaceAddress &local, const Port &port) {
        listener_ = make_id(*channel_, traffic_class_);
        local_ = local;
        SocketAddress address(local.ip, 0, local.interface);
        if (cma().bind_addr(listener_.get(), &address.any) != 0 || listener_->verbs == nullptr) {
            return false;
        }
        const uint16_t pkey = ntohs(listener_->route.addr.addr.ibaddr.pkey);
        return std::strcmp(listener_->verbs->device->name, port.context->device->name) == 0 &&
               listener_->port_num == port.number &&
               (port.gid.fabric != Fabric::infiniband || ((pkey ^ port.pkey) & ~full_member) == 0);
    }

    const Settings &settings_;
    const uint8_t traffic_class_;
    CmaOwned<rdma_event_channel> channel_;
    CmaOwned<rdma_cm_id> listener_;
    InterfaceAddress local_{};
};

} // namespace

std::unique_ptr<Carrier> make_rdmacm(const Port &port, const Settings &settings, Address &address) {
    return std::make_unique<Rdmacm>(port, settings, address);
}

} // namespace weft::openib
