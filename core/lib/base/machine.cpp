#include "base/machine.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <fstream>

#include "base/hash.hpp"

namespace weft {
namespace {

std::string first_line(const std::string &path) {
    std::string line;
    std::getline(std::ifstream(path), line);
    return line;
}

std::string granted_cpus() {
    std::array<cpu_set_t, 8> set{};
    sched_getaffinity(0, sizeof set, set.data());
    std::string cpus(reinterpret_cast<const char *>(&set), sizeof set);
    cpus.erase(cpus.find_last_not_of('\0') + 1);
    return cpus;
}

/// That of one group, without those above it.
size_t quota_in(const std::string &folder, bool unified) {
    const std::string limit = unified ? first_line(folder + "/cpu.max")
                                      : first_line(folder + "/cpu.cfs_quota_us") + " " +
                                            first_line(folder + "/cpu.cfs_period_us");
    long quota = 0;
    long period = 0;
    const bool limited =
        std::sscanf(limit.c_str(), "%ld %ld", &quota, &period) == 2 && quota > 0 && period > 0;
    return limited ? static_cast<size_t>(quota / period) : SIZE_MAX;
}

} // namespace

size_t cpu_quota(const std::string &root) {
    size_t least = SIZE_MAX;
    std::ifstream groups(root + "/proc/self/cgroup");
    // A line is NUMBER:CONTROLLERS:PATH. The path may hold colons too, and version 2 names no
    // controller.
    for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                                std::getline(groups, controllers, ':') &&
                                                std::getline(groups, path);) {
        const bool unified = controllers.empty();
        if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) { continue; }
        const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
        for (;; path.erase(path.rfind('/'))) {
            least = std::min(least, quota_in(mount + path, unified));
            if (path.find('/') == std::string::npos) { break; }
        }
    }
    return least;
}

Location survey_machine(const std::string &host_id) {
    utsname system{};
    uname(&system);
    struct stat network{};
    stat("/proc/self/ns/net", &network);
    const std::string boot = first_line("/proc/sys/kernel/random/boot_id");

    Location here;
    here.host_name = system.nodename;
    here.machine = fingerprint(boot.empty() ? here.host_name : boot);
    here.host =
        fingerprint(host_id.empty() ? fmt::format("{} {}", here.machine, network.st_ino) : host_id);
    here.cpus = granted_cpus();
    return here;
}

size_t count_cpus(std::string_view cpus) {
    size_t count = 0;
    for (const char bits : cpus) { count += static_cast<size_t>(std::popcount(uint8_t(bits))); }
    return count;
}

uint64_t free_address_space() {
    rlimit limit{};
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) { return UINT64_MAX; }
    uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return limit.rlim_cur - std::min<uint64_t>(limit.rlim_cur, pages * getpagesize());
}

void Census::survey(size_t ranks_here) {
    ranks_here_ = ranks_here;
    capacity_ = std::min(cpu_quota(), static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN)));
}

void Census::add(weft_name name, std::string_view cpus) {
    ranks_.insert(name);
    cpus_.resize(std::max(cpus_.size(), cpus.size()));
    for (size_t i = 0; i < cpus.size(); ++i) { cpus_[i] = static_cast<char>(cpus_[i] | cpus[i]); }
}

bool Census::crowded() const {
    return std::max(ranks_here_, ranks_.size()) > capacity_ || ranks_.size() > count_cpus(cpus_);
}

} // namespace weft
