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
    std::string hostfile{}; ///< Only from a spawn.
    Environment exports{};
    bool is_in_file = false;
    bool only_exports = false; ///< It does not get the launcher's other variables.
};

/// Where ranks' output goes. In a pattern, %r stands for the rank, %h for its host, and %g for its job.
struct OutputOptions {
    std::string tag_pattern{};
    std::string out_pattern{}, err_pattern{}; ///< Files in place of the launcher's streams.
    std::string folder{};                     ///< Gets a folder for each rank.
    bool folder_has_jobs = true;
    bool folder_only = false;
    bool merges_errors = false;
};

/// How agents are started.
enum class Way { automatic, command, fork };

struct Options {
    std::vector<Context> contexts;
    Environment exports; ///< For every context.
    std::string hostfile;
    std::string default_hostfile; ///< For when no hosts are given.
    std::string default_hosts;
    std::string app_file;
    Policy policy;
    Words topologies; ///< Each HOSTS=DESCRIPTION.
    std::string launch_agent;
    Way way = Way::automatic;
    std::string launch_program; ///< Hydra's and Intel's form of `launch_agent`, with the next.
    std::string launch_arguments;
    int launch_seconds = 60;
    int timeout_seconds = 0;
    bool keep_going = false;
    bool tag_output = false;
    OutputOptions output;
    bool has_input = true;
    bool only_exports = false;
    int first_port = 0, port_count = 0;
    bool display_map = false;
    bool report_bindings = false;
    bool replace_mpi = false;
    bool dry_run = false;
    bool json = false;
    bool help = false;
    bool version = false;
    Words warnings;
};

/// `environment` supplies the values for -x NAME, and other launchers' variables.
Options parse_options(const Words &arguments, const Environment &environment);

std::string usage();

/// Applies options that another launcher's stand for. In `form`, {} stands for `value`.
void apply_form(Options &options, const Environment &environment, std::string_view form,
                std::string_view value);

} // namespace weft::run
