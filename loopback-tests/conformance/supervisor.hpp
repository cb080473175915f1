// Starts the processes of one trial, relays their meetings, and turns their fate into an outcome.
#pragma once

#include <string>
#include <vector>

#include "options.hpp"
#include "outcome.hpp"

namespace conform {

/// A command that starts ranks, to which the program and its arguments are added.
struct Launcher {
    std::vector<std::string> command{};
    int ranks = 0;         ///< 0 if unknown.
    bool isolated = false; ///< It runs in a network of its own.
};

/// One process for each rank: forked, or with --hosts started by weftrun.
Outcome run_peers(const Options &options, Role role);

/// One job, whose ranks do not meet.
Outcome run_job(const Options &options, const Role &role, const Launcher &launcher);

/// weftrun, for a job that is dealt round `hosts` or, if there are none, runs here.
Launcher weftrun(int ranks, const std::vector<std::string> &hosts);

} // namespace conform
