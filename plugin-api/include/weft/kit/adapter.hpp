// What the host says about RDMA adapters and the memory that they pin. It needs hwloc's headers, but
// links only libdl.
#pragma once

#include <hwloc.h>
#include <hwloc/linux.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <string>
#include <weft/kit/import.hpp>

namespace weft::kit {

/// `ulimit -l` in bytes, or RLIM_INFINITY.
inline rlim_t lock_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur;
}

/// Whether a child gets its own copy of pinned pages at once. If not, either the parent's pages move
/// away from the adapter at its next write, or the child has to go without them.
inline bool fork_copies_pinned_pages() {
    utsname system{};
    uname(&system);
    return strverscmp(system.release, "5.12") >= 0;
}

/// Whether the device with that folder in sysfs is attached to a CPU on which this process may run. It
/// asks hwloc for the device's CPUs alone, since a whole topology takes longer than a job's start.
inline bool is_near(const std::string &device) {
    const std::string path = device + "/local_cpus";
    cpu_set_t mine;
    if (access(path.c_str(), R_OK) != 0 || sched_getaffinity(0, sizeof mine, &mine) != 0) {
        return false;
    }

    static const struct {
        Import library{"libhwloc.so.15"};
        WEFT_IMPORT(library, hwloc_, bitmap_alloc);
        WEFT_IMPORT(library, hwloc_, bitmap_free);
        WEFT_IMPORT(library, hwloc_, bitmap_isset);
        WEFT_IMPORT(library, hwloc_, linux_read_path_as_cpumask);
    } hwloc;
    const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> local(hwloc.bitmap_alloc(),
                                                                          hwloc.bitmap_free);
    if (!local || hwloc.linux_read_path_as_cpumask(path.c_str(), local.get()) != 0) { return false; }
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &mine) && hwloc.bitmap_isset(local.get(), cpu) != 0) { return true; }
    }
    return false;
}

} // namespace weft::kit
