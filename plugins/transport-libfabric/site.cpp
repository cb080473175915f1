#include "site.hpp"

#include <glob.h>

#include <algorithm>
#include <cstdio>
#include <span>
#include <weft/kit/adapter.hpp>

namespace weft::libfabric {
namespace {

constexpr const char *slingshot = "/sys/class/cxi/*";
constexpr const char *omni_path = "/sys/class/infiniband/hfi1*";

/// Hardware that only libfabric drives, by what its driver puts in sysfs.
constexpr std::array<std::pair<const char *, const char *>, 3> hardware{{
    {"/sys/bus/pci/drivers/efa/*:*", "efa"},
    {slingshot, "cxi"},
    {omni_path, "opx,psm2"},
}};

/// The PCI drivers of adapters that may lack a shared receive queue. The first three are under irdma.
constexpr std::array drivers_without_srq{"i40e", "ice", "idpf", "ionic", "erdma", "mana"};

std::vector<std::string> matches(const std::string &pattern) {
    glob_t found{};
    glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
    const std::unique_ptr<glob_t, void (*)(glob_t *)> owner(&found, globfree);
    return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

bool exists(const std::string &pattern) { return !matches(pattern).empty(); }

/// The number at the start of a file such as "4: ACTIVE", or 0.
int code_in(const std::string &path) {
    const std::unique_ptr<FILE, int (*)(FILE *)> file(fopen(path.c_str(), "re"), fclose);
    int code = 0;
    return file && fscanf(file.get(), "%d", &code) == 1 ? code : 0;
}

bool is_active(const std::string &adapter) {
    constexpr int active = 4;
    return std::ranges::any_of(matches(adapter + "/ports/*/state"),
                               [](const std::string &state) { return code_in(state) == active; });
}

bool may_defy_openib(const std::string &adapter) {
    constexpr int iwarp = 4;
    std::array<char, PATH_MAX> path{};
    const char *driver = realpath((adapter + "/device/driver").c_str(), path.data()) != nullptr
                             ? basename(path.data())
                             : "";
    return code_in(adapter + "/node_type") == iwarp ||
           std::ranges::count(drivers_without_srq, std::string_view(driver)) > 0;
}

} // namespace

std::string wanted_provider(const weft_transport_host &host, const Settings &settings) {
    if (!settings.provider.empty()) { return std::string(settings.provider); }
    if (host.base->requested != 0) { return {}; }
    if ((host.scopes & WEFT_SCOPE_NETWORK) == 0) {
        throw kit::Declined("it was not asked for, and the job has one host");
    }
    for (const auto &[pattern, provider] : hardware) {
        if (exists(pattern)) { return provider; }
    }
    if (needs_rxm_over_verbs()) { return rxm_over_verbs; }
    throw kit::Declined(
        "it was not asked for, and this host has no adapter that needs it, such as EFA, "
        "Slingshot, Omni-Path or iWARP");
}

bool needs_rxm_over_verbs() {
    std::vector<std::string> adapters = matches("/sys/class/infiniband/*");
    std::erase_if(adapters, [](const std::string &adapter) { return !is_active(adapter); });
    return !adapters.empty() && std::ranges::all_of(adapters, may_defy_openib);
}

uint64_t local_rank(const weft_transport_host &host) {
    // Innermost first: weftrun, Hydra and mpirun may run inside a step of Slurm.
    for (const char *name :
         {"MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID", "SLURM_LOCALID"}) {
        if (const char *text = getenv(name)) { return std::strtoul(text, nullptr, 10); }
    }
    return host.self.rank;
}

Quarantine::Quarantine() {
    for (int signal = 1; signal < NSIG; ++signal) { sigaction(signal, nullptr, &handlers_[signal]); }
    // Under ulimit -f, the provider shm then fails to make its file, and does not kill the process.
    std::signal(SIGXFSZ, SIG_IGN);

    // libfabric's cache of registrations hooks malloc and munmap. But opx opens no domain without it,
    // and cxi would pin a buffer for every message.
    if (!exists(slingshot) && !exists(omni_path)) {
        suggest("FI_MR_CACHE_MONITOR", "disabled");
        suggest("FI_MR_CACHE_MAX_COUNT", "0");
    }
    // Otherwise ofi_rxm over verbs posts buffers for each peer, even to a connection that it has freed.
    suggest("FI_OFI_RXM_USE_SRX", "1");
    // Matching in hardware alone, cxi aborts when unexpected messages have used up the adapter's lists.
    suggest("FI_CXI_RX_MATCH_MODE", "hybrid");
    // These abort when a dial takes longer.
    suggest("FI_PSM2_CONN_TIMEOUT", "600");
    suggest("FI_PSM3_CONN_TIMEOUT", "600");

    // On older kernels efa aborts in a fork, and cxi loses the parent's pages. efa tests the kernel
    // itself, while cxi would keep the pages from the child on any.
    suggest("FI_EFA_FORK_SAFE", "1");
    if (!kit::fork_copies_pinned_pages()) {
        suggest("CXI_FORK_SAFE", "1");
        suggest("CXI_FORK_SAFE_HP", "1");
    }
}

Quarantine::~Quarantine() {
    for (const std::string &name : variables_) { unsetenv(name.c_str()); }
    for (int signal = 1; signal < NSIG; ++signal) {
        struct sigaction now{};
        if (sigaction(signal, nullptr, &now) == 0 && now.sa_handler != handlers_[signal].sa_handler) {
            sigaction(signal, &handlers_[signal], nullptr);
        }
    }
}

void Quarantine::suggest(const char *variable, const char *value) {
    if (getenv(variable) == nullptr && setenv(variable, value, 0) == 0) {
        variables_.emplace_back(variable);
    }
}

void Quarantine::withdraw(const char *variable) {
    if (std::erase(variables_, variable) > 0) { unsetenv(variable); }
}

} // namespace weft::libfabric
