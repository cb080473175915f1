// The parts of its host that this process is bound to, and their caches. It needs hwloc's headers, but
// links only libdl.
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

#define HWLOC_CALL(function, ...)                                                                      \
    reinterpret_cast<decltype(&(function))>(dlsym(hwloc_.get(), #function))(__VA_ARGS__)

/// All of the host, so that indices do not depend on this process's cgroup. hwloc is loaded here and
/// not linked, since it would slow the start of every job. Without it there are no objects.
class HostTopology {
public:
    HostTopology() {
        static_assert(HWLOC_API_VERSION >> 16 == 2, "the file name below is that of hwloc 2");
        hwloc_.reset(dlopen("libhwloc.so.15", RTLD_NOW));
        if (!hwloc_ || HWLOC_CALL(hwloc_topology_init, &topology_) != 0) { return; }
        HWLOC_CALL(hwloc_topology_set_flags, topology_, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
        loaded_ = HWLOC_CALL(hwloc_topology_load, topology_) == 0;
    }
    HostTopology(const HostTopology &) = delete;
    HostTopology &operator=(const HostTopology &) = delete;
    ~HostTopology() {
        if (topology_ != nullptr) { HWLOC_CALL(hwloc_topology_destroy, topology_); }
    }

    /// Or null.
    [[nodiscard]] hwloc_obj_t first(hwloc_obj_type_t type) const {
        if (!loaded_) { return nullptr; }
        const int depth = HWLOC_CALL(hwloc_get_type_depth, topology_, type);
        return HWLOC_CALL(hwloc_get_obj_by_depth, topology_, depth, 0);
    }

    /// As the members of Binding.
    [[nodiscard]] uint32_t holder(hwloc_obj_type_t type, const std::vector<unsigned> &cpus) const {
        for (hwloc_obj_t object = first(type); object != nullptr; object = object->next_cousin) {
            const auto has = [&](unsigned cpu) {
                return HWLOC_CALL(hwloc_bitmap_isset, object->cpuset, cpu);
            };
            if (std::all_of(cpus.begin(), cpus.end(), has)) { return object->logical_index + 1; }
        }
        return 0;
    }

private:
    std::unique_ptr<void, int (*)(void *)> hwloc_{nullptr, dlclose};
    hwloc_topology_t topology_ = nullptr;
    bool loaded_ = false;
};

#undef HWLOC_CALL

inline Binding find_binding() {
    const std::vector<unsigned> cpus = bound_cpus();
    if (cpus.empty()) { return {}; }
    const HostTopology host;
    return {host.holder(HWLOC_OBJ_PACKAGE, cpus), host.holder(HWLOC_OBJ_NUMANODE, cpus),
            host.holder(HWLOC_OBJ_L3CACHE, cpus)};
}

/// Bytes in the first cache of level 2, or 0 if that is not known.
inline uint64_t core_cache_size() {
    static const uint64_t size = [] {
        const HostTopology host;
        const hwloc_obj *cache = host.first(HWLOC_OBJ_L2CACHE);
        return cache != nullptr ? cache->attr->cache.size : 0;
    }();
    return size;
}

inline const Binding &own_binding() {
    static const Binding binding = find_binding();
    return binding;
}

} // namespace weft::kit
