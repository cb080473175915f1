// What must hold of placement for any hosts and any policy.
#include "plan/placement.hpp"

#include <algorithm>
#include <set>

#include "../pick.hpp"

namespace weft::run {
namespace {

using ::pick;

std::string pick(const Words &choices) {
    return choices[pick(0, static_cast<int>(choices.size()) - 1)];
}

/// Packages of unlike size, with holes as a cpuset leaves them, and cores of two speeds.
std::shared_ptr<Topology> any_topology() {
    auto topology = std::make_shared<Topology>();
    const int threads = pick(1, 2);
    for (int package = pick(0, 2), core = 0; package >= 0; --package) {
        for (int left = pick(1, 4); left > 0; --left, ++core) {
            const int speed = pick(0, 1);
            for (int thread = 0; thread < threads; ++thread) {
                const int id = thread * 100 + core;
                const int pair = package * 100 + left / 2;
                topology->cpus.push_back({id,
                                          id == 0 || pick(0, 3) > 0,
                                          speed,
                                          {id, core, core, pair, package, package, package, 0}});
            }
        }
    }
    return topology;
}

struct Case {
    HostList hosts;
    Policy policy;
    std::vector<Demand> demands;
    int slots = 0;
    int ranks = 0;

    explicit Case(const Words &mappings = {"slot", "node", "core", "l2cache", "package", "core:span",
                                           "l2cache:span", "numa:span"}) {
        for (int i = pick(1, 5); i > 0; --i) {
            const int count = pick(1, 9);
            hosts.add({fmt::format("h{}", i), "", count, count + pick(0, 3), any_topology()});
            slots += count;
        }
        policy.set_mapping(pick(mappings));
        ask_for(pick(1, slots));
    }

    /// Shared among some programs.
    void ask_for(int total) {
        demands.clear();
        for (int left = ranks = total; left > 0; left -= *demands.back().ranks) {
            demands.push_back({pick(0, 1) == 0 ? left : pick(1, left)});
        }
    }

    [[nodiscard]] std::vector<Place> places() const { return place(hosts, demands, policy); }

    [[nodiscard]] std::vector<int> counts() const {
        std::vector<int> counts(hosts.size());
        for (const Place &at : places()) { ++counts[at.host]; }
        return counts;
    }

    [[nodiscard]] const Cpu &cpu(const Place &at, int id) const {
        const auto &cpus = hosts[at.host].topology->cpus;
        return *std::find_if(cpus.begin(), cpus.end(), [&](const Cpu &cpu) { return cpu.id == id; });
    }
};

RC_GTEST_PROP(Placement, RanksThatFitAreAllPlacedAndNoHostExceedsItsSlots, ()) {
    const Case c;
    RC_ASSERT(std::ssize(c.places()) == c.ranks);
    const auto counts = c.counts();
    for (size_t i = 0; i < counts.size(); ++i) { RC_ASSERT(counts[i] <= *c.hosts[i].slots); }
}

RC_GTEST_PROP(Placement, OneRankTooManyIsRefused, ()) {
    Case c;
    c.ask_for(c.slots + 1);
    RC_ASSERT_THROWS_AS((void)c.places(), Refusal);
}

RC_GTEST_PROP(Placement, OversubscriptionUsesEverySlotAndKeepsToMaxSlots, ()) {
    Case c;
    int most = 0;
    for (const Host &host : c.hosts) { most += *host.max_slots; }
    c.policy.oversubscribe = true;
    c.ask_for(pick(c.slots, most));
    RC_ASSERT(std::ssize(c.places()) == c.ranks);
    const auto counts = c.counts();
    for (size_t i = 0; i < counts.size(); ++i) {
        RC_ASSERT(counts[i] >= *c.hosts[i].slots && counts[i] <= *c.hosts[i].max_slots);
    }
}

RC_GTEST_PROP(Placement, ByNodeAHostWithFreeSlotsIsNeverTwoBehind, ()) {
    const Case c({"node"});
    const auto counts = c.counts();
    const int fullest = *std::max_element(counts.begin(), counts.end());
    for (size_t i = 0; i < counts.size(); ++i) {
        RC_ASSERT(counts[i] == *c.hosts[i].slots || counts[i] >= fullest - 1);
    }
}

RC_GTEST_PROP(Placement, NoCoreIsSharedUnlessRanksOutnumberCores, ()) {
    Case c;
    const int each = pick(1, 3);
    c.policy.cores_per_rank = each;
    c.policy.set_binding(pick({"core", "hwthread"}));
    std::vector<std::set<int>> used(c.hosts.size());
    for (const Place &at : c.places()) {
        for (const int id : at.cpus) { used[at.host].insert(c.cpu(at, id).in(Level::core)); }
    }
    const auto counts = c.counts();
    for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] * each <= c.hosts[i].topology->cores()) {
            RC_ASSERT(std::ssize(used[i]) == counts[i] * each);
        }
    }
}

RC_GTEST_PROP(Placement, EveryMaskIsOneObjectInsideTheAllowedSet, ()) {
    Case c;
    c.policy.set_binding(pick({"hwthread", "core", "l2cache", "numa", "package"}));
    for (const Place &at : c.places()) {
        RC_ASSERT(!at.cpus.empty());
        for (const int id : at.cpus) {
            RC_ASSERT(c.cpu(at, id).granted);
            RC_ASSERT(c.cpu(at, id).in(c.policy.bind_to) == c.cpu(at, at.cpus[0]).in(c.policy.bind_to));
        }
    }
}

RC_GTEST_PROP(Placement, FastCoresComeBeforeEfficientOnes, ()) {
    const Case c({"slot", "node", "core"});
    std::vector<int> speed(c.hosts.size(), 1);
    const auto counts = c.counts();
    for (const Place &at : c.places()) {
        if (counts[at.host] > c.hosts[at.host].topology->cores()) { continue; }
        RC_ASSERT(c.cpu(at, at.cpus.at(0)).speed <= speed[at.host]);
        speed[at.host] = c.cpu(at, at.cpus[0]).speed;
    }
}

RC_GTEST_PROP(Placement, RankingRenumbersAndNeverMoves, ()) {
    Case c;
    const auto seats = [&] {
        std::multiset<std::tuple<uint32_t, uint32_t, std::vector<int>>> all;
        for (const Place &at : c.places()) { all.emplace(at.host, at.program, at.cpus); }
        return all;
    };
    const auto before = seats();
    c.policy.set_ranking(pick({"slot", "node", "fill", "span"}));
    const bool same = seats() == before;
    RC_ASSERT(same);
}

RC_GTEST_PROP(Placement, PprPutsItsCountOnEveryObject, ()) {
    Case c;
    const int each = pick(1, 3);
    c.policy.set_mapping(fmt::format("ppr:{}:package:oversubscribe", each));
    c.demands = {{}};
    std::map<std::pair<size_t, int>, int> missing;
    for (size_t i = 0; i < c.hosts.size(); ++i) {
        c.hosts[i].max_slots.reset();
        for (const Cpu &cpu : c.hosts[i].topology->cpus) {
            if (cpu.granted) { missing[{i, cpu.in(Level::package)}] = each; }
        }
    }
    for (const Place &at : c.places()) {
        --missing[{at.host, c.cpu(at, at.cpus.at(0)).in(Level::package)}];
    }
    for (const auto &[package, count] : missing) { RC_ASSERT(count == 0); }
}

// Only the hosts that a plan uses are contacted, and that is decided before their topology is known.
RC_GTEST_PROP(Placement, CountsDependOnTopologyOnlyWhereThePolicySaysSo, ()) {
    Case c({"slot", "node", "core", "package"});
    RC_ASSERT(!c.policy.counts_objects());
    const auto before = c.counts();
    for (size_t i = 0; i < c.hosts.size(); ++i) { c.hosts[i].topology.reset(); }
    RC_ASSERT(c.counts() == before);
}

RC_GTEST_PROP(Topology, TravelsUnchanged, ()) {
    const auto topology = any_topology();
    const bool same = Topology::decode(topology->encode()) == *topology;
    RC_ASSERT(same);
}

} // namespace
} // namespace weft::run
