// This host and this process, before libfabric is loaded: which hardware there is, and what the
// library is to find in its environment.
#pragma once

#include <weft/plugin/transport.h>

#include <csignal>
#include <string>
#include <vector>

#include "settings.hpp"

namespace weft::libfabric {

inline constexpr const char *rxm_over_verbs = "verbs;ofi_rxm";

/// The providers to try, or an empty string for any. Throws Declined if the job has no use for one.
std::string wanted_provider(const weft_transport_host &host, const Settings &settings);

/// Whether there are active verbs adapters, and all are of kinds that openib may have to decline.
bool needs_rxm_over_verbs();

/// This rank's place among those of its host, as far as the launcher tells.
uint64_t local_rank(const weft_transport_host &host);

/// While this lives, libfabric and the libraries beneath it may be started. They install signal
/// handlers, which it undoes. It also gives some of their variables safer defaults.
class Quarantine {
public:
    Quarantine();
    Quarantine(const Quarantine &) = delete;
    ~Quarantine();

    /// Takes back one of those defaults. What the user has set stays.
    void withdraw(const char *variable);

private:
    void suggest(const char *variable, const char *value);

    std::array<struct sigaction, NSIG> handlers_{};
    std::vector<std::string> variables_;
};

} // namespace weft::libfabric
