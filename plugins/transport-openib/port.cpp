#include "port.hpp"

#include <fmt/core.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <set>
#include <weft/kit/latest.hpp>

#include "queues.hpp"

namespace weft::openib {
namespace {

bool host_has_adapters() {
    glob_t found{};
    const bool any = glob("/sys/class/infiniband/*", GLOB_NOSORT, nullptr, &found) == 0;
    globfree(&found);
    return any;
}

std::string sysfs_folder(const ibv_device &adapter) {
    return fmt::format("/sys/class/infiniband/{}", adapter.name);
}

/// Where a site has set up a lossless queue for RoCE, it tells the adapter's driver the class.
uint8_t traffic_class_of(const Port &port) {
    const std::string path =
        fmt::format("{}/tc/{}/traffic_class", sysfs_folder(*port.adapter), port.number);
    const std::unique_ptr<FILE, int (*)(FILE *)> file(fopen(path.c_str(), "re"), fclose);
    uint8_t value = 0;
    return port.gid.fabric == Fabric::roce_v2 && file &&
                   fscanf(file.get(), "Global tclass=%hhu", &value) == 1
               ? value
               : 0;
}

/// AMD's PCIe controllers reach the link's rate only if they may reorder writes.
bool relaxes_ordering(RelaxedOrdering wanted) {
#if defined(__x86_64__)
    if (wanted == RelaxedOrdering::automatic) { return __builtin_cpu_is("amd"); }
#endif
    return wanted == RelaxedOrdering::always;
}

ibv_port_attr query_port(ibv_context *context, uint8_t number) {
    ibv_port_attr attributes{};
    require(verbs().query_port(context, number, reinterpret_cast<_compat_ibv_port_attr *>(&attributes)),
            "ibv_query_port");
    return attributes;
}

std::vector<GidEntry> gid_table(const Port &port) {
    // The call returns the entries of all ports, and fails unless there is room for them.
    size_t room = 0;
    for (unsigned number = 1; number <= port.limits.phys_port_cnt; ++number) {
        room += query_port(port.context.get(), number).gid_tbl_len;
    }
    std::vector<ibv_gid_entry> entries(room);
    const ssize_t count =
        verbs().query_gid_table(port.context.get(), entries.data(), room, 0, sizeof(ibv_gid_entry));
    require(count < 0 ? static_cast<int>(-count) : 0, "ibv_query_gid_table");
    entries.resize(count);

    std::vector<GidEntry> table;
    for (const ibv_gid_entry &entry : entries) {
        if (entry.port_num != port.number) { continue; }
        const Fabric fabric = port.attributes.link_layer != IBV_LINK_LAYER_ETHERNET ? Fabric::infiniband
                              : entry.gid_type == IBV_GID_TYPE_ROCE_V2              ? Fabric::roce_v2
                                                                                    : Fabric::roce_v1;
        table.push_back({std::bit_cast<Gid>(entry.gid), fabric, entry.gid_index, entry.ndev_ifindex});
    }
    return table;
}

void join_partition(Port &port, std::optional<uint16_t> wanted) {
    for (uint16_t index = 0; index < port.attributes.pkey_tbl_len; ++index) {
        __be16 entry = 0;
        if (verbs().query_pkey(port.context.get(), port.number, index, &entry) != 0) { continue; }
        const uint16_t pkey = ntohs(entry);
        const uint16_t partition = pkey & ~full_member;
        if (partition == 0 || partition != wanted.value_or(partition)) { continue; }
        // Two limited members cannot talk, so a full membership is the better.
        const bool full = (pkey & full_member) != 0;
        if (full || port.pkey == 0) {
            port.pkey = pkey;
            port.pkey_index = index;
        }
        if (full) { break; }
    }
    if (port.pkey == 0) {
        throw kit::Declined(wanted ? fmt::format("{} is not in partition {:#06x}", port.label, *wanted)
                                   : fmt::format("{} is in no partition", port.label));
    }
}

} // namespace

/// The usable ports, best first, and for each of the others a reason.
class Survey : public kit::Latest<Survey> {
public:
    explicit Survey(const Settings &settings)
        : filter_(settings.devices), partition_(parse_partition(settings.pkey)),
          gid_index_(settings.gid_index) {
        if (!host_has_adapters()) { throw kit::Declined("this host has no RDMA device"); }
        check_memory_can_be_locked(settings);

        int count = 0;
        adapters_.reset(verbs(settings.library).get_device_list(&count));
        if (!adapters_ || count == 0) {
            throw kit::Declined("libibverbs can use none of this host's RDMA devices; it needs their "
                                "providers, and access to /dev/infiniband");
        }
        // Before Linux 5.12, a fork could move the parent's registered pages away from the adapter.
        if (verbs().is_fork_initialized() == IBV_FORK_DISABLED) { verbs().fork_init(); }

        for (ibv_device *adapter : std::span(adapters_.get(), count)) { visit(*adapter, count > 1); }
        if (usable_.empty()) { throw kit::Declined(fmt::format("no usable port ({})", reasons_)); }
        rank();
    }

    [[nodiscard]] size_t ports() const { return usable_.size(); }

    Port take(uint32_t index) {
        if (index >= usable_.size()) { throw kit::Declined("there is no further port"); }
        Port port = usable_[index];
        // Two ports of one context would take each other's events.
        if (!taken_.insert(port.adapter).second) {
            ibv_context *another = verbs().open_device(port.adapter);
            if (another == nullptr) { throw kit::Declined(port.label + " cannot be opened again"); }
            port.context = Owned<ibv_context>(another);
        }
        return port;
    }

private:
    void visit(ibv_device &adapter, bool one_of_several) {
        noting(adapter.name, [&] {
            if (adapter.transport_type != IBV_TRANSPORT_IB) {
                throw kit::Declined(fmt::format("{} is neither InfiniBand nor RoCE", adapter.name));
            }
            Port port;
            port.adapter = &adapter;
            port.context = own(verbs().open_device(&adapter), "ibv_open_device");
            require(verbs().query_device(port.context.get(), &port.limits), "ibv_query_device");
            port.merit.near = one_of_several && kit::is_near(sysfs_folder(adapter) + "/device");
            for (unsigned number = 1; number <= port.limits.phys_port_cnt; ++number) {
                noting(adapter.name, [&] { usable_.push_back(examine(port, adapter.name, number)); });
            }
        });
    }

    void rank() {
        if (!filter_.names_ports()) {
            uint64_t best = 0;
            for (const Port &port : usable_) { best = std::max(best, port.merit.rate); }
            std::erase_if(usable_,
                          [&](const Port &port) { return is_too_slow(port.merit.rate, best); });
        }
        std::sort(usable_.begin(), usable_.end(), [](const Port &a, const Port &b) {
            return better(a.merit, b.merit) ||
                   (!better(b.merit, a.merit) && strverscmp(a.label.c_str(), b.label.c_str()) < 0);
        });
    }

    template <class Body> void noting(const char *adapter, Body body) {
        const char *separator = reasons_.empty() ? "" : "; ";
        try {
            body();
        } catch (const kit::Declined &reason) {
            reasons_ += fmt::format("{}{}", separator, reason.what());
        } catch (const std::system_error &error) {
            reasons_ += fmt::format("{}{}: {}", separator, adapter, error.what());
        }
    }

    Port examine(Port port, const char *adapter, uint8_t number) const {
        port.number = number;
        port.label = fmt::format("{}:{}", adapter, number);
        const auto place = filter_.place(adapter, number);
        if (!place) {
            throw kit::Declined(port.label + " is not selected by WEFT_TRANSPORT_OPENIB_DEVICES");
        }
        if (const std::string why = port.trouble(); !why.empty()) { throw kit::Declined(why); }
        if (port.limits.max_srq == 0 || port.limits.max_qp_rd_atom == 0) {
            throw kit::Declined(port.label + " lacks shared receive queues or RDMA reads");
        }
        port.attributes = query_port(port.context.get(), number);
        const auto gid = choose_gid(gid_table(port), gid_index_);
        if (!gid) {
            throw kit::Declined(gid_index_ < 0
                                    ? port.label + " has no GID"
                                    : fmt::format("{} has no GID at index {}", port.label, gid_index_));
        }
        port.gid = *gid;
        join_partition(port, partition_);
        port.merit.place = *place;
        port.merit.rate = link_rate(port.attributes.active_width, port.attributes.active_speed);
        return port;
    }

    PortFilter filter_;
    std::optional<uint16_t> partition_;
    int gid_index_;
    Owned<ibv_device *> adapters_;
    std::vector<Port> usable_;
    std::string reasons_;
    std::set<const ibv_device *> taken_; ///< A port of each has the survey's context.
};

Port Port::open(const Settings &settings, uint32_t scopes, uint32_t index) {
    // The host opens the ports one after another, and one survey serves them all.
    std::shared_ptr<Survey> survey = index > 0 ? Survey::find() : nullptr;
    if (!survey) { survey = std::make_shared<Survey>(settings); }

    Port port = survey->take(index);
    port.survey = survey;
    port.traffic_class = settings.traffic_class < 0 ? traffic_class_of(port) : settings.traffic_class;
    port.ordering = relaxes_ordering(settings.relaxed_ordering) ? IBV_ACCESS_RELAXED_ORDERING : 0;
    port.receive_depth = settings.receive_depth;
    if (port.receive_depth == 0) {
        // A job on one host seldom uses the port at all.
        const uint64_t limit = (scopes & WEFT_SCOPE_NETWORK) != 0 ? kit::lock_limit() : 0;
        port.receive_depth =
            std::min<uint32_t>(scaled_receive_depth(limit, survey->ports()), port.limits.max_srq_wr);
    }
    return port;
}

std::string Port::trouble() const {
    const ibv_port_state state = query_port(context.get(), number).state;
    if (state == IBV_PORT_ACTIVE || state == IBV_PORT_ACTIVE_DEFER) { return {}; }
    if (state == IBV_PORT_DOWN) { return label + " is down"; }
    return fmt::format("{} is {}, and waits for a subnet manager", label,
                       verbs().port_state_str(state));
}

std::vector<InterfaceAddress> interface_addresses() {
    const auto as_gid = [](const sockaddr *address) {
        if (address->sa_family == AF_INET6) {
            return std::bit_cast<Gid>(reinterpret_cast<const sockaddr_in6 *>(address)->sin6_addr);
        }
        Gid gid{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
        std::memcpy(&gid[12], &reinterpret_cast<const sockaddr_in *>(address)->sin_addr, 4);
        return gid;
    };
    ifaddrs *first = nullptr;
    kit::check(getifaddrs(&first), "getifaddrs");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> list(first, freeifaddrs);

    std::vector<InterfaceAddress> addresses;
    for (const ifaddrs *entry = first; entry != nullptr; entry = entry->ifa_next) {
        const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
        if ((family != AF_INET && family != AF_INET6) || (entry->ifa_flags & IFF_LOOPBACK) != 0) {
            continue;
        }
        uint8_t prefix = family == AF_INET ? 80 : 0; // The mapping's own ones add 16.
        for (const uint8_t byte : as_gid(entry->ifa_netmask)) { prefix += std::popcount(byte); }
        addresses.push_back({as_gid(entry->ifa_addr), prefix, if_nametoindex(entry->ifa_name)});
    }
    return addresses;
}

Address address_of(const Port &port, Manager manager) {
    const bool roce = port.gid.fabric != Fabric::infiniband;
    // On InfiniBand, a GID other than the port's first can only be named in the routing header.
    const bool global =
        roce || port.gid.index != 0 || (port.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
    Address address{.manager = manager,
                    .fabric = port.gid.fabric,
                    .global = global,
                    .lid = port.attributes.lid,
                    .pkey = port.pkey,
                    .gid = port.gid.gid};
    if (roce) {
        for (const InterfaceAddress &local : interface_addresses()) {
            if (local.ip == address.gid) { address.prefix = local.prefix; }
        }
    } else {
        address.sm_lid = port.attributes.sm_lid;
        address.gigabits = port.merit.rate / 125'000'000;
    }
    return address;
}

} // namespace weft::openib
