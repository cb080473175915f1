#include "provider.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <tuple>
#include <weft/kit/adapter.hpp>

#include "spread.hpp"

namespace weft::libfabric {
namespace {

using InfoList = std::unique_ptr<fi_info, void (*)(fi_info *)>;

bool stays_on_host(const fi_info &info) {
    if (std::string_view(info.fabric_attr->prov_name) == "shm") { return true; }
    if (info.src_addr != nullptr && info.addr_format == FI_SOCKADDR_IN) {
        return ntohl(static_cast<const sockaddr_in *>(info.src_addr)->sin_addr.s_addr) >> 24 == 127;
    }
    return info.src_addr != nullptr && info.addr_format == FI_SOCKADDR_IN6 &&
           IN6_IS_ADDR_LOOPBACK(&static_cast<const sockaddr_in6 *>(info.src_addr)->sin6_addr);
}

/// The endpoints that can do what messages need, and `more`. The plugin copes with each mode that it
/// lists here.
InfoList offers(const Library &fi, const std::string &provider, uint64_t more = 0) {
    const InfoList hints(fi.dupinfo(nullptr), fi.freeinfo);
    if (!hints) { throw std::bad_alloc(); }
    hints->caps = FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_REMOTE_READ | more;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = provider.empty() ? nullptr : strdup(provider.c_str());

    fi_info *first = nullptr;
    // Below 1.18, whose structures are those of 1.17, efa emulates reads on some adapters and aborts on
    // others.
    constexpr uint32_t known =
        std::max(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), FI_VERSION(1, 18));
    const uint32_t version = std::min(known, fi.version());
    if (const int error = fi.getinfo(version, nullptr, nullptr, 0, hints.get(), &first)) {
        throw kit::Declined(fmt::format(
            "libfabric {}.{} has no provider{}{} with reliable datagrams and RMA on this host ({})",
            FI_MAJOR(fi.version()), FI_MINOR(fi.version()), provider.empty() ? "" : " ", provider,
            fi.strerror(-error)));
    }
    return {first, fi.freeinfo};
}

/// Empty if the list is shorter.
std::string_view list_item(std::string_view list, uint32_t index) {
    constexpr std::string_view separators = ", \t\r";
    for (;; --index) {
        list.remove_prefix(std::min(list.find_first_not_of(separators), list.size()));
        const std::string_view item = list.substr(0, list.find_first_of(separators));
        if (index == 0 || item.empty()) { return item; }
        list.remove_prefix(item.size());
    }
}

const fi_info &choose(const fi_info &first, std::string_view provider, std::string_view domain) {
    // A request for "net" also brings "net;ofi_rxm", and one for "verbs" only its layered forms.
    const auto merit = [&](const fi_info &info) {
        return std::pair(!stays_on_host(info), provider == info.fabric_attr->prov_name);
    };
    const fi_info *best = nullptr;
    for (const fi_info *info = &first; info != nullptr; info = info->next) {
        if (!domain.empty() && domain != info->domain_attr->name) { continue; }
        // This bare form of efa sends one packet at most, whatever its max_msg_size says.
        if (std::string_view(info->fabric_attr->name) == "efa-direct") { continue; }
        if (best == nullptr || merit(*info) > merit(*best)) { best = info; }
    }
    if (best == nullptr) {
        throw kit::Declined(fmt::format("{} has no domain {}; `fi_info -t FI_EP_RDM` lists them",
                                        first.fabric_attr->prov_name, domain));
    }
    return *best;
}

/// Its folder in sysfs, or an empty string.
std::string pci_device(const fi_info &info) {
    const fi_bus_attr *bus = info.nic != nullptr ? info.nic->bus_attr : nullptr;
    if (bus == nullptr || bus->bus_type != FI_BUS_PCI) { return {}; }
    const fi_pci_attr &pci = bus->attr.pci;
    return fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id, pci.bus_id,
                       pci.device_id, pci.function_id);
}

/// Spreads a host's ranks over the adapters that are like `best`, each to one that is near it. That is
/// only for fabrics on which any adapter reaches any other: those of verbs may be on separate networks.
const fi_info *spread(const fi_info &best, uint64_t local_rank) {
    using Text = std::string_view;
    const Text provider = best.fabric_attr->prov_name;
    if (provider != "cxi" && provider != "efa" && provider != "opx") { return &best; }

    std::vector<const fi_info *> all;
    std::vector<const fi_info *> near;
    for (const fi_info *info = &best; info != nullptr; info = info->next) {
        const auto same_domain = [&](const fi_info *other) {
            return Text(other->domain_attr->name) == info->domain_attr->name;
        };
        if (provider != info->fabric_attr->prov_name ||
            Text(best.fabric_attr->name) != info->fabric_attr->name ||
            std::ranges::any_of(all, same_domain)) {
            continue;
        }
        all.push_back(info);
        if (kit::is_near(pci_device(*info))) { near.push_back(info); }
    }
    const auto &choice = near.empty() ? all : near;
    return choice[adapter_for(local_rank, choice.size())];
}

/// From the first of the listed providers that this host has.
InfoList first_offer(const Library &fi, std::string_view providers, std::string_view domain,
                     uint64_t local_rank, Quarantine &quarantine) {
    try {
        if (needs_rxm_over_verbs()) { offers(fi, rxm_over_verbs); }
    } catch (const kit::Declined &) {
        // It hides an adapter that has no shared receive queue.
        quarantine.withdraw("FI_OFI_RXM_USE_SRX");
    }
    for (uint32_t place = 0;; ++place) {
        const std::string provider(list_item(providers, place));
        try {
            const InfoList list = offers(fi, provider);
            const fi_info &best = choose(*list, provider, domain);
            InfoList info(fi.dupinfo(domain.empty() ? spread(best, local_rank) : &best), fi.freeinfo);
            if (!info) { throw std::bad_alloc(); }
            return info;
        } catch (const kit::Declined &) {
            if (list_item(providers, place + 1).empty()) { throw; }
        }
    }
}

/// The same endpoint with further capabilities, or null. To ask for them at once could bring another
/// provider or protocol, and messages would then be slower, or not reach an older peer.
InfoList widened(const Library &fi, const fi_info &narrow, uint64_t more) {
    const auto identity = [](const fi_info &info) {
        using Text = std::string_view;
        return std::tuple(Text(info.fabric_attr->prov_name), Text(info.fabric_attr->name),
                          Text(info.domain_attr->name), info.addr_format, info.ep_attr->protocol,
                          info.ep_attr->protocol_version,
                          Text(static_cast<const char *>(info.src_addr), info.src_addrlen));
    };
    try {
        const InfoList list = offers(fi, narrow.fabric_attr->prov_name, more);
        for (const fi_info *info = list.get(); info != nullptr; info = info->next) {
            if (identity(*info) == identity(narrow)) { return {fi.dupinfo(info), fi.freeinfo}; }
        }
    } catch (const kit::Declined &) { // NOLINT(bugprone-empty-catch): there is none
    }
    return {nullptr, fi.freeinfo};
}

/// Declines before anything is loaded if there can be no such device.
const char *library_for(const Settings &settings, uint32_t index) {
    if (index > 0 && list_item(settings.domains, index).empty()) {
        throw kit::Declined("there is no further domain");
    }
    return settings.library;
}

size_t library_setting(const char *name, size_t preset) {
    const char *text = getenv(name);
    return text != nullptr ? std::strtoul(text, nullptr, 0) : preset;
}

bool cache_is_on() {
    const char *monitor = getenv("FI_MR_CACHE_MONITOR");
    return library_setting("FI_MR_CACHE_MAX_COUNT", 1) != 0 &&
           (monitor == nullptr || std::string_view(monitor) != "disabled");
}

/// ofi_rxm registers its buffers 1,024 at a time: enough for its receives, and one lot for sends.
size_t locked_by_rxm() {
    constexpr size_t lot = 1024;
    constexpr size_t header = 512;
    const size_t lots = (library_setting("FI_OFI_RXM_MSG_RX_SIZE", 4096) + lot - 1) / lot + 1;
    return lots * lot * (library_setting("FI_OFI_RXM_BUFFER_SIZE", 16384) + header);
}

} // namespace

Provider::Provider(const Settings &settings, const std::string &wanted, uint32_t index,
                   uint64_t local_rank, Quarantine &quarantine)
    : fi(library_for(settings, index)),
      info(first_offer(fi, wanted, list_item(settings.domains, index), local_rank, quarantine)),
      label(fmt::format("{}:{}", info->fabric_attr->prov_name, info->domain_attr->name)),
      pins_each_time_((info->domain_attr->mr_mode & (FI_MR_LOCAL | FI_MR_ALLOCATED)) != 0 &&
                      !cache_is_on()) {
    // Not every provider checks keys, or says when it has refused one: shm does neither.
    if (!applies(settings.windows, is("tcp") || is("net") || is("verbs"))) { return; }
    // With atomics, ofi_rxm refuses a second registration that the cache gives the same key.
    for (const uint64_t atomics : {uint64_t{cache_is_on() ? 0 : FI_ATOMIC}, uint64_t{0}}) {
        if (InfoList wide = widened(fi, *info, FI_WRITE | FI_REMOTE_WRITE | atomics)) {
            info = std::move(wide);
            carries_windows = true;
            break;
        }
    }
}

bool Provider::is(std::string_view name) const {
    const std::string_view full = info->fabric_attr->prov_name;
    return full.substr(0, full.find(';')) == name;
}

size_t Provider::locked() const {
    return std::string_view(info->fabric_attr->prov_name) == rxm_over_verbs ? locked_by_rxm() : 0;
}

void Provider::check_memory_can_be_locked(size_t own, size_t endpoints) const {
    if (locked() == 0) { return; }
    const size_t need = endpoints * (own + locked());
    // This is held to the same limit and privilege as a registration, but takes no pages.
    void *trial = mmap(nullptr, need, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (trial != MAP_FAILED) {
        munmap(trial, need);
        return;
    }
    throw kit::Declined(fmt::format("{}: cannot lock {} KiB under a limit of {} KiB; raise `ulimit -l`",
                                    label, need / 1024, kit::lock_limit() / 1024));
}

bool Provider::host_only() const { return stays_on_host(*info); }

uint32_t Provider::protocol() const {
    // Wire formats, and shm's layout, change between releases without notice.
    std::string terms =
        fmt::format("{} {} {} {} {}", info->fabric_attr->prov_name, fi.version(),
                    info->ep_attr->protocol, info->ep_attr->protocol_version, info->addr_format);
    // Slingshot carries nothing between virtual networks, and cxi joins only the first of the list.
    if (const char *networks = getenv("SLINGSHOT_VNIS"); networks != nullptr && is("cxi")) {
        terms += fmt::format(" {}", list_item(networks, 0));
    }
    uint32_t digest = 0;
    for (const char letter : terms) { digest = digest * 131 + letter; }
    return digest;
}

} // namespace weft::libfabric
