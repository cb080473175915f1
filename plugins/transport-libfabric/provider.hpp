// Loads libfabric, and picks a provider's domain.
#pragma once

#include <rdma/fabric.h>
#include <weft/plugin/transport.h>

#include <algorithm>
#include <memory>
#include <string>
#include <weft/kit/import.hpp>

#include "site.hpp"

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

struct Provider {
    /// Throws Declined if there is no domain of that index.
    Provider(const Settings &settings, const std::string &wanted, uint32_t index, uint64_t local_rank,
             Quarantine &quarantine);

    /// Whether it, or the provider that it is layered over, has this name.
    [[nodiscard]] bool is(std::string_view name) const;
    [[nodiscard]] bool host_only() const;
    [[nodiscard]] size_t max_transfer() const {
        return std::min(info->ep_attr->max_msg_size, size_t{1} << 30);
    }
    [[nodiscard]] uint32_t protocol() const;

    /// Whether to register memory is to pin it, with no cache of libfabric's in between.
    [[nodiscard]] bool pins_each_time() const { return pins_each_time_; }

    /// The bytes that it pins for each endpoint, as far as is known.
    [[nodiscard]] size_t locked() const;

    /// Throws Declined unless that many endpoints fit under `ulimit -l`, each with `own` bytes of ours.
    /// If it finds out for itself, ofi_rxm refuses every send for ever, or crashes as it cleans up.
    void check_memory_can_be_locked(size_t own, size_t endpoints) const;

    Library fi;
    std::unique_ptr<fi_info, void (*)(fi_info *)> info;
    std::string label;
    bool carries_windows = false;

private:
    bool pins_each_time_;
};

} // namespace weft::libfabric
