#include "preflight.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/machine.hpp"
#include "base/text.hpp"

namespace weft::info {
namespace {

namespace fs = std::filesystem;
using enum Finding::Level;

std::string read_line(const fs::path &path) {
    std::string line;
    std::getline(std::ifstream(path), line);
    return line;
}

std::set<fs::path> children(const fs::path &folder) {
    std::error_code absent;
    return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

rlim_t soft_limit(int resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

Finding check_plugins(const Survey &survey, weft_kind kind) {
    std::vector<std::string> names;
    for (const Entry &entry : survey.entries) {
        if (entry.plugin.kind == kind && entry.reason.empty()) { names.push_back(entry.plugin.name); }
    }
    const std::string subject = fmt::format("{} plugins", kind_name(kind));
    if (!names.empty()) { return {subject, join(names)}; }
    return {subject, "none is usable", problem,
            "weft-info with no option gives each reason; WEFT_PLUGIN_PATH adds folders to search"};
}

void check_files(const Survey &survey, std::vector<Finding> &findings) {
    for (const Entry &entry : survey.entries) {
        const Plugin &plugin = entry.plugin;
        if (entry.stops_jobs) {
            findings.push_back({plugin.name, entry.reason, problem,
                                fmt::format("correct the {}* settings, or set WEFT_TRANSPORT=^{}",
                                            variable_prefix("transport", plugin.name), plugin.name)});
        } else if (!plugin.library) {
            findings.push_back({"plugin file", fmt::format("{}: {}", plugin.path, entry.reason),
                                problem, "replace or remove the file, or install what it lacks"});
        }
    }
}

Finding check_launcher() {
    // The innermost comes first, since tasks inherit the variables of whatever started their launcher.
    constexpr std::array<std::array<const char *, 2>, 8> signs{{
        {"WEFT_CONTROL_FD", "weftrun"},
        {"WEFT_MODEX_HIER_SIZE", "ranks placed through the environment"},
        {"OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun"},
        {"PMI_FD", "a PMI launcher, such as Hydra or srun --mpi=pmi2"},
        {"PMI_PORT", "a PMI launcher, such as Hydra"},
        {"PMIX_NAMESPACE", "a PMIx launcher, such as srun --mpi=pmix"},
        {"SLURM_STEP_NUM_TASKS", "srun without PMI"},
        {"SLURM_JOB_ID", "none, inside a Slurm allocation that weftrun or srun can use"},
    }};
    for (const auto &[variable, launcher] : signs) {
        if (std::getenv(variable) != nullptr) {
            return {"launcher", fmt::format("{} ({} is set)", launcher, variable)};
        }
    }
    return {"launcher", "none: a program started here is a job of one rank"};
}

Finding check_cpus() {
    const size_t granted = count_cpus(survey_machine("").cpus);
    const std::string detail = fmt::format("{} of {} granted", granted, sysconf(_SC_NPROCESSORS_ONLN));
    const size_t quota = cpu_quota();
    if (quota >= granted) { return {"CPUs", detail}; }
    return {"CPUs", fmt::format("{}, but the cgroup's quota covers only {}", detail, quota), note,
            "raise the container's CPU limit, or expect ranks past the quota to take turns"};
}

Finding check_open_files() {
    constexpr rlim_t enough = 1024;
    const rlim_t limit = soft_limit(RLIMIT_NOFILE);
    const std::string detail = fmt::format("at most {}", limit);
    if (limit >= enough) { return {"open files", detail}; }
    return {"open files", detail + ", and a rank needs one for each peer that it talks to", note,
            fmt::format("raise the limit with ulimit -n {}", enough)};
}

/// One child reads another's memory, which that one allows as a rank does.
Finding check_single_copy() {
    static const int original = 42;
    const pid_t owner = fork();
    if (owner == 0) {
        prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        raise(SIGSTOP);
        _exit(0);
    }
    if (owner > 0) { waitpid(owner, nullptr, WUNTRACED); }
    const pid_t reader = owner < 0 ? owner : fork();
    if (reader == 0) {
        int copy = 0;
        const iovec here{&copy, sizeof copy};
        const iovec there{const_cast<int *>(&original), sizeof original};
        _exit(process_vm_readv(owner, &here, 1, &there, 1, 0) < 0 ? errno : 0);
    }
    int status = W_EXITCODE(errno, 0);
    if (reader > 0) { waitpid(reader, &status, 0); }
    if (owner > 0) {
        kill(owner, SIGKILL);
        waitpid(owner, nullptr, 0);
    }
    if (status == 0) { return {"single copy", "process_vm_readv is allowed between ranks"}; }

    const std::string scope = read_line("/proc/sys/kernel/yama/ptrace_scope");
    const char *cause =
        WIFEXITED(status) ? std::strerror(WEXITSTATUS(status)) : strsignal(WTERMSIG(status));
    return {"single copy",
            fmt::format("process_vm_readv is denied ({}), so large messages are copied twice", cause),
            note,
            scope.empty() || scope == "0" || scope == "1"
                ? "jobs run without it; allow the call in the container's seccomp profile"
                : "jobs run without it; set the sysctl kernel.yama.ptrace_scope to 1"};
}

Finding check_locked_memory(bool has_rdma) {
    constexpr rlim_t enough = rlim_t{64} << 20;
    const rlim_t limit = soft_limit(RLIMIT_MEMLOCK);
    const std::string detail =
        limit == RLIM_INFINITY ? "unlimited" : fmt::format("{} KiB", limit >> 10);
    if (limit >= enough) { return {"locked memory", detail}; }
    if (!has_rdma) { return {"locked memory", detail + ", which matters only to RDMA devices"}; }
    return {"locked memory", fmt::format("{}, and RDMA wants {} KiB or more", detail, enough >> 10),
            problem,
            "set ulimit -l unlimited: memlock in /etc/security/limits.conf, or LimitMEMLOCK=infinity "
            "for the batch system's daemon"};
}

Finding check_port(const fs::path &device, const fs::path &port) {
    std::vector<std::string> gids;
    for (const fs::path &entry : children(port / "gids")) {
        in6_addr gid{};
        std::array<char, INET6_ADDRSTRLEN> text{};
        const bool hole = inet_pton(AF_INET6, read_line(entry).c_str(), &gid) != 1 ||
                          (gid.s6_addr32[2] | gid.s6_addr32[3]) == 0;
        if (hole) { continue; }
        gids.push_back(fmt::format("{} {} ({})", entry.filename().string(),
                                   inet_ntop(AF_INET6, &gid, text.data(), text.size()),
                                   read_line(port / "gid_attrs/types" / entry.filename())));
    }

    const std::string subject =
        fmt::format("port {}:{}", device.filename().string(), port.filename().string());
    const std::string numbered_state = read_line(port / "state"); // Such as "4: ACTIVE".
    const std::string state = lower_case(numbered_state.substr(numbered_state.find(' ') + 1));
    const std::string layer = read_line(port / "link_layer");
    const std::string detail = fmt::format("{}, {}, {}", state, layer, read_line(port / "rate"));
    if (state != "active") {
        return {subject, detail, problem,
                state == "init" ? "start a subnet manager on the fabric"
                                : "check the cable and the switch, and bring the port's interface up"};
    }
    if (gids.empty()) {
        return {subject, detail + ", no GID", problem, "give its interface an IP address"};
    }
    return {subject, fmt::format("{}; GIDs {}", detail, join(gids))};
}

void check_rdma(const Survey &survey, std::vector<Finding> &findings) {
    const std::set<fs::path> devices = children("/sys/class/infiniband");
    findings.push_back(check_locked_memory(!devices.empty()));
    if (devices.empty()) { findings.push_back({"RDMA", "no device"}); }
    for (const fs::path &device : devices) {
        const auto opened = [&](const Entry &entry) {
            return join(entry.devices).find(device.filename().string()) != std::string::npos;
        };
        for (const fs::path &port : children(device / "ports")) {
            findings.push_back(check_port(device, port));
        }
        if (std::none_of(survey.entries.begin(), survey.entries.end(), opened)) {
            findings.push_back({"RDMA",
                                fmt::format("no transport opens {}", device.filename().string()), note,
                                "weft-info with no option gives each transport's reason"});
        }
    }
}

/// The transports do the ranking: the order is that in which they announce the addresses.
Finding check_interfaces(const Survey &survey) {
    std::string announced;
    for (const Entry &entry : survey.entries) {
        if (entry.reaches_network) { announced += " " + join(entry.notes); }
    }

    ifaddrs *first = nullptr;
    getifaddrs(&first);
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> list(first, freeifaddrs);
    std::set<std::pair<size_t, std::string>> ranked;
    bool loopback_up = false;
    for (const ifaddrs *each = first; each != nullptr; each = each->ifa_next) {
        const bool running = (each->ifa_flags & IFF_RUNNING) != 0;
        std::array<char, NI_MAXHOST> text{};
        if ((each->ifa_flags & IFF_LOOPBACK) != 0) {
            loopback_up |= running;
        } else if (each->ifa_addr != nullptr &&
                   getnameinfo(each->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr,
                               0, NI_NUMERICHOST) == 0) {
            const std::string address(text.data(), std::strcspn(text.data(), "%"));
            const size_t place =
                std::min(announced.find(" " + address + ":"), announced.find("[" + address + "]"));
            const char *remark = !running ? " (down)" : place == announced.npos ? " (not offered)" : "";
            ranked.emplace(place, fmt::format("{} {}{}", each->ifa_name, address, remark));
        }
    }

    std::vector<std::string> lines;
    lines.reserve(ranked.size());
    for (const auto &[place, line] : ranked) { lines.push_back(line); }
    if (!loopback_up) { return {"interfaces", "loopback is down", problem, "run ip link set lo up"}; }
    if (ranked.empty() || ranked.begin()->first == announced.npos) {
        lines.emplace_back("only loopback is offered to peers");
        return {
            "interfaces", join(lines), note,
            "for jobs across hosts, bring up an interface and let the transports' settings allow it"};
    }
    return {"interfaces", join(lines)};
}

} // namespace

std::vector<Finding> preflight(const Survey &survey) {
    std::vector<Finding> findings;
    for (const weft_kind kind : {WEFT_KIND_TRANSPORT, WEFT_KIND_MODEX, WEFT_KIND_COLL}) {
        findings.push_back(check_plugins(survey, kind));
    }
    check_files(survey, findings);
    findings.insert(findings.end(), {check_launcher(), check_cpus(), check_open_files(),
                                     check_single_copy(), check_interfaces(survey)});
    check_rdma(survey, findings);
    return findings;
}

} // namespace weft::info
