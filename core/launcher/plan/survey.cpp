#include "plan/survey.hpp"

#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <weft/kit/fd.hpp>

namespace weft::run {
namespace {

using Hwloc = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Hwloc open_hwloc() {
    // hwloc's plugins find devices, and triple its time. Ranks get an earlier copy of the environment.
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    hwloc_topology_t hwloc = nullptr;
    kit::check(hwloc_topology_init(&hwloc), "hwloc");
    hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    return {hwloc, hwloc_topology_destroy};
}

int object_around(hwloc_topology_t hwloc, hwloc_obj_t thread, hwloc_obj_type_t type, int otherwise) {
    hwloc_obj_t object =
        hwloc_get_next_obj_covering_cpuset_by_type(hwloc, thread->cpuset, type, nullptr);
    return object == nullptr ? otherwise : static_cast<int>(object->logical_index);
}

Topology convert(hwloc_topology_t hwloc) {
    Topology topology{.cpus = {}, .real = hwloc_topology_is_thissystem(hwloc) != 0};
    const CpuSet affinity = CpuSet::of_this_process();
    const hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(hwloc);
    for (hwloc_obj_t pu = nullptr; (pu = hwloc_get_next_obj_by_type(hwloc, HWLOC_OBJ_PU, pu));) {
        Cpu cpu{.id = static_cast<int>(pu->os_index)};
        cpu.granted = hwloc_bitmap_isset(allowed, cpu.id) && (!topology.real || affinity.has(cpu.id));
        // Kinds are sorted from the most efficient to the fastest.
        cpu.speed = std::max(0, hwloc_cpukinds_get_by_cpuset(hwloc, pu->cpuset, 0));
        cpu.in(Level::hwthread) = static_cast<int>(pu->logical_index);
        cpu.in(Level::core) = object_around(hwloc, pu, HWLOC_OBJ_CORE, cpu.in(Level::hwthread));
        cpu.in(Level::l1cache) = object_around(hwloc, pu, HWLOC_OBJ_L1CACHE, -1);
        cpu.in(Level::l2cache) = object_around(hwloc, pu, HWLOC_OBJ_L2CACHE, -1);
        cpu.in(Level::l3cache) = object_around(hwloc, pu, HWLOC_OBJ_L3CACHE, -1);
        cpu.in(Level::numa) = object_around(hwloc, pu, HWLOC_OBJ_NUMANODE, 0);
        cpu.in(Level::package) = object_around(hwloc, pu, HWLOC_OBJ_PACKAGE, 0);
        topology.cpus.push_back(cpu);
    }
    if (topology.cores() == 0) { refuse("the topology has no core that we may use"); }
    return topology;
}

std::string read_cpu_fact(int cpu, std::string_view name) {
    std::string fact;
    std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, name)) >> fact;
    return fact;
}

/// hwloc would try to build a description of any size.
void limit_synthetic(std::string_view description) {
    constexpr int64_t most = 8192;
    int64_t threads = 1;
    for (const std::string_view word : split(description, " ")) {
        const std::string_view level = word.substr(0, word.find('('));
        threads *=
            std::clamp<int64_t>(to_number(level.substr(level.find(':') + 1)).value_or(1), 1, most + 1);
        if (threads > most) {
            refuse("{} has more than the limit of {} threads", quote(description), most);
        }
    }
}

} // namespace

Topology survey_host() {
    const Hwloc hwloc = open_hwloc();
    kit::check(hwloc_topology_load(hwloc.get()), "hwloc cannot read the topology");
    return convert(hwloc.get());
}

Topology survey_cores() {
    if (getenv("HWLOC_SYNTHETIC") || getenv("HWLOC_XMLFILE")) { return survey_host(); }
    std::map<std::pair<int, int>, std::vector<int>> cores; // By package and first thread.
    const CpuSet affinity = CpuSet::of_this_process();
    for (const int id : affinity.list()) {
        const auto siblings = parse_ranges(read_cpu_fact(id, "thread_siblings_list"), max_cpus);
        const auto package = to_number(read_cpu_fact(id, "physical_package_id")).value_or(0);
        cores[{std::max<int>(package, 0), siblings.empty() ? id : siblings[0]}].push_back(id);
    }
    Topology topology{.cpus = {}, .real = true};
    for (const auto &[core, threads] : cores) {
        for (const int id : threads) {
            topology.cpus.push_back(
                {.id = id, .objects = {id, core.second, -1, -1, -1, -1, core.first, 0}});
        }
    }
    return topology;
}

Topology load_topology(const std::string &description) {
    const Hwloc hwloc = open_hwloc();
    const bool file = access(description.c_str(), F_OK) == 0;
    if (!file) { limit_synthetic(description); }
    const auto choose = file ? hwloc_topology_set_xml : hwloc_topology_set_synthetic;
    if (choose(hwloc.get(), description.c_str()) != 0 || hwloc_topology_load(hwloc.get()) != 0) {
        refuse("{} is neither an hwloc XML file nor a description such as \"pack:2 core:4 pu:2\"",
               quote(description));
    }
    return convert(hwloc.get());
}

CpuSet::CpuSet(const std::vector<int> &cpus) {
    for (const int cpu : cpus) { CPU_SET_S(cpu, bytes, get()); }
}

CpuSet CpuSet::of_this_process() {
    CpuSet set;
    kit::check(sched_getaffinity(0, bytes, set.get()), "sched_getaffinity");
    return set;
}

std::vector<int> CpuSet::list() const {
    std::vector<int> cpus;
    const size_t count = CPU_COUNT_S(bytes, sets_.data());
    for (int cpu = 0; cpus.size() < count; ++cpu) {
        if (has(cpu)) { cpus.push_back(cpu); }
    }
    return cpus;
}

} // namespace weft::run
