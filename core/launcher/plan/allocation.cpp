#include "plan/allocation.hpp"

#include <algorithm>

#include "plan/user_files.hpp"

namespace weft::run {
namespace {

/// The scheduler's spelling is kept, since its own launch command may mind letter case.
Host granted_host(std::string_view name, int64_t slots) {
    Host host = parse_host(name);
    host.slots = slots;
    return host;
}

/// Adds the hosts of a job, or of one of its components.
void add_slurm_hosts(HostList &hosts, const Environment &environment, int component) {
    const auto variable = [&](const char *name) {
        return slurm_variable(environment, name, component);
    };
    const Words names = expand_node_list(variable("SLURM_JOB_NODELIST"));
    // A step overwrites the counts of tasks with its own.
    const bool by_cpus = in_part_of_slurm_job(environment);
    const char *source = by_cpus ? "SLURM_JOB_CPUS_PER_NODE" : "SLURM_TASKS_PER_NODE";
    std::vector<int> counts;
    try {
        counts = expand_counts(variable(source));
    } catch (const Refusal &refusal) { refuse("in {}, {}", source, refusal.what()); }
    if (names.size() != counts.size()) {
        refuse("it has {}, but {}={} has {}", count_of(std::ssize(names), "host"), source,
               quote(variable(source)), count_of(std::ssize(counts), "count"));
    }
    const int64_t each =
        by_cpus ? std::max<int64_t>(1, to_number(variable("SLURM_CPUS_PER_TASK")).value_or(1)) : 1;
    for (size_t i = 0; i < names.size(); ++i) {
        Host host =
            granted_host(names[i], by_cpus ? std::max<int64_t>(1, counts[i] / each) : counts[i]);
        host.component = component;
        hosts.add(host);
    }
}

HostList lsf_hosts(std::string_view pairs) {
    const auto words = split(pairs, " \t\r\n");
    if (words.size() % 2 != 0) { refuse("expected a host and a count, found {}", quote(words.back())); }
    HostList hosts;
    for (size_t i = 0; i < words.size(); i += 2) {
        hosts.add(granted_host(words[i], number(words[i + 1], "a host's count", 0, max_ranks)));
    }
    return hosts;
}

HostList grid_engine_hosts(const std::string &path) {
    HostList hosts;
    for_each_line(read_user_file(path), path, [&](const std::vector<std::string_view> &words, int) {
        if (words.size() < 2) { refuse("expected a count after {}", quote(words[0])); }
        hosts.add(granted_host(words[0], number(words[1], "slots", 0, max_ranks)));
    });
    return hosts;
}

} // namespace

std::string slurm_variable(const Environment &environment, const std::string &name, int component) {
    return value_of(environment,
                    component < 0 ? name : fmt::format("{}_HET_GROUP_{}", name, component));
}

bool in_part_of_slurm_job(const Environment &environment) {
    // Those of a batch script and of salloc's shell have the highest numbers.
    constexpr int64_t last_plain_step = 0xffff'fff0;
    const int64_t step = to_number(value_of(environment, "SLURM_STEP_ID")).value_or(-1);
    return step >= 0 && step <= last_plain_step && environment.contains("SLURM_JOB_CPUS_PER_NODE");
}

Allocation read_allocation(const Environment &environment) {
    std::string variable;
    std::string value;
    const auto has = [&](const char *name) {
        variable = name;
        value = value_of(environment, name);
        return !value.empty();
    };
    try {
        Allocation allocation;
        if (has("SLURM_JOB_NODELIST_HET_GROUP_0")) {
            allocation.scheduler = Scheduler::slurm;
            for (int i = 0; !slurm_variable(environment, "SLURM_JOB_NODELIST", i).empty(); ++i) {
                add_slurm_hosts(allocation.hosts, environment, i);
            }
        } else if (has("SLURM_JOB_NODELIST")) {
            allocation.scheduler = Scheduler::slurm;
            add_slurm_hosts(allocation.hosts, environment, -1);
        } else if (has("PBS_NODEFILE")) {
            allocation = {Scheduler::pbs,
                          parse_hostfile(read_user_file(value), value, BareName::one_slot)};
        } else if (has("LSB_MCPU_HOSTS")) {
            allocation = {Scheduler::lsf, lsf_hosts(value)};
        } else if (has("PE_HOSTFILE")) {
            allocation = {Scheduler::grid_engine, grid_engine_hosts(value)};
        } else {
            return allocation;
        }
        if (allocation.hosts.empty()) { refuse("it names no host"); }
        if (allocation.scheduler == Scheduler::slurm && has("SLURM_CPUS_PER_TASK")) {
            allocation.cores_per_rank = static_cast<int>(number(value, "it", 1, max_cpus));
        }
        return allocation;
    } catch (const Refusal &refusal) { refuse("{}: {}", variable, refusal.what()); }
}

} // namespace weft::run
