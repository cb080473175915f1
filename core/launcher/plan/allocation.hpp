// The hosts that a batch scheduler has granted.
#pragma once

#include "plan/hosts.hpp"

namespace weft::run {

enum class Scheduler { none, slurm, pbs, lsf, grid_engine };

struct Allocation {
    Scheduler scheduler = Scheduler::none;
    HostList hosts{};
    int cores_per_rank = 1;
};

/// Refuses a malformed allocation: falling back on this host would overload it in silence.
Allocation read_allocation(const Environment &environment);

} // namespace weft::run
