#include "job/agents.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cassert>
#include <utility>

#include "agent/agent.hpp"
#include "plan/gpus.hpp"
#include "plan/this_host.hpp"

namespace weft::run {
namespace {

size_t fanout_in(const std::string &setting) {
    constexpr size_t usual = 64;
    return trim(setting).empty() ? usual : number(trim(setting), "WEFT_LAUNCH_FANOUT", 1, max_hosts);
}

} // namespace

Agents::Agents(EventLoop &loop, const Options &options, const Request &request,
               const Environment &environment, const Install &install, Link::Receiver receiver)
    : loop_(loop), options_(options), request_(request), environment_(environment), install_(install),
      receiver_(std::move(receiver)),
      fanout_(fanout_in(install.setting(environment, "WEFT_LAUNCH_FANOUT"))),
      branches_(loop, std::bind_front(&Agents::receive, this)) {}

bool Agents::needs_step(uint32_t index) const {
    if (request_.scheduler != Scheduler::slurm || options_.way != Way::automatic ||
        !options_.launch_agent.empty()) {
        return false;
    }
    const Host &host = request_.hosts[index];
    const bool on_node = host.name == value_of(environment_, "SLURMD_NODENAME");
    // salloc's shell holds none of the job's GPUs, even on one of its hosts.
    const bool lacks_gpus = !on_node && counts_gpus_for_whole_job(environment_, host.component);
    return !is_this_host(host.name) || in_part_of_slurm_job(environment_) || lacks_gpus;
}

Words Agents::command_for(const Host &host) const {
    const std::string login = host.user.empty() ? host.name : host.user + '@' + host.name;
    const std::string self = for_shell(install_.self());
    if (options_.launch_agent.empty()) {
        return {"ssh", "-Tx", "-oBatchMode=yes", "-oConnectTimeout=30", "-oServerAliveInterval=30",
                login, self,  "--agent"};
    }
    return {"/bin/sh", "-c",     fmt::format("exec {} \"$@\"", options_.launch_agent), "sh", login,
            self,      "--agent"};
}

void Agents::start(const std::vector<uint32_t> &hosts) {
    Branching branching{.launch_seconds = options_.launch_seconds, .fanout = fanout_};
    std::vector<uint32_t> in_steps;
    for (const uint32_t index : hosts) {
        const Host &host = request_.hosts[index];
        if (!started_.insert(index).second) { continue; }
        if (needs_step(index)) {
            in_steps.push_back(index);
        } else if (options_.way == Way::fork || (is_this_host(host.name) && host.user.empty())) {
            // It is a process of its own even here, since someone must clean up if the launcher is
            // killed.
            branches_.add(index, "the agent",
                          by_fork(loop_, [this] { return run_agent(environment_, Started::alone); }),
                          options_.launch_seconds);
            forked_.push_back(index);
        } else {
            branching.targets.push_back({index, command_for(host)});
        }
    }
    start_steps(std::move(in_steps));

    // A job that goes on after a loss must not lose the hosts behind the lost one too.
    if (branching.targets.size() <= fanout_ || options_.keep_going) {
        for (const auto &target : branching.targets) {
            branches_.add(target, options_.launch_seconds, environment_, environment_);
        }
        return;
    }
    branches_.grow(branching, environment_, environment_);
    for (const auto &target : branching.targets) {
        if (!branches_.is_direct(target.host)) { unanswered_[target.host]; }
    }
}

/// Every task of a step reads what is sent to any, so a step has no more hosts than the fanout. Slurm
/// cannot be asked for different numbers of GPUs in one step.
void Agents::start_steps(std::vector<uint32_t> hosts) {
    const bool caches = hosts.size() > fanout_;
    const auto component_of = [&](uint32_t host) { return request_.hosts[host].component; };
    const auto needs_gpus = [&](uint32_t host) {
        return counts_gpus_for_whole_job(environment_, component_of(host));
    };
    std::map<std::string, int> gpus;
    if (std::ranges::any_of(hosts, needs_gpus)) { gpus = ask_gpus_by_host(); }
    const bool is_even = std::ranges::all_of(
        gpus, [&](const auto &entry) { return entry.second == gpus.begin()->second; });
    std::ranges::stable_sort(hosts, {}, component_of);
    for (size_t first = 0; first < hosts.size();) {
        const size_t most = is_even || !needs_gpus(hosts[first]) ? fanout_ : 1;
        std::vector<const Host *> members;
        for (size_t i = first; i < hosts.size() && members.size() < most &&
                               component_of(hosts[i]) == component_of(hosts[first]);
             ++i) {
            members.push_back(&request_.hosts[hosts[i]]);
        }
        const auto each =
            needs_gpus(hosts[first]) ? std::optional(gpus[members[0]->name]) : std::nullopt;
        Step &step = steps_.emplace_back(loop_, members, each, environment_, install_.self());
        if (!speaks_for_steps_) { speaks_for_steps_ = hosts[first]; }
        for (const Host *member : members) {
            const uint32_t host = hosts[first++];
            branches_.add(host, "srun", step.to(member->name), options_.launch_seconds);
            send(host, Kind::environment, 0, pack(assignments(environment_)));
            if (caches) {
                send(host, Kind::reach, 0,
                     pack(Branching{.launch_seconds = options_.launch_seconds}.encode()));
            }
        }
    }
}

/// Some clusters let only their login hosts reach the others.
bool Agents::retry_directly(uint32_t host) {
    const auto sent = unanswered_.extract(host);
    if (!sent || finishing_) { return false; }
    branches_.add({host, command_for(request_.hosts[host])}, options_.launch_seconds, environment_,
                  environment_);
    for (const Message &message : sent.mapped()) { branches_.send(message); }
    return true;
}

void Agents::receive(Message message) {
    switch (message.kind) {
    case Kind::lost:
        if (retry_directly(message.host) || !lost_.insert(message.host).second) { return; }
        break;
    case Kind::signalled:
        // scancel signals the steps, and ranks that were forked are in none.
        if (message.host != speaks_for_steps_) { return; }
        for (const uint32_t host : forked_) { send(host, Kind::signal, 0, message.payload); }
        return;
    case Kind::out:
    case Kind::err: owed_credit_[message.host] += std::ssize(message.payload); [[fallthrough]];
    default: unanswered_.erase(message.host);
    }
    receiver_(std::move(message));
}

void Agents::send(uint32_t host, Kind kind, uint32_t process, std::string payload) {
    assert(started_.contains(host));
    Message message{kind, process, std::move(payload), host};
    if (const auto kept = unanswered_.find(host); kept != unanswered_.end()) {
        kept->second.push_back(message);
    }
    branches_.send(std::move(message));
}

void Agents::send(const Rank &rank, Kind kind, std::string payload) {
    send(rank.place.host, kind, rank.id, std::move(payload));
}

void Agents::send_to_all(Kind kind, const std::string &payload) {
    branches_.send({kind, 0, payload, Message::all_hosts});
}

void Agents::signal(const Rank &rank, int number) {
    send(rank, Kind::signal, pack({std::to_string(number)}));
}

void Agents::signal_all(int number) { send_to_all(Kind::signal, pack({std::to_string(number)})); }

void Agents::renew_credit() {
    for (const auto &[host, bytes] : std::exchange(owed_credit_, {})) {
        send(host, Kind::credit, 0, pack({std::to_string(bytes)}));
    }
}

void Agents::reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        branches_.on_exit(pid, status);
        for (Step &step : steps_) { step.on_exit(pid, status); }
    }
}

void Agents::finish() {
    finishing_ = true;
    branches_.finish();
}

void Agents::cut_off(const std::string &cause) {
    finishing_ = true;
    branches_.cut_off(cause);
}

bool Agents::have_ended() const {
    return branches_.have_ended() && std::ranges::all_of(steps_, &Step::has_ended);
}

} // namespace weft::run
