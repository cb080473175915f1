#include "plan/gpus.hpp"

#include <cstdio>

#include "plan/allocation.hpp"
#include "plan/node_list.hpp"

namespace weft::run {
namespace {

/// Of a list such as "gpu:a100:2(IDX:0-1),nic:1(IDX:0)".
int count_gpus(std::string_view resources) {
    constexpr std::string_view mark = "(IDX:";
    int64_t gpus = 0;
    for (const std::string_view item : split(resources, ")")) {
        const size_t start = item.find(mark);
        if (start != item.npos && (item.starts_with("gpu") || item.starts_with(",gpu"))) {
            gpus += std::ssize(parse_list(item.substr(start + mark.size()), max_cpus));
        }
    }
    return static_cast<int>(gpus);
}

} // namespace

bool counts_gpus_for_whole_job(const Environment &environment, int component) {
    return !slurm_variable(environment, "SLURM_GPUS_PER_TASK", component).empty() ||
           !slurm_variable(environment, "SLURM_GPUS", component).empty();
}

std::map<std::string, int> parse_gpus_by_host(std::string_view details) {
    std::map<std::string, int> gpus;
    Words hosts;
    for (const std::string_view field : split(details, " \n")) {
        const std::string_view value = field.substr(field.find('=') + 1);
        if (field.starts_with("Nodes=")) { hosts = expand_node_list(value); }
        if (!field.starts_with("GRES=")) { continue; }
        for (const std::string &host : hosts) { gpus[host] = count_gpus(value); }
    }
    return gpus;
}

std::map<std::string, int> ask_gpus_by_host() {
    FILE *scontrol = popen("exec scontrol --details show job \"$SLURM_JOB_ID\"", "re");
    std::string details;
    for (int c = 0; scontrol != nullptr && (c = getc(scontrol)) != EOF;) {
        details += static_cast<char>(c);
    }
    if (scontrol == nullptr || pclose(scontrol) != 0) {
        refuse("scontrol did not tell where the job's GPUs are");
    }
    return parse_gpus_by_host(details);
}

} // namespace weft::run
