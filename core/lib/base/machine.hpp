// What this process can learn of the machine under it, and who else runs there.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "base/name.hpp"

namespace weft {

/// Where a process runs.
struct Location {
    uint64_t host = 0;    ///< Equal where memory and loopback are shared.
    uint64_t machine = 0; ///< Equal where CPUs are shared.
    std::string host_name;
    std::string cpus; ///< A bit for each CPU that it may run on.
};

/// That of this process. `host_id` overrides the host if not empty.
Location survey_machine(const std::string &host_id);

size_t count_cpus(std::string_view cpus);

/// The tightest quota on this process's cgroup or above it, in whole CPUs. SIZE_MAX if there is none.
/// `root` stands before /proc and /sys.
size_t cpu_quota(const std::string &root = {});

/// What `ulimit -v` leaves to this process, in bytes. UINT64_MAX without a limit.
uint64_t free_address_space();

/// Decides whether the ranks known on a machine outnumber their CPUs, so that spinning only takes
/// time from the rank that is waited for.
class Census {
public:
    /// For this process's own machine: takes its quota, and how many ranks the launcher put here.
    void survey(size_t ranks_here);
    void add(weft_name name, std::string_view cpus);
    void remove(weft_name name) { ranks_.erase(name); }

    [[nodiscard]] bool crowded() const;

private:
    size_t ranks_here_ = 0;
    size_t capacity_ = SIZE_MAX;
    std::set<weft_name> ranks_;
    std::string cpus_;
};

} // namespace weft
