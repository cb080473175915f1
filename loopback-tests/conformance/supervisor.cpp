#include "supervisor.hpp"

#include <poll.h>
#include <sys/mman.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "process.hpp"
#include "rank.hpp"

namespace conform {
namespace {

class Supervisor {
public:
    /// With `peers`, process i is rank i. Otherwise the one process is a launcher.
    Supervisor(const Options &options, int ranks, bool peers)
        : options_(options), ranks_(ranks), peers_(peers) {}

    void fork_rank(const Role &role) {
        const auto body = [&] {
            Options own = options_;
            own.role = role;
            play(own);
        };
        processes_.emplace_back(body, SIGKILL);
    }

    void launch(const Role &role, const Launcher &launcher) {
        std::vector<std::string> command = launcher.command;
        command.push_back(std::filesystem::read_symlink("/proc/self/exe"));
        for (const std::string &word : options_.arguments_for(role)) { command.push_back(word); }
        const auto body = [&] {
            if (launcher.isolated && !isolate_network()) {
                Rank(options_).untested("it needs a network namespace, which this user may not "
                                        "make; run as root or give --hosts");
            }
            execute(command);
        };
        processes_.emplace_back(body, SIGTERM);
    }

    Outcome run() {
        // Ranks report their own hangs. This is for a launcher, or a rank that cannot.
        const double limit = 12 * options_.patience();
        deadline_ = after(limit);
        while (listen() && Clock::now() < deadline_) {
            if (std::exchange(met_, false) && !stopping_) { deadline_ = after(limit); }
        }
        if (!stopping_ && Clock::now() >= deadline_) {
            find(-1, "the trial to end", fmt::format("a hang: it still ran after {:g} s", limit));
        }
        if (!stopping_ && outcome_.verdict == Verdict::passed) { check_attendance(); }
        for (const Process &process : processes_) { outcome_.output += process.errors(); }
        Outcome outcome = outcome_;
        if (peers_ && outcome.verdict == Verdict::failed) { outcome.counts = collect_counts(); }
        for (Process &process : processes_) { process.stop(); }
        return outcome;
    }

private:
    /// A rank gives its tallies as it ends. The directions that lack most messages come first.
    std::vector<Count> collect_counts() {
        for (const Process &process : processes_) {
            process.signal(SIGTERM);
            process.signal(SIGCONT);
        }
        const Clock::time_point end = after(5);
        while (listen() && Clock::now() < end) {}

        std::vector<Count> counts;
        counts.reserve(counts_.size());
        for (const auto &[ends, count] : counts_) { counts.push_back(count); }
        std::ranges::stable_sort(counts, std::greater(),
                                 [](const Count &count) { return count.accepted - count.delivered; });
        return counts;
    }

    Count &count_of(int from, int to) {
        return counts_.try_emplace({from, to}, Count{from, to}).first->second;
    }

    static Clock::time_point after(double seconds) {
        return Clock::now() + std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
    }

    /// False when all processes have ended.
    bool listen() {
        std::vector<pollfd> outputs;
        bool exiting = false;
        for (size_t index = 0; index < processes_.size(); ++index) {
            outputs.push_back({processes_[index].output(), POLLIN, 0});
            exiting |= outputs.back().fd < 0 && !reaped_.contains(index);
        }
        const bool silence = poll(outputs.data(), outputs.size(), exiting ? 1 : 50) == 0;

        for (size_t index = 0; index < processes_.size(); ++index) {
            Process &process = processes_[index];
            if (outputs[index].revents != 0) {
                for (const std::string &line : process.read_lines()) { hear(line); }
            } else if ((silence || process.output() < 0) && process.ended() && !unread(process) &&
                       reaped_.insert(index).second) {
                bury(process, peers_ ? static_cast<int>(index) : -1);
            }
        }
        if (!arrived_.empty() && arrived_.size() + left_.size() == processes_.size()) { answer(); }
        return reaped_.size() < processes_.size();
    }

    static bool unread(const Process &process) {
        pollfd output{process.output(), POLLIN, 0};
        return poll(&output, 1, 0) > 0;
    }

    void hear(const std::string &line) {
        const size_t mark = line.find(line_mark);
        if (mark == line.npos) {
            outcome_.output += line + '\n';
            return;
        }
        std::istringstream fields(line.substr(mark + line_mark.size()));
        std::string word;
        int rank = 0;
        std::string text;
        std::string more;
        (fields >> word >> rank).ignore();
        std::getline(std::getline(fields, text, '\t'), more);

        if (word == "meet") {
            arrived_[rank] = text;
        } else if (word == "done") {
            left_.emplace(rank, std::atoi(text.c_str()));
        } else if (word == "fact") {
            outcome_.facts[text] = more;
        } else if (word == "tally") {
            const int peer = std::atoi(text.c_str());
            std::istringstream(more) >> count_of(rank, peer).accepted >> count_of(peer, rank).delivered;
        } else if (word == "fail") {
            find(rank, text, more);
        } else if (word == "hung") {
            find(rank, text, fmt::format("a hang: nothing happened for {:g} s", options_.patience()));
        } else if (word == "died") {
            crash_ = {rank, text, ""};
            stop_within(5);
        } else if (outcome_.verdict == Verdict::passed) {
            outcome_.verdict = word == "absent" ? Verdict::not_offered : Verdict::untested;
            outcome_.reason = text;
            stop_within(peers_ ? 0 : 2);
        }
    }

    void answer() {
        std::string line;
        for (int rank = 0; rank < ranks_; ++rank) {
            line += (arrived_.contains(rank) ? arrived_[rank] : "") + ',';
        }
        for (const auto &[rank, brought] : arrived_) { processes_[rank].write(line + '\n'); }
        arrived_.clear();
        met_ = true;
    }

    /// A crash comes first in the findings, since it is the cause of the others.
    void bury(const Process &process, int rank) {
        if (crash_ && (!peers_ || crash_->rank == rank)) {
            const std::string seen = peers_ ? "a crash: " + process.fate() : "a crash";
            find(crash_->rank, crash_->expected, seen);
            std::swap(outcome_.findings.front(), outcome_.findings.back());
        } else if (!stopping_ && (peers_ ? !left_.contains(rank) : !process.succeeded())) {
            find(rank, "the trial to run to its end", process.fate());
        }
    }

    void check_attendance() {
        const int ranks = ranks_ != 0 || left_.empty() ? ranks_ : left_.begin()->second;
        std::vector<std::string> seen;
        bool complete = !left_.empty() && std::ssize(left_) == ranks;
        for (const auto &[rank, size] : left_) {
            complete &= rank == std::ssize(seen) && size == ranks;
            seen.push_back(fmt::format("{} of {}", rank, size));
        }
        if (complete) { return; }
        find(-1, fmt::format("each of {} ranks to finish once", ranks),
             seen.empty() ? "none" : "ranks " + weft::join(seen));
    }

    void find(int rank, const std::string &expected, const std::string &seen) {
        outcome_.verdict = Verdict::failed;
        outcome_.findings.push_back({rank, expected, seen});
        if (!crash_) { stop_within(0.1); }
    }

    /// The other ranks get a moment to tell their side.
    void stop_within(double seconds) {
        stopping_ = true;
        deadline_ = std::min(deadline_, after(seconds));
    }

    const Options &options_;
    int ranks_;
    bool peers_;
    std::deque<Process> processes_;
    std::set<size_t> reaped_;
    std::map<int, std::string> arrived_;
    std::multimap<int, int> left_; ///< Each rank that finished, and the size of job that it saw.
    std::map<std::pair<int, int>, Count> counts_;
    std::optional<Finding> crash_;
    Clock::time_point deadline_;
    bool met_ = false;
    bool stopping_ = false;
    Outcome outcome_;
};

} // namespace

Launcher weftrun(int ranks, const std::vector<std::string> &hosts) {
    std::filesystem::path prefix = library_folder();
    for ([[maybe_unused]] const auto &part : std::filesystem::path(WEFT_LIBDIR)) {
        prefix = prefix.parent_path();
    }
    Launcher launcher{{prefix / CONFORM_BINDIR / "weftrun", "-n", std::to_string(ranks),
                       "--oversubscribe", "--bind-to", "none"},
                      ranks};
    if (!hosts.empty()) {
        launcher.command.insert(launcher.command.end(),
                                {"--host", weft::join(hosts, ","), "--map-by", "node"});
    }
    return launcher;
}

Outcome run_peers(const Options &options, Role role) {
    const std::vector<std::string> &hosts = options.hosts;
    Supervisor supervisor(options, role.ranks, true);
    for (role.rank = 0; role.rank < role.ranks; ++role.rank) {
        if (hosts.empty()) {
            supervisor.fork_rank(role);
            continue;
        }
        // Each rank is a job of its own, so that it has a standard input and may die alone.
        const size_t others = hosts.size() - 1;
        const size_t host = role.rank == 0 || others == 0 ? 0 : 1 + (role.rank - 1) % others;
        // An ssh server turns away clients beyond the first ten that have yet to log in.
        if (role.rank >= 8) { usleep(200'000); }
        supervisor.launch(role, weftrun(1, {hosts[host]}));
    }
    return supervisor.run();
}

Outcome run_job(const Options &options, const Role &role, const Launcher &launcher) {
    Supervisor supervisor(options, launcher.ranks, false);
    supervisor.launch(role, launcher);
    return supervisor.run();
}

} // namespace conform
