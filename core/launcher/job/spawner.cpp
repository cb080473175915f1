#include "job/spawner.hpp"

#include <algorithm>
#include <csignal>

#include "plan/this_host.hpp"
#include "plan/user_files.hpp"

namespace weft::run {
namespace {

/// A program that spawns in a loop asks again while its last children are still on their way out.
constexpr std::chrono::seconds wait_for_slots{5};

} // namespace

void Spawner::ask(uint32_t spawner, SpawnRequest request) {
    waiting_.push_back(
        {.spawner = spawner, .request = std::move(request), .deadline = Clock::now() + wait_for_slots});
}

void Spawner::serve() {
    for (; !waiting_.empty(); waiting_.pop_front()) {
        const Waiting &spawn = waiting_.front();
        const Rank *spawner = jobs_.find(spawn.spawner);
        if (spawner == nullptr || spawner->ended) { continue; }
        try {
            if (!try_to_start(spawn, *spawner)) {
                retry_.set(spawn.deadline - Clock::now(), [] {}); // It only has to end the loop's turn.
                return;
            }
        } catch (const Refusal &refusal) { pmi_.spawn_result(spawn.spawner, refusal.what()); }
    }
}

bool Spawner::try_to_start(const Waiting &spawn, const Rank &spawner) {
    const Program &parent = spawner.job->programs[spawner.place.program];
    Job job{.spawner = spawner.id, .port = value_of(spawn.request.preput, "weft-parent")};
    std::vector<Demand> demands;
    for (Context context : spawn.request.contexts) {
        context.exports = parent.exports;
        context.only_exports = parent.only_exports;
        job.programs.push_back(starter_.make_program(context, parent.directory));
        demands.push_back({.ranks = context.ranks, .hosts = hosts_named(context, spawner)});
    }
    const auto places = place_children(demands, Clock::now() < spawn.deadline);
    if (places) { starter_.start(std::move(job), *places, spawn.request.preput); }
    return places.has_value();
}

HostList Spawner::hosts_named(const Context &context, const Rank &spawner) const {
    HostList named, hosts;
    if (!context.hosts.empty()) {
        named = parse_host_list(context.hosts, BareName::all_cores);
    } else if (!context.hostfile.empty()) {
        named = parse_hostfile(read_user_file(context.hostfile), context.hostfile, BareName::all_cores);
    }
    for (Host host : named) {
        if (!request_.hosts.find(host.name)) {
            const bool here =
                host.name == "localhost" || (!request_.policy.hosts_given && is_this_host(host.name));
            if (!here) { refuse("the host {} is not one of the job's", host.name); }
            host.name = jobs_.host_name(spawner);
        }
        hosts.add(host);
    }
    return hosts;
}

HostList Spawner::free_slots() const {
    HostList free = request_.hosts;
    for (uint32_t i = 0; i < free.size(); ++i) {
        free[i].slots = slots_of(free[i], request_.policy);
        if (agents_.is_lost(i)) { free[i].slots = free[i].max_slots = 0; }
    }
    for (const auto &[first, job] : jobs_) {
        for (const Rank &rank : job.ranks) {
            if (rank.ended) { continue; }
            Host &host = free[rank.place.host];
            host.slots = std::max(0, *host.slots - 1);
            if (host.max_slots) { host.max_slots = std::max(0, *host.max_slots - 1); }
        }
    }
    return free;
}

/// Nothing if there is no room now, but may be when earlier children have ended.
std::optional<std::vector<Place>> Spawner::place_children(const std::vector<Demand> &demands,
                                                          bool may_wait) const {
    const Policy policy{.binding = Binding::none,
                        .oversubscribe = request_.policy.oversubscribe,
                        .hosts_given = request_.policy.hosts_given};
    try {
        return place(free_slots(), demands, policy);
    } catch (const Refusal &refusal) {
        const auto has_children_alive = [](const auto &entry) {
            return entry.second.spawner != 0 && entry.second.alive > 0;
        };
        if (may_wait && std::any_of(jobs_.begin(), jobs_.end(), has_children_alive)) {
            return std::nullopt;
        }
        refuse("too few slots are free: {}", refusal.what());
    }
}

void Spawner::on_started(const Rank &rank) {
    const Job &job = *rank.job;
    if (job.unstarted == 0 && job.spawner != 0 && !job.abandoned) {
        pmi_.spawn_result(job.spawner, "");
    }
}

bool Spawner::hand_over_failure(const Rank &child, const std::string &why) {
    Job &job = *child.job;
    if (job.abandoned) { return true; }
    const Rank *spawner = jobs_.spawner_of(job);
    if (spawner == nullptr || child.joined) { return false; }

    if (job.unstarted > 0) {
        pmi_.spawn_result(job.spawner, why);
    } else if (spawner->in_weft) {
        agents_.send(*spawner, Kind::control,
                     fmt::format("spawn-failed port={} text={}\n", job.port, why));
    } else {
        return false; // Another MPI cannot be told, and would wait for ever.
    }
    abandon(job);
    return true;
}

void Spawner::on_abandoned(const Rank &spawner, std::string_view port) {
    for (auto &[first, job] : jobs_) {
        if (job.spawner == spawner.id && job.port == port && !job.abandoned) { abandon(job); }
    }
}

void Spawner::abandon(Job &job) {
    job.abandoned = true;
    for (const Rank &rank : job.ranks) { agents_.signal(rank, SIGKILL); }
}

} // namespace weft::run
