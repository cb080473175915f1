#include "coll/team.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "coll/collectives.hpp"

namespace weft {
namespace {

TeamView view_of(Team &team, CollPlugin *coll, const weft_value *values) {
    const Comm &comm = team.comm;
    Placement &placement = team.agreement.placement;
    const bool needs_list =
        placement.ranks_per_host() == 0 ||
        (coll->plugin->library->descriptor().flags & WEFT_PLUGIN_RANKS_PER_HOST) == 0;
    return {{.size = sizeof(weft_team),
             .rank = comm.rank,
             .ranks = comm.local->size(),
             .remote_ranks = comm.remote ? comm.remote->size() : 0,
             .host_count = placement.host_count(),
             .hosts = needs_list ? placement.list() : nullptr,
             .values = values,
             .crowded = team.roster().crowded ? 1U : 0U,
             .reproducible = team.roster().reproducible ? 1U : 0U,
             .ranks_per_host = placement.ranks_per_host(),
             .lasting = comm.root == comm.registry.world ? 1U : 0U},
            &team,
            coll};
}

} // namespace

const char *operation_name(weft_operation operation) {
    constexpr std::array<const char *, operation_count> names{
        "barrier",  "bcast",     "reduce",         "allreduce", "gather",
        "gatherv",  "scatter",   "scatterv",       "allgather", "allgatherv",
        "alltoall", "alltoallv", "reduce_scatter", "scan",      "exscan"};
    return names.at(operation);
}

Team::~Team() {
    for (const Module &module : modules) { module.ops.detach(module.handle); }
}

Agreement &Agreement::of(const Comm &comm) {
    if (!comm.family->agreement) { comm.family->agreement = std::make_unique<Agreement>(); }
    return static_cast<Agreement &>(*comm.family->agreement);
}

void Agreement::inherit(const Agreement &whole, std::span<const int> ranks) {
    assert(whole.roster && !begun);
    roster = whole.roster;
    placement = whole.placement.subset(ranks);
}

void Team::attach_plugins() {
    assert(agreement.roster && !attached);
    attached = true;
    for (const Roster::Entry &entry : roster().entries) {
        CollPlugin &coll = *entry.coll;
        Module &module =
            modules.emplace_back(Module{view_of(*this, &coll, entry.values.data()), coll.ops});
        uint64_t offered = 0;
        if (coll.ops.attach(coll.handle, &module.view, &module.handle, &offered) != WEFT_OK) {
            declined.emplace_back(coll.plugin, coll.plugin->services->take_reason());
            modules.pop_back();
            continue;
        }
        for (size_t operation = 0; operation < operation_count; ++operation) {
            if ((offered & WEFT_OFFER(operation)) != 0) { offers[operation].push_back(&module); }
        }
    }
    collectives.on_attached(*this);
}

const weft_team *make_subteam(const weft_team *team, const int32_t *ranks, int32_t count,
                              uint32_t label) {
    const auto &view = *static_cast<const TeamView *>(team);
    Team &whole = *view.team;
    const Comm &parent = whole.comm;
    const std::span chosen(ranks, static_cast<size_t>(count));

    // On an intercommunicator both groups may pick the same ranks, so the first name goes in too.
    uint64_t id = mix(mix(parent.id, fingerprint(view.coll->plugin->name)), label);
    id = mix(mix(id, parent.local->names[0].job), parent.local->names[0].rank);
    for (const int32_t rank : chosen) { id = mix(id, static_cast<uint32_t>(rank)); }

    std::unique_ptr<Comm> &child = whole.subteams[id];
    if (!child) {
        const auto rank = std::find(chosen.begin(), chosen.end(), parent.rank) - chosen.begin();
        child =
            std::make_unique<Comm>(parent.registry, id, parent.local->subset(chosen), nullptr, rank);
        child->root = parent.root;
        Team &part = whole.collectives.team_of(*child);
        part.agreement.inherit(whole.agreement, chosen);
        part.as_subteam = view_of(part, view.coll, nullptr);
    }
    return &Team::of(*child)->as_subteam;
}

} // namespace weft
