// librdmacm, loaded on first use.
#pragma once

#include <rdma/rdma_cma.h>

#include <bit>
#include <cstring>

#include "address.hpp"
#include "verbs.hpp"

namespace weft::openib {

struct Cma {
    kit::Import library{"librdmacm.so.1"};
    WEFT_IMPORT(library, rdma_, create_event_channel);
    WEFT_IMPORT(library, rdma_, destroy_event_channel);
    WEFT_IMPORT(library, rdma_, create_id);
    WEFT_IMPORT(library, rdma_, destroy_id);
    WEFT_IMPORT(library, rdma_, set_option);
    WEFT_IMPORT(library, rdma_, bind_addr);
    WEFT_IMPORT(library, rdma_, get_src_port);
    WEFT_IMPORT(library, rdma_, listen);
    WEFT_IMPORT(library, rdma_, resolve_addr);
    WEFT_IMPORT(library, rdma_, resolve_route);
    WEFT_IMPORT(library, rdma_, init_qp_attr);
    WEFT_IMPORT(library, rdma_, connect);
    WEFT_IMPORT(library, rdma_, accept);
    WEFT_IMPORT(library, rdma_, reject);
    WEFT_IMPORT(library, rdma_, establish);
    WEFT_IMPORT(library, rdma_, get_cm_event);
    WEFT_IMPORT(library, rdma_, ack_cm_event);
    WEFT_IMPORT(library, rdma_, event_str);
};

inline const Cma &cma() {
    static const Cma loaded;
    return loaded;
}

struct CmaRelease {
    void operator()(rdma_event_channel *channel) const { cma().destroy_event_channel(channel); }
    void operator()(rdma_cm_id *id) const { cma().destroy_id(id); }
    void operator()(rdma_cm_event *event) const { cma().ack_cm_event(event); }
};
template <class Object> using CmaOwned = std::unique_ptr<Object, CmaRelease>;

inline constexpr int resolve_timeout_ms = 10'000;

union SocketAddress {
    SocketAddress(const Gid &ip, uint16_t port, unsigned interface) : v6{} {
        if (is_ipv4(ip)) {
            v4 = {AF_INET, htons(port), {}, {}};
            std::memcpy(&v4.sin_addr, &ip[12], sizeof v4.sin_addr);
        } else {
            v6 = {AF_INET6, htons(port), 0, std::bit_cast<in6_addr>(ip),
                  is_link_local(ip) ? interface : 0};
        }
    }
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

inline CmaOwned<rdma_event_channel> make_channel() {
    CmaOwned<rdma_event_channel> channel(cma().create_event_channel());
    require(channel ? 0 : errno, "rdma_create_event_channel");
    never_block(channel->fd);
    return channel;
}

inline CmaOwned<rdma_cm_id> make_id(rdma_event_channel &channel, uint8_t traffic_class) {
    rdma_cm_id *id = nullptr;
    kit::check(cma().create_id(&channel, &id, nullptr, RDMA_PS_TCP), "rdma_create_id");
    CmaOwned<rdma_cm_id> owned(id);
    if (traffic_class != 0) {
        kit::check(cma().set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &traffic_class,
                                    sizeof traffic_class),
                   "rdma_set_option");
    }
    return owned;
}

/// The first step of a call. Its outcome comes as an event.
inline CmaOwned<rdma_cm_id> start_call(rdma_event_channel &channel, uint8_t traffic_class,
                                       SocketAddress from, SocketAddress to) {
    CmaOwned<rdma_cm_id> id = make_id(channel, traffic_class);
    kit::check(cma().resolve_addr(id.get(), &from.any, &to.any, resolve_timeout_ms),
               "rdma_resolve_addr");
    return id;
}

} // namespace weft::openib
