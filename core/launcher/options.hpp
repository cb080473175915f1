// The command line.
#pragma once

#include "plan/policy.hpp"

namespace weft::run {

/// One of the parts that colons separate.
struct Context {
    Words argv{};
    std::optional<int> ranks{};
    std::string hosts{};
    std::string directory{};
    Environment exports{};
};

struct Options {
    std::vector<Context> contexts;
    Environment exports; ///< For every context.
    std::string hostfile;
    Policy policy;
    int per_node = 0; ///< Joins `policy` last, since it may come before or after --map-by.
    Words topologies; ///< Each HOSTS=DESCRIPTION.
    std::string launch_agent;
    int launch_seconds = 60;
    int timeout_seconds = 0;
    bool keep_going = false;
    bool tag_output = false;
    bool report_bindings = false;
    bool replace_mpi = false;
    bool dry_run = false;
    bool json = false;
    bool help = false;
    bool version = false;
    Words warnings;
};

/// `environment` supplies the values for -x NAME.
Options parse_options(const Words &arguments, const Environment &environment);

std::string usage();

/// Translates one of Open MPI's --mca parameters.
void apply_mca(Options &options, std::string_view name, std::string_view value);

} // namespace weft::run
