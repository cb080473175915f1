// Finds out a topology, and which CPUs a process may use.
#pragma once

#include <sched.h>

#include "plan/topology.hpp"

namespace weft::run {

/// This host as hwloc sees it, which HWLOC_SYNTHETIC and HWLOC_XMLFILE can change.
Topology survey_host();

/// Only this host's cores and packages. hwloc's discovery takes longer than the rest of a small job's
/// start, and the default policy needs no more than this.
Topology survey_cores();

/// From an hwloc XML file or synthetic description.
Topology load_topology(const std::string &description);

/// An affinity mask with room for every CPU that we support.
class CpuSet {
public:
    static constexpr size_t bytes = max_cpus / 8;

    explicit CpuSet(const std::vector<int> &cpus = {});
    static CpuSet of_this_process();

    cpu_set_t *get() { return sets_.data(); }
    [[nodiscard]] bool has(int cpu) const { return CPU_ISSET_S(cpu, bytes, sets_.data()); }
    [[nodiscard]] std::vector<int> list() const;

private:
    std::array<cpu_set_t, bytes / sizeof(cpu_set_t)> sets_{};
};

} // namespace weft::run
