// Decides whether to load libfabric at all, loads it, and picks a provider's domain.
#pragma once

#include <rdma/fabric.h>
#include <weft/plugin/transport.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <string>
#include <vector>
#include <weft/kit/import.hpp>

#include "settings.hpp"

namespace weft::libfabric {

/// All else in libfabric's interface is inline.
struct Library {
    explicit Library(const char *file) : library(file) {}

    kit::Import library;
    WEFT_IMPORT(library, fi_, version);
    WEFT_IMPORT(library, fi_, getinfo);
    WEFT_IMPORT(library, fi_, dupinfo);
    WEFT_IMPORT(library, fi_, freeinfo);
    WEFT_IMPORT(library, fi_, fabric);
    WEFT_IMPORT(library, fi_, strerror);
};

/// While this lives, libfabric and the libraries beneath it may be started. They install signal
/// handlers, which it undoes. It also gives some of their variables safer defaults.
class Quarantine {
public:
    Quarantine();
    Quarantine(const Quarantine &) = delete;
    ~Quarantine();

private:
    std::array<struct sigaction, NSIG> handlers_{};
    std::vector<const char *> variables_;
};

/// The providers to try, or an empty string for any. Throws Declined if the job has no use for one.
std::string wanted_provider(const weft_transport_host &host, const Settings &settings);

struct Provider {
    /// Throws Declined if there is no domain of that index.
    Provider(const Settings &settings, const std::string &wanted, uint32_t index);

    /// Whether it, or the provider that it is layered over, has this name.
    [[nodiscard]] bool is(std::string_view name) const;
    [[nodiscard]] bool host_only() const;
    [[nodiscard]] size_t max_transfer() const {
        return std::min(info->ep_attr->max_msg_size, size_t{1} << 30);
    }
    [[nodiscard]] uint32_t protocol() const;

    /// Throws Declined unless that many endpoints fit under `ulimit -l`, each with `own` bytes of ours.
    /// If it finds out for itself, ofi_rxm refuses every send for ever, or crashes as it cleans up.
    void check_memory_can_be_locked(size_t own, size_t endpoints) const;

    Library fi;
    std::unique_ptr<fi_info, void (*)(fi_info *)> info;
    std::string label;
    bool carries_windows = false;
};

} // namespace weft::libfabric
