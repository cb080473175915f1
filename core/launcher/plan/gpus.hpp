// The GPUs that a Slurm job has on each host.
#pragma once

#include "plan/hosts.hpp"

namespace weft::run {

/// Whether they were asked for by task, or in all. A step then gets only some, unless it asks by host.
bool counts_gpus_for_whole_job(const Environment &environment, int component);

/// From what `scontrol --details show job` prints.
std::map<std::string, int> parse_gpus_by_host(std::string_view details);

/// For the job that this process is in.
std::map<std::string, int> ask_gpus_by_host();

} // namespace weft::run
