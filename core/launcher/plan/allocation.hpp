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

/// `component` is -1 unless the job is heterogeneous.
std::string slurm_variable(const Environment &environment, const std::string &name, int component);

/// Whether srun started this process, in a step that may hold only a part of the job's CPUs.
bool in_part_of_slurm_job(const Environment &environment);

/// Refuses a malformed allocation: falling back on this host would overload it in silence.
Allocation read_allocation(const Environment &environment);

} // namespace weft::run
