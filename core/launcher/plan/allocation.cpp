#include "plan/allocation.hpp"

namespace weft::run {
namespace {

/// The scheduler's spelling is kept, since its own launch command may mind letter case.
Host granted_host(std::string_view name, int64_t slots) {
    Host host = parse_host(name);
    host.slots = slots;
    return host;
}

HostList slurm_hosts(std::string_view node_list, std::string_view tasks_per_node) {
    const Words names = expand_node_list(node_list);
    std::vector<int> counts;
    try {
        counts = expand_counts(tasks_per_node);
    } catch (const Refusal &refusal) { refuse("in SLURM_TASKS_PER_NODE, {}", refusal.what()); }
    if (names.size() != counts.size()) {
        refuse("it has {}, but SLURM_TASKS_PER_NODE={} has {}", count_of(std::ssize(names), "host"),
               quote(tasks_per_node), count_of(std::ssize(counts), "count"));
    }
    HostList hosts;
    for (size_t i = 0; i < names.size(); ++i) { hosts.add(granted_host(names[i], counts[i])); }
    return hosts;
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
    for_each_line(read_host_file(path), path, [&](const std::vector<std::string_view> &words) {
        if (words.size() < 2) { refuse("expected a count after {}", quote(words[0])); }
        hosts.add(granted_host(words[0], number(words[1], "slots", 0, max_ranks)));
    });
    return hosts;
}

} // namespace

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
        if (has("SLURM_JOB_NODELIST")) {
            allocation = {Scheduler::slurm,
                          slurm_hosts(value, value_of(environment, "SLURM_TASKS_PER_NODE"))};
        } else if (has("PBS_NODEFILE")) {
            allocation = {Scheduler::pbs,
                          parse_hostfile(read_host_file(value), value, BareName::one_slot)};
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
