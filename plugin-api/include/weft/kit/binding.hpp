// The parts of its host that this process is bound to. It needs hwloc's headers, but links only libdl.
#pragma once

#include <dlfcn.h>
#include <hwloc.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace weft::kit {

/// Each is 1 + the logical index of the object that holds all of this process's CPUs, or 0: also
/// without hwloc.
struct Binding {
    uint32_t package = 0;
    uint32_t numa = 0;
    uint32_t cache = 0; ///< Of level 3.
};

/// Empty if the process may run anywhere.
inline std::vector<unsigned> bound_cpus() {
    constexpr unsigned most = 16 * CPU_SETSIZE;
    std::vector<cpu_set_t> mask(most / CPU_SETSIZE);
    const size_t bytes = mask.size() * sizeof(cpu_set_t);
    std::vector<unsigned> cpus;
    if (sched_getaffinity(getpid(), bytes, mask.data()) != 0 ||
        CPU_COUNT_S(bytes, mask.data()) >= sysconf(_SC_NPROCESSORS_ONLN)) {
        return cpus;
    }
    for (unsigned cpu = 0; cpu < most; ++cpu) {
        if (CPU_ISSET_S(cpu, bytes, mask.data())) { cpus.push_back(cpu); }
    }
    return cpus;
}

// hwloc is loaded here and not linked, since it would slow the start of every job.
#define HWLOC_CALL(function, ...)                                                                      \
    reinterpret_cast<decltype(&(function))>(dlsym(hwloc.get(), #function))(__VA_ARGS__)

inline Binding find_binding() {
    const std::vector<unsigned> cpus = bound_cpus();
    if (cpus.empty()) { return {}; }
    static_assert(HWLOC_API_VERSION >> 16 == 2, "the file name below is that of hwloc 2");
    const std::unique_ptr<void, int (*)(void *)> hwloc(dlopen("libhwloc.so.15", RTLD_NOW), dlclose);
    hwloc_topology_t topology = nullptr;
    if (!hwloc || HWLOC_CALL(hwloc_topology_init, &topology) != 0) { return {}; }

    const auto holder = [&](hwloc_obj_type_t type) -> uint32_t {
        const int depth = HWLOC_CALL(hwloc_get_type_depth, topology, type);
        for (hwloc_obj_t object = HWLOC_CALL(hwloc_get_obj_by_depth, topology, depth, 0);
             object != nullptr; object = object->next_cousin) {
            const auto has = [&](unsigned cpu) {
                return HWLOC_CALL(hwloc_bitmap_isset, object->cpuset, cpu);
            };
            if (std::all_of(cpus.begin(), cpus.end(), has)) { return object->logical_index + 1; }
        }
        return 0;
    };
    // All of the host, so that indices do not depend on this process's cgroup.
    HWLOC_CALL(hwloc_topology_set_flags, topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    Binding binding;
    if (HWLOC_CALL(hwloc_topology_load, topology) == 0) {
        binding = {holder(HWLOC_OBJ_PACKAGE), holder(HWLOC_OBJ_NUMANODE), holder(HWLOC_OBJ_L3CACHE)};
    }
    HWLOC_CALL(hwloc_topology_destroy, topology);
    return binding;
}

#undef HWLOC_CALL

inline const Binding &own_binding() {
    static const Binding binding = find_binding();
    return binding;
}

} // namespace weft::kit
