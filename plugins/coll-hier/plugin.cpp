// Collectives in levels, so that data crosses each slow boundary once.
#include <optional>
#include <weft/kit/binding.hpp>
#include <weft/kit/coll.hpp>

#include "pipelines.hpp"

namespace weft::hier {
namespace {

using namespace kit;

constexpr std::array parameters = {
    bytes("SEGMENT", "256K", 1, 1 << 30, "Bytes that pass from one level to the next at a time."),
    choice("DOMAIN", "smallest", "smallest,package,numa,none", "The level below the host."),
};

/// In the order of the parameter's choices.
enum class DomainKind { smallest, package, numa, none };

size_t segment_of(const weft_team &team) { return team.values[0].number; }
DomainKind domain_kind(const weft_team &team) { return static_cast<DomainKind>(team.values[1].number); }

/// Equal for processes of one host that are bound within the same package or NUMA node.
uint32_t own_domain(DomainKind kind) {
    const Binding &binding = own_binding();
    return (kind != DomainKind::numa ? binding.package << 16 : 0) |
           (kind != DomainKind::package ? binding.numa : 0);
}

/// A level below the host needs two domains, and two ranks in one of them. To find them every rank
/// hears from all, which a large team cannot afford, nor one on a single host that may be used only
/// once.
bool may_have_domains(const weft_team &team) {
    constexpr int most_ranks = 512;
    if (domain_kind(team) == DomainKind::none || team.ranks > most_ranks ||
        (team.host_count == 1 && !is_lasting(team))) {
        return false;
    }
    if (ranks_per_host(team) != 0) { return ranks_per_host(team) >= 3; }
    std::vector<uint8_t> residents(team.host_count);
    return std::any_of(team.hosts, team.hosts + team.ranks,
                       [&](uint32_t host) { return ++residents[host] == 3; });
}

Hierarchy hierarchy_of(const weft_team &team, std::span<const uint32_t> domains) {
    const int each = ranks_per_host(team);
    if (each == 0) { return build_hierarchy(team.rank, std::span(team.hosts, team.ranks), domains); }
    if (domains.empty()) { return build_hierarchy(team.rank, team.ranks, each); }
    std::vector<uint32_t> hosts(team.ranks);
    for (int rank = 0; rank < team.ranks; ++rank) { hosts[rank] = rank / each; }
    return build_hierarchy(team.rank, hosts, domains);
}

class Hierarchical : public Module {
public:
    static constexpr uint64_t offers = offer(WEFT_COLL_BARRIER, WEFT_COLL_BCAST, WEFT_COLL_REDUCE,
                                             WEFT_COLL_ALLREDUCE, WEFT_COLL_ALLGATHER);

    static const char *refusal(const weft_team &team) {
        if (team.remote_ranks != 0) { return "it is an intercommunicator"; }
        if (team.host_count == static_cast<uint32_t>(team.ranks)) {
            return "no two ranks share a host";
        }
        return team.host_count == 1 && !may_have_domains(team) ? "the ranks form one level" : nullptr;
    }

    Hierarchical(const weft_coll_host &host, const weft_team &team)
        : Module(host, team), explored_(!may_have_domains(team)) {}

    weft_result start(weft_call &call) {
        if (!by_host_) { by_host_ = make_ladder({}, 0); }
        if (!explored_) { return launch(call, explore_and_serve(comm(call))); }
        const Ladder *ladder = ladder_for(call);
        return ladder != nullptr ? launch(call, serve(comm(call), *ladder)) : WEFT_DECLINED;
    }

private:
    [[nodiscard]] Ladder make_ladder(std::span<const uint32_t> domains, uint32_t first_label) const {
        Ladder ladder{hierarchy_of(team(), domains)};
        for (uint32_t level = 0; level < ladder.levels.size(); ++level) {
            const std::vector<int32_t> &members = ladder.levels[level].members;
            if (std::ssize(members) == team().ranks) {
                ladder.teams[level] = &team();
            } else if (members.size() > 1) {
                ladder.teams[level] = &subteam(members, first_label + level);
            }
        }
        return ladder;
    }

    /// The tallest that has several levels and can keep the call's order, or null.
    [[nodiscard]] const Ladder *ladder_for(const weft_call &call) const {
        const bool reduces =
            call.operation == WEFT_COLL_REDUCE || call.operation == WEFT_COLL_ALLREDUCE;
        const auto will_do = [&](const std::optional<Ladder> &ladder) {
            if (!ladder || ladder->levels.size() < 2) { return false; }
            if (reduces && has_fixed_grouping(team(), *call.reducer)) { return ladder->binomial; }
            return !reduces || commutes(*call.reducer) || ladder->in_rank_order;
        };
        if (will_do(by_domain_)) { return &*by_domain_; }
        return will_do(by_host_) ? &*by_host_ : nullptr;
    }

    [[nodiscard]] Task serve(Comm comm, const Ladder &ladder) const {
        const size_t segment = segment_of(team());
        switch (comm.call().operation) {
        case WEFT_COLL_BARRIER: return barrier(comm, ladder);
        case WEFT_COLL_BCAST: return bcast(comm, ladder, segment);
        case WEFT_COLL_REDUCE: return reduce(comm, ladder, segment);
        case WEFT_COLL_ALLREDUCE: return allreduce(comm, ladder, segment);
        default: return allgather(comm, ladder, segment, comm.input(), comm.call().receive);
        }
    }

    /// The first call finds out where all ranks are bound. It is then too late to decline.
    Task explore_and_serve(Comm comm) {
        explored_ = true; // Already, for a nested call that comes back here.
        const uint32_t own = own_domain(domain_kind(team()));
        std::vector<uint32_t> domains(comm.size());
        co_await allgather(comm, *by_host_, 1 << 20, std::as_bytes(std::span(&own, 1)), domains.data());

        if (hierarchy_of(team(), domains).levels.size() > by_host_->levels.size()) {
            by_domain_ = make_ladder(domains, max_levels);
        }
        if (const Ladder *ladder = ladder_for(comm.call())) {
            host().base->log(host().base, WEFT_LOG_DEBUG, "%d ranks form %zu levels", comm.size(),
                             ladder->levels.size());
            co_await serve(comm, *ladder);
        } else {
            co_await comm.run(comm.call());
        }
    }

    bool explored_;
    std::optional<Ladder> by_host_;
    std::optional<Ladder> by_domain_;
};

} // namespace
} // namespace weft::hier

const weft_plugin weft_plugin_v1 =
    weft::kit::coll<weft::hier::Hierarchical>({.name = "hier",
                                               .version = PLUGIN_VERSION,
                                               .priority = 60,
                                               .flags = WEFT_PLUGIN_RANKS_PER_HOST,
                                               .parameters = weft::hier::parameters});
