// What members settle before a collective. It rides on the first one of a communicator or of any
// duplicate, so that duplicating needs no messages and no rank fetches every card.
#include <algorithm>

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "coll/exchange.hpp"
#include "coll/sizes.hpp"

namespace weft {
namespace {

/// Up to so many members, each hears from all.
constexpr int few_members = 256;

/// What one member, or a run of them, says of itself.
struct Introduction {
    HostRuns hosts;
    uint32_t residents; ///< The most members that the launcher put on one host.
    uint64_t manifest;  ///< Its fingerprint, or 0 where they differ. Only then is the text sent.
    uint16_t crowded;
    uint16_t reproducible;
    uint32_t checked;

    void append(const Introduction &next) {
        hosts.append(next.hosts);
        residents = std::max(residents, next.residents);
        manifest = manifest == next.manifest ? manifest : 0;
        crowded |= next.crowded;
        reproducible |= next.reproducible;
        checked |= next.checked;
    }
};

Introduction introduce_self(Collectives &collectives, const Comm &comm) {
    const Network &network = collectives.network;
    const auto is_member = [&](uint32_t rank) {
        return comm.index_of({network.card.name.job, rank}) != Members::absent;
    };
    collectives.bell.open();
    return {.hosts = {network.card.host, network.card.host},
            .residents = static_cast<uint32_t>(std::ranges::count_if(network.neighbours, is_member)),
            .manifest = fingerprint(collectives.manifest()),
            .crowded = static_cast<uint16_t>(collectives.engine.crowded),
            .reproducible = static_cast<uint16_t>(network.settings["COLL_REPRODUCIBLE"].number),
            .checked = static_cast<uint32_t>(network.settings["CHECK"].number)};
}

/// Sums up all members in a few bytes. That places them if they fill hosts in turn, and no host comes
/// twice.
kit::Task hear_in_sum(Call &call, Introduction &all, Placement &placement) {
    std::string sum = Writer().raw(all).take();
    co_await merge_all(call, sum, [](std::string &first, std::string_view next) {
        auto both = Reader(first).raw<Introduction>();
        both.append(Reader(next).raw<Introduction>());
        first = Writer().raw(both).take();
    });
    all = Reader(sum).raw<Introduction>();
    const uint32_t length = all.hosts.common_length();
    if (length >= all.residents) { placement = {call.comm.local->size(), static_cast<int>(length)}; }
}

kit::Task hear_each(Call &call, Introduction &all, Placement &placement) {
    Network &network = call.team.collectives.network;
    const Comm &comm = call.comm;
    std::vector<std::string> texts;
    co_await gather_all(call,
                        Writer()
                            .raw(introduce_self(call.team.collectives, comm))
                            .raw(network.card.machine)
                            .text(network.card.cpus)
                            .take(),
                        texts);

    std::vector<uint64_t> hosts;
    std::map<uint64_t, Census> machines;
    for (int index = 0; index < comm.member_count(); ++index) {
        Reader in(texts[index]);
        const auto member = in.raw<Introduction>();
        const auto machine = in.raw<uint64_t>();
        const std::string_view cpus = in.text();
        all.append(member);
        hosts.push_back(member.hosts.first_host);
        network.count(comm.member_name(index), machine, cpus);
        machines[machine].add(comm.member_name(index), cpus);
    }
    for (const auto &[machine, census] : machines) { all.crowded |= census.crowded() ? 1 : 0; }
    placement = Placement(std::span(hosts).subspan(comm.first_local_member(), comm.local->size()));
}

kit::Task agree(Call &call) {
    Collectives &collectives = call.team.collectives;
    Agreement &agreement = call.team.agreement;
    const Comm &comm = call.comm;

    // Other members may begin it on another duplicate.
    agreement.begun = call.agrees = true;
    const uint64_t own_context =
        std::exchange(call.context, mix(mix(comm.family->id, 0), UINT64_MAX - 1));
    Introduction all = introduce_self(collectives, comm);
    if (comm.member_count() > few_members && !comm.remote && !comm.local->reaches_other_jobs()) {
        co_await hear_in_sum(call, all, agreement.placement);
    }
    if (agreement.placement.host_count() == 0) { co_await hear_each(call, all, agreement.placement); }

    std::vector<std::string> manifests;
    if (all.manifest == 0) { co_await gather_all(call, collectives.manifest(), manifests); }
    auto roster = std::make_shared<Roster>();
    roster->uniform = manifests.empty();
    roster->crowded = all.crowded != 0;
    roster->reproducible = all.reproducible != 0;
    roster->checked = all.checked != 0;
    agree_on_plugins(*roster, collectives.plugins, manifests);
    agreement.roster = std::move(roster);
    call.context = own_context;
    call.agrees = false;
    collectives.parking.release_all();
}

kit::Task check(Call &call) {
    const Network &network = call.team.collectives.network;
    std::vector<std::string> signatures;
    co_await gather_all(call, signature(call), signatures);
    for (size_t index = 1; index < signatures.size(); ++index) {
        if (signatures[index] == signatures[0]) { continue; }
        throw Error(WEFT_ERR_MISMATCH, "collective #{} on {}: {} called {}, but {} called {}",
                    call.number, call.comm.name, network.describe(call.comm.member_name(0)),
                    signatures[0], network.describe(call.comm.member_name(static_cast<int>(index))),
                    signatures[index]);
    }
}

} // namespace

kit::Task prepare_call(Call &call) {
    const Agreement &agreement = call.team.agreement;
    if (!agreement.roster && !agreement.begun) { co_await agree(call); }
    co_await kit::until([&] { return agreement.roster || agreement.failure; });
    if (!agreement.roster) { throw Error(*agreement.failure); }
    if (call.comm.root->failure) { throw Error(*call.comm.root->failure); }
    if (agreement.roster->checked) { co_await check(call); }
}

} // namespace weft
