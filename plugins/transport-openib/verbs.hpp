// libibverbs, loaded on first use, and owners for its objects. The calls on the data path are inline
// functions of its header, and need no import.
#pragma once

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <weft/plugin/transport.h>

#include <memory>
#include <system_error>
#include <weft/kit/fd.hpp>
#include <weft/kit/import.hpp>
#include <weft/kit/registrations.hpp>

namespace weft::openib {

struct Verbs {
    explicit Verbs(const char *file) : library(file) {}

    kit::Import library;
    WEFT_IMPORT(library, ibv_, get_device_list);
    WEFT_IMPORT(library, ibv_, free_device_list);
    WEFT_IMPORT(library, ibv_, open_device);
    WEFT_IMPORT(library, ibv_, close_device);
    WEFT_IMPORT(library, ibv_, query_device);
    WEFT_IMPORT(library, ibv_, query_port);
    WEFT_IMPORT(library, _ibv_, query_gid_table);
    WEFT_IMPORT(library, ibv_, query_pkey);
    WEFT_IMPORT(library, ibv_, is_fork_initialized);
    WEFT_IMPORT(library, ibv_, fork_init);
    WEFT_IMPORT(library, ibv_, alloc_pd);
    WEFT_IMPORT(library, ibv_, dealloc_pd);
    WEFT_IMPORT(library, ibv_, reg_mr_iova2);
    WEFT_IMPORT(library, ibv_, dereg_mr);
    WEFT_IMPORT(library, ibv_, create_comp_channel);
    WEFT_IMPORT(library, ibv_, destroy_comp_channel);
    WEFT_IMPORT(library, ibv_, create_cq);
    WEFT_IMPORT(library, ibv_, resize_cq);
    WEFT_IMPORT(library, ibv_, destroy_cq);
    WEFT_IMPORT(library, ibv_, get_cq_event);
    WEFT_IMPORT(library, ibv_, ack_cq_events);
    WEFT_IMPORT(library, ibv_, create_srq);
    WEFT_IMPORT(library, ibv_, destroy_srq);
    WEFT_IMPORT(library, ibv_, create_qp);
    WEFT_IMPORT(library, ibv_, modify_qp);
    WEFT_IMPORT(library, ibv_, destroy_qp);
    WEFT_IMPORT(library, ibv_, create_ah);
    WEFT_IMPORT(library, ibv_, init_ah_from_wc);
    WEFT_IMPORT(library, ibv_, destroy_ah);
    WEFT_IMPORT(library, ibv_, get_async_event);
    WEFT_IMPORT(library, ibv_, ack_async_event);
    WEFT_IMPORT(library, ibv_, event_type_str);
    WEFT_IMPORT(library, ibv_, port_state_str);
    WEFT_IMPORT(library, ibv_, wc_status_str);
};

/// The first call names the file.
inline const Verbs &verbs(const char *file = nullptr) {
    static const Verbs loaded(file);
    return loaded;
}

struct Release {
    void operator()(ibv_device **list) const { verbs().free_device_list(list); }
    void operator()(ibv_context *context) const { verbs().close_device(context); }
    void operator()(ibv_pd *domain) const { verbs().dealloc_pd(domain); }
    void operator()(ibv_mr *region) const { verbs().dereg_mr(region); }
    void operator()(ibv_comp_channel *channel) const { verbs().destroy_comp_channel(channel); }
    void operator()(ibv_cq *queue) const { verbs().destroy_cq(queue); }
    void operator()(ibv_srq *queue) const { verbs().destroy_srq(queue); }
    void operator()(ibv_qp *pair) const { verbs().destroy_qp(pair); }
    void operator()(ibv_ah *handle) const { verbs().destroy_ah(handle); }
};

template <class Object> using Owned = std::unique_ptr<Object, Release>;

using Registrations = kit::Registrations<Owned<ibv_mr>>;
using Region = Registrations::Region;

/// For a verb that returns an object, or null with errno set.
template <class Object> Owned<Object> own(Object *object, const char *what) {
    if (object == nullptr) { throw std::system_error(errno, std::generic_category(), what); }
    return Owned<Object>(object);
}

/// For a verb that returns an errno.
inline void require(int error, const char *what) {
    if (error != 0) { throw std::system_error(error, std::generic_category(), what); }
}

/// Some adapters take a length of 0 to mean 2 GiB, so an empty piece is left out.
inline void attach(ibv_send_wr &request, const ibv_sge &piece) {
    if (piece.length > 0) { request.sg_list[request.num_sge++] = piece; }
}

/// Inline data is copied as it is posted, and needs no key.
inline ibv_sge unregistered(weft_bytes bytes) {
    return {reinterpret_cast<uintptr_t>(bytes.data), static_cast<uint32_t>(bytes.size), 0};
}

inline ibv_sge registered(weft_bytes bytes, weft_region *region) {
    return {reinterpret_cast<uintptr_t>(bytes.data), static_cast<uint32_t>(bytes.size),
            Region::from(region).handle->lkey};
}

inline void never_block(int fd) { kit::check(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl"); }

} // namespace weft::openib
