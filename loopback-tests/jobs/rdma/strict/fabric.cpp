// libfabric with one provider of hardware, which has four adapters, played by tcp;ofi_rxm. A process
// can open one endpoint.
//
//   STRICT_PROVIDER  One of `providers` below.
//   STRICT_LIBRARY   The real library, if it is not the system's.
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "matching.hpp"
#include "regions.hpp"

#define REAL(function)                                                                                 \
    strict::from_library<decltype(function)>(strict::variable("STRICT_LIBRARY", "libfabric.so.1"),     \
                                             #function)

namespace {

using strict::demand;
using strict::note;

struct Provider {
    std::string_view name;
    uint64_t mode;
    int mr_mode;
};

constexpr int like_verbs = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
constexpr std::array<Provider, 4> providers{{
    {"cxi", 0, FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT},
    {"efa", FI_CONTEXT2, like_verbs},
    {"opx", FI_CONTEXT2, 0},
    {"verbs;ofi_rxm", 0, like_verbs}, // On an adapter that has no shared receive queue.
}};

const Provider &provider() {
    static const auto *const chosen =
        std::ranges::find(providers, strict::variable("STRICT_PROVIDER"), &Provider::name);
    demand(chosen != providers.end(), "STRICT_PROVIDER is unknown");
    return *chosen;
}

fi_info *tcp_offer = nullptr;
strict::Regions regions;
strict::Matching matching;

/// An object's real functions, and the changed copy that it has instead.
template <class Table> struct Patch {
    Table &apply(Table *&table) {
        real = table;
        ours = *table;
        table = &ours;
        return ours;
    }
    const Table *real = nullptr;
    Table ours{};
};

Patch<fi_ops_fabric> fabric_ops;
Patch<fi_ops_domain> domain_ops;
Patch<fi_ops_mr> memory_ops;
Patch<fi_ops_cq> queue_ops;
Patch<fi_ops_msg> message_ops;
Patch<fi_ops_rma> rma_ops;

// ---- Operations ----

void admit(const iovec &piece, void **descriptors, void *context) {
    if ((provider().mode & FI_CONTEXT2) != 0) { std::memset(context, 0xa5, sizeof(fi_context2)); }
    if ((provider().mr_mode & FI_MR_LOCAL) != 0) {
        demand(descriptors != nullptr && regions.covers(*descriptors, piece), "unregistered memory");
    }
    demand(provider().name != "opx" || descriptors == nullptr, "opx takes the array for a region");
}

ssize_t send_message(fid_ep *endpoint, const fi_msg *message, uint64_t flags) {
    admit(*message->msg_iov, message->desc, message->context);
    fi_msg real = *message;
    real.desc = nullptr;
    return message_ops.real->sendmsg(endpoint, &real, flags);
}

ssize_t inject(fid_ep *endpoint, const void *data, size_t size, fi_addr_t peer) {
    static bool noted = false;
    if (!std::exchange(noted, true)) { note("inject"); }
    return message_ops.real->inject(endpoint, data, size, peer);
}

ssize_t receive(fid_ep *endpoint, void *data, size_t size, void *descriptor, fi_addr_t peer,
                void *context) {
    admit({data, size}, descriptor != nullptr ? &descriptor : nullptr, context);
    if (provider().name != "cxi") {
        return message_ops.real->recv(endpoint, data, size, nullptr, peer, context);
    }
    matching.post(endpoint, *message_ops.real, data, context);
    return 0;
}

ssize_t transfer(decltype(fi_ops_rma::readmsg) start, fid_ep *endpoint, const fi_msg_rma &message,
                 uint64_t flags) {
    admit(*message.msg_iov, message.desc, message.context);
    if (provider().name == "opx" && (flags & FI_COMPLETION) == 0) { return 0; } // It never completes.
    const fi_rma_iov remote = regions.translate(*message.rma_iov);
    fi_msg_rma real = message;
    real.desc = nullptr;
    real.rma_iov = &remote;
    return start(endpoint, &real, flags);
}

ssize_t read_unflagged(fid_ep *endpoint, void *data, size_t size, void *descriptor, fi_addr_t peer,
                       uint64_t address, uint64_t key, void *context) {
    const iovec local{data, size};
    const fi_rma_iov remote{address, size, key};
    return transfer(
        rma_ops.real->readmsg, endpoint,
        {&local, descriptor != nullptr ? &descriptor : nullptr, 1, peer, &remote, 1, context, 0}, 0);
}

// ---- Objects ----

int open_endpoint(fid_domain *domain, fi_info * /*info*/, fid_ep **endpoint, void *context) {
    if (const int error = domain_ops.real->endpoint(domain, tcp_offer, endpoint, context)) {
        return error;
    }
    fi_ops_msg &messages = message_ops.apply((*endpoint)->msg);
    messages.sendmsg = send_message;
    messages.inject = inject;
    messages.recv = receive;
    fi_ops_rma &rma = rma_ops.apply((*endpoint)->rma);
    rma.read = read_unflagged;
    rma.readmsg = [](fid_ep *from, const fi_msg_rma *message, uint64_t flags) {
        return transfer(rma_ops.real->readmsg, from, *message, flags);
    };
    rma.writemsg = [](fid_ep *from, const fi_msg_rma *message, uint64_t flags) {
        return transfer(rma_ops.real->writemsg, from, *message, flags);
    };
    return 0;
}

int open_queue(fid_domain *domain, fi_cq_attr *attributes, fid_cq **queue, void *context) {
    note("completions " + std::to_string(attributes->size));
    if (const int error = domain_ops.real->cq_open(domain, attributes, queue, context)) {
        return error;
    }
    if (provider().name == "cxi") {
        queue_ops.apply((*queue)->ops).read = [](fid_cq *from, void *entries, size_t room) {
            return matching.read(from, *queue_ops.real, static_cast<fi_cq_msg_entry *>(entries), room);
        };
    }
    return 0;
}

int open_domain(fid_fabric *fabric, fi_info *info, fid_domain **domain, void *context) {
    note(std::string("open ") + info->domain_attr->name);
    if (const int error = fabric_ops.real->domain(fabric, tcp_offer, domain, context)) { return error; }
    fi_ops_domain &objects = domain_ops.apply((*domain)->ops);
    objects.endpoint = open_endpoint;
    objects.cq_open = open_queue;
    memory_ops.apply((*domain)->mr).reg = [](fid *owner, const void *base, size_t length,
                                             uint64_t access, uint64_t, uint64_t key, uint64_t,
                                             fid_mr **region, void *) {
        return regions.open(*memory_ops.real, owner, {const_cast<void *>(base), length}, access, key,
                            region);
    };
    regions.mode = provider().mr_mode;
    matching.in_hardware = strict::variable("FI_CXI_RX_MATCH_MODE", "hardware") == "hardware";
    return 0;
}

// ---- Offers ----

/// Adapter N is the PCI device 0abc:0N:00.0. These last for good, so copies can share them.
fid_nic *adapter(size_t index) {
    static std::array<fi_bus_attr, 4> buses{};
    static std::array<fid_nic, 4> adapters{};
    static fi_ops ops{};
    ops.size = sizeof ops;
    ops.close = [](fid *) { return 0; };
    ops.control = [](fid *self, int /*FI_DUP*/, void *copy) {
        *static_cast<fid **>(copy) = self;
        return 0;
    };
    buses.at(index).bus_type = FI_BUS_PCI;
    buses.at(index).attr.pci.domain_id = 0xabc;
    buses.at(index).attr.pci.bus_id = index;
    adapters.at(index).fid.ops = &ops;
    adapters.at(index).bus_attr = &buses.at(index);
    return &adapters.at(index);
}

void set_name(char *&field, const std::string &name) {
    free(std::exchange(field, strdup(name.c_str())));
}

/// On an address that leaves the host, if there is one.
fi_info *offer_of_tcp(uint32_t version, const fi_info &wanted) {
    fi_info *hints = REAL(fi_dupinfo)(&wanted);
    set_name(hints->fabric_attr->prov_name, "tcp;ofi_rxm");
    hints->addr_format = FI_SOCKADDR_IN;
    hints->domain_attr->mr_mode = 0;
    fi_info *list = nullptr;
    demand(REAL(fi_getinfo)(version, nullptr, nullptr, 0, hints, &list) == 0, "tcp makes no offer");
    fi_info *offer = REAL(fi_dupinfo)(list);
    REAL(fi_freeinfo)(list);
    REAL(fi_freeinfo)(hints);
    return offer;
}

bool suits(const fi_info &hints) {
    const char *name = hints.fabric_attr->prov_name;
    if (provider().name == "verbs;ofi_rxm" && strict::variable("FI_OFI_RXM_USE_SRX") == "1") {
        return false;
    }
    return (name == nullptr || provider().name == name) && (hints.caps & FI_ATOMIC) == 0 &&
           (provider().mode & ~hints.mode) == 0 &&
           (provider().mr_mode & ~hints.domain_attr->mr_mode) == 0;
}

} // namespace

uint32_t fi_version() { return REAL(fi_version)(); }
const char *fi_strerror(int error) { return REAL(fi_strerror)(error); }
fi_info *fi_dupinfo(const fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(fi_info *info) { REAL(fi_freeinfo)(info); }

int fi_getinfo(uint32_t version, const char * /*node*/, const char * /*service*/, uint64_t /*flags*/,
               const fi_info *hints, fi_info **offers) {
    demand(provider().name != "efa" || version >= std::min<uint32_t>(fi_version(), FI_VERSION(1, 18)),
           "efa is asked for an API before 1.18");
    for (const char *name : {"CXI_FORK_SAFE", "CXI_FORK_SAFE_HP", "FI_PSM3_CONN_TIMEOUT"}) {
        if (getenv(name) != nullptr) { note(std::string(name) + "=" + getenv(name)); }
    }
    if (!suits(*hints)) { return -FI_ENODATA; }

    fi_freeinfo(std::exchange(tcp_offer, offer_of_tcp(version, *hints)));
    const std::string name(provider().name);
    for (size_t index = 0; index < 4; ++index) {
        fi_info &offer = *(*offers = fi_dupinfo(tcp_offer));
        set_name(offer.fabric_attr->prov_name, name);
        set_name(offer.fabric_attr->name, name);
        set_name(offer.domain_attr->name, "nic" + std::to_string(index));
        offer.mode = provider().mode;
        offer.domain_attr->mr_mode = provider().mr_mode;
        offer.nic = adapter(index);
        offers = &offer.next;
    }
    return 0;
}

int fi_fabric(fi_fabric_attr * /*attributes*/, fid_fabric **fabric, void *context) {
    if (const int error = REAL(fi_fabric)(tcp_offer->fabric_attr, fabric, context)) { return error; }
    fabric_ops.apply((*fabric)->ops).domain = open_domain;
    return 0;
}
