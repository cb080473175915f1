#include "provider.hpp"

#include <fmt/core.h>
#include <glob.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <tuple>

namespace weft::libfabric {
namespace {

using InfoList = std::unique_ptr<fi_info, void (*)(fi_info *)>;

constexpr const char *slingshot = "/sys/class/cxi/*";
constexpr const char *omni_path = "/sys/class/infiniband/hfi1*";

/// Hardware that only libfabric drives, by what its driver puts in sysfs.
constexpr std::array<std::pair<const char *, const char *>, 3> hardware{{
    {"/sys/bus/pci/drivers/efa/*:*", "efa"},
    {slingshot, "cxi"},
    {omni_path, "opx,psm2"},
}};

/// What libfabric sees of these unless the user has set them.
constexpr std::array<std::pair<const char *, const char *>, 6> library_defaults{{
    // Its cache of registrations hooks malloc and munmap.
    {"FI_MR_CACHE_MONITOR", "disabled"},
    {"FI_MR_CACHE_MAX_COUNT", "0"},
    // Otherwise ofi_rxm over verbs posts buffers for each peer, even to a connection that it has freed.
    {"FI_OFI_RXM_USE_SRX", "1"},
    // On older kernels, efa aborts in a fork, and cxi loses the parent's pages.
    {"FI_EFA_FORK_SAFE", "1"},
    {"CXI_FORK_SAFE", "1"},
    // psm2 aborts when a dial takes longer.
    {"FI_PSM2_CONN_TIMEOUT", "600"},
}};

bool exists(const char *pattern) {
    glob_t found{};
    const bool any = glob(pattern, GLOB_NOSORT, nullptr, &found) == 0;
    globfree(&found);
    return any;
}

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
    const uint32_t version =
        std::min<uint32_t>(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), fi.version());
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

/// From the first of the listed providers that this host has.
InfoList first_offer(const Library &fi, std::string_view providers, std::string_view domain) {
    for (uint32_t place = 0;; ++place) {
        const std::string provider(list_item(providers, place));
        try {
            InfoList info(fi.dupinfo(&choose(*offers(fi, provider), provider, domain)), fi.freeinfo);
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

Quarantine::Quarantine() {
    for (int signal = 1; signal < NSIG; ++signal) { sigaction(signal, nullptr, &handlers_[signal]); }
    // Under ulimit -f, the provider shm then fails to make its file, and does not kill the process.
    std::signal(SIGXFSZ, SIG_IGN);
    // opx opens no domain without the cache, and cxi would pin a buffer for every message.
    const bool needs_cache = exists(slingshot) || exists(omni_path);
    for (const auto &[name, value] : library_defaults) {
        if (needs_cache && std::string_view(name).starts_with("FI_MR_CACHE")) { continue; }
        if (getenv(name) == nullptr && setenv(name, value, 0) == 0) { variables_.push_back(name); }
    }
}

Quarantine::~Quarantine() {
    for (const char *name : variables_) { unsetenv(name); }
    for (int signal = 1; signal < NSIG; ++signal) {
        struct sigaction now{};
        if (sigaction(signal, nullptr, &now) == 0 && now.sa_handler != handlers_[signal].sa_handler) {
            sigaction(signal, &handlers_[signal], nullptr);
        }
    }
}

std::string wanted_provider(const weft_transport_host &host, const Settings &settings) {
    if (!settings.provider.empty()) { return std::string(settings.provider); }
    if (host.base->requested != 0) { return {}; }
    if ((host.scopes & WEFT_SCOPE_NETWORK) == 0) {
        throw kit::Declined("it was not asked for, and the job has one host");
    }
    for (const auto &[pattern, provider] : hardware) {
        if (exists(pattern)) { return provider; }
    }
    throw kit::Declined(
        "it was not asked for, and this host has no EFA, Slingshot or Omni-Path adapter");
}

Provider::Provider(const Settings &settings, const std::string &wanted, uint32_t index)
    : fi(library_for(settings, index)),
      info(first_offer(fi, wanted, list_item(settings.domains, index))),
      label(fmt::format("{}:{}", info->fabric_attr->prov_name, info->domain_attr->name)) {
    // Not every provider checks keys, or says when it has refused one: shm does neither.
    const bool tested = is("tcp") || is("net") || is("verbs");
    if (settings.windows == Windows::never || (settings.windows == Windows::tested && !tested)) {
        return;
    }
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

void Provider::check_memory_can_be_locked(size_t own, size_t endpoints) const {
    if (std::string_view(info->fabric_attr->prov_name) != "verbs;ofi_rxm") { return; }
    const size_t need = endpoints * (own + locked_by_rxm());
    // This is held to the same limit and privilege as a registration, but takes no pages.
    void *trial = mmap(nullptr, need, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (trial != MAP_FAILED) {
        munmap(trial, need);
        return;
    }
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    throw kit::Declined(fmt::format("{}: cannot lock {} KiB under a limit of {} KiB; raise `ulimit -l`",
                                    label, need / 1024, limit.rlim_cur / 1024));
}

bool Provider::host_only() const { return stays_on_host(*info); }

uint32_t Provider::protocol() const {
    // Wire formats, and shm's layout, change between releases without notice.
    uint32_t digest = 0;
    for (const char letter :
         fmt::format("{} {} {} {} {}", info->fabric_attr->prov_name, fi.version(),
                     info->ep_attr->protocol, info->ep_attr->protocol_version, info->addr_format)) {
        digest = digest * 131 + letter;
    }
    return digest;
}

} // namespace weft::libfabric
