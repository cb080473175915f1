#include "job/link.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "agent/agent.hpp"
#include "base/site_file.hpp"
#include "io/process.hpp"
#include "plan/request.hpp"

namespace weft::run {
namespace {

constexpr std::chrono::seconds time_to_exit{15};
constexpr std::chrono::seconds time_to_clean_up{3};
constexpr size_t chatter_limit = size_t{64} << 10;

/// Quotes only where it must, so that a plain path also suits a command that uses no remote shell.
std::string for_remote_shell(const std::string &word) {
    const auto plain = [](unsigned char c) {
        return std::isalnum(c) || std::string_view("/._-+").find(c) != std::string_view::npos;
    };
    if (std::all_of(word.begin(), word.end(), plain)) { return word; }
    std::string quoted = "'";
    for (const char c : word) { quoted += c == '\'' ? "'\\''" : std::string(1, c); }
    return quoted + '\'';
}

/// The agent is a process of its own even here, since someone must clean up if the launcher is killed.
pid_t fork_agent(int channel, const Environment &environment) {
    const pid_t pid = kit::check(fork(), "fork");
    if (pid > 0) { return pid; }

    dup2(channel, STDIN_FILENO);
    dup2(channel, STDOUT_FILENO);
    // As exec would. Held open here, the launcher's sockets would hide its death.
    std::vector<int> descriptors;
    std::error_code ignored;
    for (const auto &entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
        descriptors.push_back(std::stoi(entry.path().filename()));
    }
    for (const int fd : descriptors) {
        if (fcntl(fd, F_GETFD) == FD_CLOEXEC) { close(fd); }
    }
    _exit(run_agent(environment));
}

} // namespace

Words agent_command(const Host &host, Scheduler scheduler, const std::string &launch_agent,
                    const std::string &self) {
    if (scheduler == Scheduler::slurm && launch_agent.empty()) {
        // The agent's step gets all that the job has on the host, whatever other steps use.
        return {"srun",
                "--nodes=1",
                "--ntasks=1",
                "--ntasks-per-node=1",
                "--nodelist=" + host.name,
                "--overlap",
                "--whole",
                "--cpu-bind=none",
                "--mpi=none",
                "--export=ALL",
                "--input=all",
                "--quiet",
                "--job-name=weftrun",
                self,
                "--agent"};
    }
    if (is_this_host(host.name) && host.user.empty()) { return {}; }

    const std::string login = host.user.empty() ? host.name : host.user + '@' + host.name;
    if (launch_agent.empty()) {
        return {"ssh",
                "-Tx",
                "-oBatchMode=yes",
                "-oConnectTimeout=30",
                "-oServerAliveInterval=30",
                login,
                for_remote_shell(self),
                "--agent"};
    }
    return {"/bin/sh", "-c",  fmt::format("exec {} \"$@\"", launch_agent),
            "sh",      login, for_remote_shell(self),
            "--agent"};
}

Link::Link(EventLoop &loop, const Words &command, const Environment &environment, int launch_seconds,
           Handlers handlers)
    : handlers_(std::move(handlers)), name_(command.empty() ? "the agent" : command[0]),
      deadline_(loop) {
    if (name_ == "/bin/sh") { name_ = "the launch agent"; }
    try {
        Pipe channel = Pipe::both_ways();
        if (command.empty()) {
            pid_ = fork_agent(channel.theirs.get(), environment);
        } else {
            Pipe errors = Pipe::from_child();
            const int theirs = channel.theirs.get();
            pid_ = start_process({.path = command[0],
                                  .argv = command,
                                  .environment = assignments(environment),
                                  .descriptors = {{theirs, STDIN_FILENO},
                                                  {theirs, STDOUT_FILENO},
                                                  {errors.theirs.get(), STDERR_FILENO}}})
                       .pid;
            errors_.emplace(loop, std::move(errors.ours),
                            [this](std::string_view bytes) { receive_errors(bytes); });
        }
        channel_.emplace(loop, std::move(channel.ours),
                         [this](std::string_view bytes) { receive(bytes); });
    } catch (const std::system_error &error) {
        deadline_.set({}, [this, why = error.code().message()] {
            report_loss(fmt::format("cannot run {}: {}", name_, why));
        });
        return;
    }
    deadline_.set(std::chrono::seconds(launch_seconds), [this, launch_seconds] {
        cut_off(fmt::format("no answer through {} in {} s (--launch-timeout)", name_, launch_seconds));
    });
}

void Link::send(Kind kind, uint32_t process, std::string payload) {
    if (channel_) { channel_->write(Message{kind, process, std::move(payload)}.encode()); }
}

void Link::renew_credit() {
    if (output_bytes_ < output_window / 4) { return; }
    send(Kind::credit, 0, pack({std::to_string(std::exchange(output_bytes_, 0))}));
}

void Link::receive(std::string_view bytes) {
    if (bytes.empty()) {
        // The command's status and last words say more than this does, so wait for them.
        deadline_.set(time_to_exit, [this] { cut_off("the agent closed its channel"); });
        return;
    }
    try {
        for (const Message &message :
             greeted_ ? decoder_.add(bytes) : decoder_.add(skip_to_greeting(bytes))) {
            if (message.kind == Kind::out || message.kind == Kind::err) {
                output_bytes_ += std::ssize(message.payload);
            }
            handlers_.message(message);
        }
    } catch (const Refusal &refusal) { cut_off(refusal.what()); }
}

/// Returns what follows the greeting.
std::string Link::skip_to_greeting(std::string_view bytes) {
    preamble_ += bytes;
    const size_t start = preamble_.find(greeting_start);
    const size_t end = preamble_.find('\n', start);
    if (end == preamble_.npos) {
        if (preamble_.size() > chatter_limit) {
            refuse("{} printed {} and started no agent", name_, quote(preamble_));
        }
        return {};
    }
    if (preamble_.compare(start, greeting.size(), greeting) != 0) {
        refuse("its weftrun is of another version ({})", quote(preamble_.substr(start, end - start)));
    }
    if (errors_) { errors_->drain(); }
    greeted_ = true;
    deadline_.cancel();
    error_text_.clear(); // Banners, and notes on host keys.
    return std::exchange(preamble_, {}).substr(end + 1);
}

void Link::receive_errors(std::string_view bytes) {
    error_text_ += bytes;
    if (error_text_.size() > chatter_limit) {
        error_text_.erase(0, error_text_.size() - chatter_limit);
    }
    if (!greeted_ || finishing_) { return; }
    const size_t whole = error_text_.rfind('\n') + 1;
    for (const auto line : split(std::string_view(error_text_).substr(0, whole), "\r\n")) {
        handlers_.remark(std::string(line));
    }
    error_text_.erase(0, whole);
}

void Link::reap() {
    int status = 0;
    if (pid_ == 0 || waitpid(pid_, &status, WNOHANG) != pid_) { return; }
    pid_ = 0;
    channel_->drain();
    channel_->close();
    if (errors_) { errors_->drain(); }
    deadline_.cancel();

    const auto lines = split(error_text_, "\r\n");
    report_loss(fmt::format("{} {}{}{}", name_, describe_end(status), lines.empty() ? "" : ": ",
                            lines.empty() ? "" : trim(lines.back())));
}

void Link::finish() {
    if (std::exchange(finishing_, true) || lost_ || has_ended()) { return; }
    if (!greeted_) { return cut_off({}); }
    send(Kind::finish);
    deadline_.set(time_to_exit, [this] { cut_off({}); });
}

void Link::cut_off(const std::string &cause) {
    if (channel_) { channel_->close(); }
    if (pid_ != 0) {
        // An agent that runs needs a moment to clean up, and the command may be the agent itself.
        if (!greeted_ && errors_) { kill(-pid_, SIGTERM); }
        deadline_.set(time_to_clean_up, [this] { kill(-pid_, SIGKILL); });
    }
    report_loss(cause);
}

void Link::report_loss(const std::string &cause) {
    if (std::exchange(lost_, true) || finishing_) { return; }
    handlers_.lost(fmt::format("{}: {}", greeted_ ? "lost the connection" : "cannot reach it", cause));
}

} // namespace weft::run
