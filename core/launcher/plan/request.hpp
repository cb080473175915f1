// What the command line and the scheduler together ask for.
#pragma once

#include "options/options.hpp"
#include "plan/allocation.hpp"
#include "plan/rankfile.hpp"

namespace weft::run {

struct Request {
    Scheduler scheduler = Scheduler::none;
    HostList hosts;
    std::vector<Demand> demands; ///< One for each context.
    Policy policy;
    std::vector<Pin> pins{}; ///< Empty unless a file gives each rank its place.

    /// Keeps only those of its CPUs that the job may use.
    void set_topology(uint32_t host, std::shared_ptr<const Topology> topology);

    /// A place for each rank, in order.
    [[nodiscard]] std::vector<Place> places() const;

    /// A warning if ranks do not get the cores that were asked for, or else nothing.
    [[nodiscard]] std::string shortage_in(const std::vector<Place> &places) const;

    /// The hosts whose topology the plan depends on. Others are left alone.
    [[nodiscard]] std::vector<uint32_t> hosts_to_survey() const;
};

/// This host comes with its topology, if it is among the hosts.
Request make_request(const Options &options, const Environment &environment);

} // namespace weft::run
