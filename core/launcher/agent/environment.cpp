#include "agent/environment.hpp"

#include <algorithm>

namespace weft::run {
namespace {

bool describes_a_host(std::string_view name) {
    constexpr std::string_view names[] = {"HOST",
                                          "HOSTNAME",
                                          "DISPLAY",
                                          "KRB5CCNAME",
                                          "GPU_DEVICE_ORDINAL",
                                          "SLURM_STEP_GPUS",
                                          "SLURM_GPUS_ON_NODE"};
    constexpr std::string_view prefixes[] = {"SSH_", "XDG_", "HWLOC_", "SLURMD_", "SLINGSHOT_"};
    return std::find(std::begin(names), std::end(names), name) != std::end(names) ||
           std::any_of(std::begin(prefixes), std::end(prefixes),
                       [&](auto prefix) { return name.starts_with(prefix); }) ||
           name.ends_with("_VISIBLE_DEVICES");
}

/// Variables by which a rank would take another launcher, further out, for its own. With
/// SLURM_NODELIST, Intel MPI believes Slurm's placement and not ours; SLURM_JOB_NODELIST stays, and
/// says the same.
bool misleads_a_rank(std::string_view name) {
    return name.starts_with("PMI_") || name.starts_with("PMIX_") ||
           name.starts_with("OMPI_COMM_WORLD_") || name == "_WEFT_RANK_TAKEN" ||
           name == "I_MPI_PMI_LIBRARY" || name == "SLURM_NODELIST";
}

} // namespace

Environment rank_environment(const Environment &host, const Environment &launcher,
                             const Program &program) {
    Environment environment = host;
    for (const auto &[name, value] : launcher) {
        if (!describes_a_host(name) || !host.contains(name)) { environment[name] = value; }
    }
    std::erase_if(environment, [](const auto &variable) { return misleads_a_rank(variable.first); });
    if (program.only_exports) {
        std::erase_if(environment, [](const auto &variable) {
            const std::string &name = variable.first;
            return !describes_a_host(name) && !name.starts_with("WEFT_") &&
                   !lists("HOME LD_LIBRARY_PATH LOGNAME PATH TMPDIR USER", name);
        });
    }
    environment["PWD"] = program.directory;
    for (const auto &[name, value] : program.exports) { environment[name] = value; }
    return environment;
}

} // namespace weft::run
