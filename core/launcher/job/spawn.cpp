// Jobs that ranks ask for. What goes wrong before a child has joined is its spawner's to handle.
#include <algorithm>
#include <csignal>

#include "job/launcher.hpp"

namespace weft::run {
namespace {

/// A program that spawns in a loop asks again while its last children are still on their way out.
constexpr std::chrono::seconds wait_for_slots{5};

} // namespace

void Launcher::pmi_spawn(uint32_t client, SpawnRequest request) {
    if (!ending_) { spawns_.push_back({client, std::move(request), Clock::now() + wait_for_slots}); }
}

void Launcher::serve_spawns() {
    for (; !spawns_.empty(); spawns_.pop_front()) {
        const WaitingSpawn &spawn = spawns_.front();
        const Rank *spawner = find(spawn.spawner);
        if (spawner == nullptr || spawner->ended) { continue; }
        const Program &parent = spawner->job->programs[spawner->place.program];
        try {
            Job job{.spawner = spawn.spawner};
            const auto port = spawn.request.preput.find("weft-parent");
            if (port != spawn.request.preput.end()) { job.port = port->second; }
            std::vector<Demand> demands;
            for (Context context : spawn.request.contexts) {
                context.exports = parent.exports;
                job.programs.push_back(make_program(context, parent.directory));
                demands.push_back({context.ranks, spawn_hosts(context.hosts, *spawner)});
            }
            if (const auto places = place_children(demands, Clock::now() < spawn.deadline)) {
                start_job(std::move(job), *places, spawn.request.preput);
            } else {
                return spawn_retry_.set(spawn.deadline - Clock::now(), [] {});
            }
        } catch (const Refusal &refusal) { pmi_.spawn_result(spawn.spawner, refusal.what()); }
    }
}

HostList Launcher::spawn_hosts(const std::string &list, const Rank &spawner) const {
    HostList hosts;
    if (list.empty()) { return hosts; }
    for (Host host : parse_host_list(list, BareName::all_cores)) {
        if (!request_.hosts.find(host.name)) {
            const bool here =
                host.name == "localhost" || (!request_.policy.hosts_given && is_this_host(host.name));
            if (!here) { refuse("the host {} is not one of the job's", host.name); }
            host.name = request_.hosts[spawner.place.host].name;
        }
        hosts.add(host);
    }
    return hosts;
}

/// Nothing if there is no room now, but may be when earlier children have ended.
std::optional<std::vector<Place>> Launcher::place_children(const std::vector<Demand> &demands,
                                                           bool may_wait) const {
    HostList free = request_.hosts;
    for (size_t i = 0; i < free.size(); ++i) { free[i].slots = slots_of(free[i], request_.policy); }
    for (const auto &[host, link] : links_) {
        if (link.is_lost()) { free[host].slots = free[host].max_slots = 0; }
    }
    bool any_child = false;
    for (const auto &[first, job] : jobs_) {
        for (const Rank &rank : job.ranks) {
            if (rank.ended) { continue; }
            Host &host = free[rank.place.host];
            host.slots = std::max(0, *host.slots - 1);
            if (host.max_slots) { host.max_slots = std::max(0, *host.max_slots - 1); }
            any_child = any_child || job.spawner != 0;
        }
    }
    const Policy policy{.binding = Binding::none,
                        .oversubscribe = request_.policy.oversubscribe,
                        .hosts_given = request_.policy.hosts_given};
    try {
        return place(free, demands, policy);
    } catch (const Refusal &refusal) {
        if (may_wait && any_child) { return std::nullopt; }
        refuse("too few slots are free: {}", refusal.what());
    }
}

/// Whether the child's failure could be left to its spawner.
bool Launcher::fail_spawn(const Rank &child, const std::string &why) {
    Job &job = *child.job;
    if (job.abandoned) { return true; }
    const Rank *spawner = find(job.spawner);
    if (spawner == nullptr || spawner->ended || child.joined) { return false; }

    if (job.unstarted > 0) {
        pmi_.spawn_result(job.spawner, why);
    } else if (spawner->in_weft) {
        send(*spawner, Kind::control, fmt::format("spawn-failed port={} text={}\n", job.port, why));
    } else {
        return false; // Another MPI cannot be told, and would wait for ever.
    }
    abandon(job);
    return true;
}

void Launcher::on_spawn_abandoned(const Rank &spawner, std::string_view port) {
    for (auto &[first, job] : jobs_) {
        if (job.spawner == spawner.id && job.port == port && !job.abandoned) { abandon(job); }
    }
}

void Launcher::abandon(Job &job) {
    job.abandoned = true;
    for (const Rank &rank : job.ranks) { send(rank, Kind::signal, pack({std::to_string(SIGKILL)})); }
}

} // namespace weft::run
