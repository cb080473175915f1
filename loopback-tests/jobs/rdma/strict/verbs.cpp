// libibverbs with the adapters that STRICT_ADAPTERS lists, all played by the first Soft-RoCE device.
//
//   STRICT_ADAPTERS  NAME,GIGABITS for RoCE or NAME,GIGABITS,FABRIC,SM_LID for InfiniBand, with spaces
//                    between them. A packet for a LID on another fabric is lost.
//   STRICT_INLINE    The most that goes inline. As on hns, asking for more gets that, and no error.
#include <infiniband/verbs.h>

#include <algorithm>
#include <deque>
#include <map>
#include <sstream>
#include <utility>

#include "strict.hpp"

#undef ibv_query_port
#define REAL(function) strict::from_library<decltype(function)>("libibverbs.so.1", #function)

namespace {

using strict::demand;
using strict::note;

constexpr int ipv4_gid_index = 1;

struct Adapter {
    [[nodiscard]] bool is_infiniband() const { return fabric != 0; }

    ibv_device device{}; ///< First, since the plugin knows an adapter by this.
    unsigned gigabits = 0;
    unsigned fabric = 0;
    unsigned sm_lid = 0;
    uint16_t lid = 0; ///< Its high byte is the fabric.
};

std::deque<Adapter> adapters;
ibv_device *soft_roce = nullptr;
std::map<const ibv_context *, const Adapter *> adapter_of;
std::map<const ibv_ah *, bool> goes_astray;
decltype(ibv_context_ops::post_send) real_post_send = nullptr;

uint32_t inline_limit() {
    static const uint32_t limit = std::stoul(strict::variable("STRICT_INLINE", "512"));
    return limit;
}

void read_adapters() {
    std::istringstream words(strict::variable("STRICT_ADAPTERS"));
    for (std::string word; words >> word;) {
        Adapter &adapter = adapters.emplace_back();
        demand(sscanf(word.c_str(), "%63[^,],%u,%u,%u", adapter.device.name, &adapter.gigabits,
                      &adapter.fabric, &adapter.sm_lid) >= 2,
               "STRICT_ADAPTERS is malformed");
        adapter.device.transport_type = IBV_TRANSPORT_IB;
        adapter.lid = adapter.fabric << 8 | adapters.size();
    }
}

/// The path on Soft-RoCE that stands for one by LID.
ibv_ah_attr translate(ibv_context *context, ibv_ah_attr path) {
    if (!adapter_of.at(context)->is_infiniband()) { return path; }
    demand(path.dlid != 0, "a path on InfiniBand has no LID");
    ibv_ah_attr real{};
    real.port_num = path.port_num;
    real.is_global = 1;
    real.grh.sgid_index = ipv4_gid_index;
    real.grh.hop_limit = 64;
    demand(ibv_query_gid(context, path.port_num, ipv4_gid_index, &real.grh.dgid) == 0, "no GID");
    return real;
}

int post_send(ibv_qp *pair, ibv_send_wr *first, ibv_send_wr **refused) {
    for (ibv_send_wr *request = first; request != nullptr; request = request->next) {
        size_t size = 0;
        for (int i = 0; i < request->num_sge; ++i) { size += request->sg_list[i].length; }
        if ((request->send_flags & IBV_SEND_INLINE) != 0 && size > inline_limit()) {
            *refused = first;
            return EINVAL;
        }
        if (pair->qp_type == IBV_QPT_UD && goes_astray.at(request->wr.ud.ah)) {
            request->wr.ud.remote_qkey ^= 1;
        }
    }
    return real_post_send(pair, first, refused);
}

} // namespace

ibv_device **ibv_get_device_list(int *count) {
    if (adapters.empty()) {
        soft_roce = REAL(ibv_get_device_list)(nullptr)[0];
        read_adapters();
    }
    auto *list = new ibv_device *[adapters.size() + 1] {};
    std::ranges::transform(adapters, list, [](Adapter &adapter) { return &adapter.device; });
    *count = static_cast<int>(adapters.size());
    return list;
}

void ibv_free_device_list(ibv_device **list) { delete[] list; }

ibv_context *ibv_open_device(ibv_device *device) {
    note(std::string("open ") + device->name);
    ibv_context *context = REAL(ibv_open_device)(soft_roce);
    demand(context != nullptr, "Soft-RoCE cannot be opened");
    adapter_of[context] = reinterpret_cast<const Adapter *>(device);
    real_post_send = std::exchange(context->ops.post_send, post_send);
    return context;
}

int ibv_query_port(ibv_context *context, uint8_t number, _compat_ibv_port_attr *result) {
    const int error = REAL(ibv_query_port)(context, number, result);
    const Adapter &adapter = *adapter_of.at(context);
    auto &port = *reinterpret_cast<ibv_port_attr *>(result);
    port.active_width = adapter.gigabits < 100 ? 1 : 2;   // One lane or four,
    port.active_speed = adapter.gigabits < 200 ? 32 : 64; // of 25 or 50 Gb/s.
    if (adapter.is_infiniband()) {
        port.link_layer = IBV_LINK_LAYER_INFINIBAND;
        port.lid = adapter.lid;
        port.sm_lid = adapter.sm_lid;
    }
    return error;
}

/// Every InfiniBand fabric has the default prefix.
ssize_t _ibv_query_gid_table(ibv_context *context, ibv_gid_entry *entries, size_t room, uint32_t flags,
                             size_t entry_size) {
    const Adapter &adapter = *adapter_of.at(context);
    if (!adapter.is_infiniband()) {
        return REAL(_ibv_query_gid_table)(context, entries, room, flags, entry_size);
    }
    entries[0] = {{.raw = {0xfe, 0x80}}, 0, 1, IBV_GID_TYPE_IB, 0};
    entries[0].gid.global.interface_id = htobe64(adapter.lid);
    return 1;
}

ibv_ah *ibv_create_ah(ibv_pd *domain, ibv_ah_attr *path) {
    const Adapter &adapter = *adapter_of.at(domain->context);
    ibv_ah_attr real = translate(domain->context, *path);
    ibv_ah *handle = REAL(ibv_create_ah)(domain, &real);
    goes_astray[handle] = adapter.is_infiniband() && path->dlid >> 8U != adapter.lid >> 8U;
    return handle;
}

/// What has arrived came from this fabric, on which only the number of a queue pair tells ports apart.
int ibv_init_ah_from_wc(ibv_context *context, uint8_t number, ibv_wc *completion, ibv_grh *header,
                        ibv_ah_attr *path) {
    const Adapter &adapter = *adapter_of.at(context);
    if (!adapter.is_infiniband()) {
        return REAL(ibv_init_ah_from_wc)(context, number, completion, header, path);
    }
    *path = {};
    path->dlid = adapter.lid;
    path->port_num = number;
    return 0;
}

ibv_qp *ibv_create_qp(ibv_pd *domain, ibv_qp_init_attr *wanted) {
    const uint32_t granted = wanted->cap.max_inline_data =
        std::min(wanted->cap.max_inline_data, inline_limit());
    ibv_qp *pair = REAL(ibv_create_qp)(domain, wanted);
    wanted->cap.max_inline_data = granted;
    return pair;
}

int ibv_modify_qp(ibv_qp *pair, ibv_qp_attr *state, int mask) {
    ibv_qp_attr real = *state;
    if ((mask & IBV_QP_AV) != 0) {
        note(std::string("connect ") + adapter_of.at(pair->context)->device.name + " class " +
             std::to_string(state->ah_attr.grh.traffic_class));
        real.ah_attr = translate(pair->context, state->ah_attr);
    }
    return REAL(ibv_modify_qp)(pair, &real, mask);
}

ibv_srq *ibv_create_srq(ibv_pd *domain, ibv_srq_init_attr *wanted) {
    note("receives " + std::to_string(wanted->attr.max_wr));
    return REAL(ibv_create_srq)(domain, wanted);
}

ibv_mr *ibv_reg_mr_iova2(ibv_pd *domain, void *base, size_t length, uint64_t iova, unsigned access) {
    note("register " + std::to_string(length) +
         ((access & IBV_ACCESS_RELAXED_ORDERING) != 0 ? " relaxed" : " in order"));
    return REAL(ibv_reg_mr_iova2)(domain, base, length, iova, access);
}
