#include "agent/descendants.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <thread>

#include "text.hpp"

namespace weft::run {
namespace {

std::vector<pid_t> all_processes() {
    std::vector<pid_t> pids;
    std::error_code ignored;
    for (const auto &entry : std::filesystem::directory_iterator("/proc", ignored)) {
        if (const auto pid = to_number(entry.path().filename().native())) {
            pids.push_back(static_cast<pid_t>(*pid));
        }
    }
    return pids;
}

/// Until we reap a child, its pid cannot pass to another process.
bool is_our_child(pid_t pid) {
    siginfo_t info{};
    return waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool reap_and_see_if_any_is_left() {
    pid_t pid = 0;
    while ((pid = waitpid(-1, nullptr, WNOHANG)) > 0) {}
    return pid == 0;
}

} // namespace

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void kill_descendants() {
    using namespace std::chrono_literals;
    // Each round orphans the next generation. A process stuck in the kernel must not hold us for ever.
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (reap_and_see_if_any_is_left() && std::chrono::steady_clock::now() < deadline) {
        for (const pid_t pid : all_processes()) {
            if (is_our_child(pid)) { kill(pid, SIGKILL); }
        }
        std::this_thread::sleep_for(2ms);
    }
}

bool has_open_mpi(pid_t pid) {
    std::string maps;
    std::getline(std::ifstream(fmt::format("/proc/{}/maps", pid)), maps, '\0');
    const auto has = [&](std::string_view file) { return maps.find(file) != std::string::npos; };
    if (has("/libopen-pal.so.") && has("/libmpi.so.") && !has("/libweft.so.")) { return true; }
    std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", pid));
    return std::any_of(std::istream_iterator<pid_t>(children), std::istream_iterator<pid_t>(),
                       has_open_mpi);
}

std::map<pid_t, std::string_view> group_states() {
    std::map<pid_t, std::string_view> states;
    for (const pid_t pid : all_processes()) {
        std::string stat;
        std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat, '\0');
        // "pid (name) state parent group ...", where the name may hold anything.
        const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), " ");
        if (fields.size() < 3) { continue; }
        std::string_view &state =
            states.try_emplace(to_number(fields[2]).value_or(0), "sleeping").first->second;
        if (fields[0] == "T" || fields[0] == "t") { state = "stopped"; }
        if (fields[0] == "R" && state != "stopped") { state = "running"; }
    }
    return states;
}

} // namespace weft::run
