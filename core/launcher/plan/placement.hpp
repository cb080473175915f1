// Placement: which host and CPUs each rank gets. A pure function; docs/placement.md has the rules.
#pragma once

#include "plan/hosts.hpp"
#include "plan/policy.hpp"

namespace weft::run {

/// What one program of a job asks for.
struct Demand {
    std::optional<int> ranks{}; ///< None: as many as there is room for.
    HostList hosts{};           ///< Those of the job's that it may use, and how far. Empty: all.
};

struct Place {
    uint32_t host = 0;
    uint32_t program = 0;
    std::vector<int> cpus{};  ///< Empty if the rank is not bound.
    bool lacks_cores = false; ///< It was to have cores of its own, and its host has too few.
};

int slots_of(const Host &host, const Policy &policy);

/// A place for each rank, in order. A host whose topology is unknown must have a count of slots, and
/// its ranks are left unbound.
std::vector<Place> place(const HostList &hosts, const std::vector<Demand> &demands,
                         const Policy &policy);

} // namespace weft::run
