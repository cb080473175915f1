#include "reach/step.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace weft::run {
namespace {

// After the host's name, a line has one of these marks.
constexpr char data_mark = ' ', end_mark = '.';

/// Slurm cuts lines of more than 1,024 bytes.
std::string as_lines(std::string_view host, std::string_view bytes) {
    constexpr size_t piece = 440;
    std::string lines;
    for (size_t start = 0; start < bytes.size(); start += piece) {
        lines.append(host).append({' ', data_mark});
        for (const char c : bytes.substr(start, piece)) {
            if (c == '\n' || c == '\\') { lines += '\\'; }
            lines += c == '\n' ? 'n' : c;
        }
        lines += '\n';
    }
    return lines;
}

std::string last_line(std::string_view host, std::string_view how) {
    return fmt::format("{} {}{}\n", host, end_mark, how);
}

struct Piece {
    std::string_view host;
    char mark = 0; ///< None in a line of a task's prolog.
    std::string bytes{};
};

Piece parse_line(std::string_view line) {
    const size_t space = line.find(' ');
    Piece piece{line.substr(0, space)};
    if (space == line.npos || space + 1 == line.size()) { return piece; }
    piece.mark = line[space + 1];
    for (size_t at = space + 2; at < line.size(); ++at) {
        const bool is_escaped = line[at] == '\\' && at + 1 < line.size();
        at += is_escaped ? 1 : 0;
        piece.bytes += is_escaped && line[at] == 'n' ? '\n' : line[at];
    }
    return piece;
}

/// srun takes options from many variables, which the user has set for other steps. The ranks still get
/// them.
Environment srun_environment(Environment environment) {
    std::erase_if(environment, [](const auto &variable) {
        const std::string &name = variable.first;
        const std::string general = name.substr(0, name.find("_HET_GROUP_"));
        constexpr std::string_view needed =
            "SLURM_JOB_ID SLURM_JOBID SLURM_HET_SIZE SLURM_CONF SLURM_CONF_SERVER SLURM_CLUSTER_NAME "
            "SLURM_WORKING_CLUSTER SLURM_JWT SLURM_NETWORK";
        return (name.starts_with("SLURM_") || name.starts_with("SRUN_")) && !lists(needed, general);
    });
    return environment;
}

Words srun_command(const std::vector<const Host *> &hosts, std::optional<int> gpus,
                   const std::string &self) {
    const int component = hosts[0]->component;
    Words names;
    for (const Host *host : hosts) { names.push_back(host->name); }

    // The step gets all that the job has on these hosts, whatever other steps use.
    Words command = {"srun",
                     fmt::format("--nodes={}", names.size()),
                     fmt::format("--ntasks={}", names.size()),
                     "--ntasks-per-node=1",
                     "--nodelist=" + join(names, ","),
                     "--overlap",
                     "--whole",
                     "--cpu-bind=none",
                     "--mpi=none",
                     "--export=ALL",
                     "--input=all",
                     "--wait=0",
                     "--kill-on-bad-exit=1",
                     "--quiet",
                     "--job-name=weftrun"};
    if (gpus == 0) {
        command.emplace_back("--gres=none");
    } else if (gpus) {
        command.push_back(fmt::format("--gpus{}={}", hosts.size() > 1 ? "-per-node" : "", *gpus));
        command.emplace_back("--gpu-bind=none");
    }
    if (component >= 0) { command.push_back(fmt::format("--het-group={}", component)); }
    command.insert(command.end(), {self, "--agent-in-step"});
    return command;
}

} // namespace

class Step::Member final : public Carrier {
public:
    Member(Carrier &srun, std::string host) : srun_(srun), host_(std::move(host)) {}

    void write(std::string_view bytes) override { srun_.write(as_lines(host_, bytes)); }
    void close() override { srun_.write(last_line(host_, "")); }
    void kill(int signal) override { srun_.kill(signal); }

private:
    Carrier &srun_;
    std::string host_;
};

Step::Step(EventLoop &loop, const std::vector<const Host *> &hosts, std::optional<int> gpus,
           const Environment &environment, const std::string &self)
    : patience_(loop) {
    const auto keep_errors = [this](std::string_view bytes) {
        constexpr size_t kept = 4096;
        errors_ += bytes;
        errors_.erase(0, errors_.size() - std::min(errors_.size(), kept));
    };
    try {
        srun_ = by_command(loop, srun_command(hosts, gpus, self), srun_environment(environment))(
            {.bytes = std::bind_front(&Step::receive, this),
             .errors = keep_errors,
             .ended = std::bind_front(&Step::on_ended, this)});
        running_ = true;
    } catch (const std::system_error &error) { failure_ = error; }
}

Carrier::Maker Step::to(const std::string &host) {
    return [this, host](Carrier::Events events) {
        if (failure_) { throw std::system_error(*failure_); }
        members_[host] = std::move(events);
        return std::make_unique<Member>(*srun_, host);
    };
}

void Step::receive(std::string_view bytes) {
    for (const std::string &line : lines_.add(bytes)) {
        const Piece piece = parse_line(line);
        const auto member = members_.find(piece.host);
        if (member == members_.end()) { continue; }
        if (piece.mark == data_mark && !piece.bytes.empty()) { member->second.bytes(piece.bytes); }
        if (piece.mark != end_mark) { continue; }
        members_.extract(member).mapped().ended("ran an agent that " + piece.bytes);
        if (!members_.empty()) { continue; }
        // This ends the tasks on hosts that were not needed.
        srun_->write(last_line("*", ""));
        patience_.set(std::chrono::seconds(15), [this] { srun_->kill(SIGKILL); });
    }
}

void Step::on_exit(pid_t pid, int status) {
    if (srun_) { srun_->on_exit(pid, status); }
}

void Step::on_ended(const std::string &how) {
    running_ = false;
    patience_.cancel();
    // Its first error is the cause.
    auto complaints = split(errors_, "\r\n");
    std::ranges::stable_partition(
        complaints, [](std::string_view line) { return line.find("error") != line.npos; });
    for (auto &[host, events] : std::exchange(members_, {})) {
        events.ended(complaints.empty() ? how : fmt::format("{}: {}", how, complaints[0]));
    }
}

int run_task(const Environment &environment, const std::function<int()> &serve) {
    const std::string host = value_of(environment, "SLURMD_NODENAME");
    EventLoop loop;
    std::unique_ptr<Carrier> agent;
    bool running = true;
    // Slurm signals every process of a step, so the agent gets its own.
    const Signals signals(loop, {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2},
                          [&](const signalfd_siginfo &) {
                              int status = 0;
                              if (const pid_t pid = waitpid(-1, &status, WNOHANG); pid > 0) {
                                  agent->on_exit(pid, status);
                              }
                          });
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) { fcntl(fd, F_SETFL, O_NONBLOCK); }
    Stream out(loop, kit::Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)));
    Lines lines;
    const Stream in(loop, kit::Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)),
                    [&](std::string_view bytes) {
                        if (bytes.empty()) { agent->close(); }
                        for (const std::string &line : lines.add(bytes)) {
                            if (!line.starts_with(host + ' ') && !line.starts_with("* ")) { continue; }
                            const Piece piece = parse_line(line);
                            piece.mark == end_mark ? agent->close() : agent->write(piece.bytes);
                        }
                    });
    agent = by_fork(loop,
                    serve)({.bytes = [&](std::string_view bytes) { out.write(as_lines(host, bytes)); },
                            .errors = nullptr,
                            .ended =
                                [&](const std::string &how) {
                                    out.write(last_line(host, how));
                                    running = false;
                                }});
    while (running || out.queued() > 0) { loop.turn(); }
    return 0;
}

} // namespace weft::run
