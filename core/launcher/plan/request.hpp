// What the command line and the scheduler together ask for.
#pragma once

#include "options.hpp"
#include "plan/allocation.hpp"
#include "plan/placement.hpp"

namespace weft::run {

struct Request {
    Scheduler scheduler = Scheduler::none;
    HostList hosts;
    std::vector<Demand> demands; ///< One for each context.
    Policy policy;

    /// The hosts whose topology the plan depends on. Others are left alone.
    [[nodiscard]] std::vector<uint32_t> hosts_to_survey() const;
};

/// This host comes with its topology, if it is among the hosts.
Request make_request(const Options &options, const Environment &environment);

bool is_this_host(std::string_view name);

} // namespace weft::run
