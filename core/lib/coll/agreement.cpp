// What members settle before a collective. It rides on a communicator's first one, so that duplicating
// a communicator needs no messages and no rank fetches every card.
#include <algorithm>

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "coll/exchange.hpp"
#include "coll/sizes.hpp"

namespace weft {
namespace {

struct Introduction {
    uint64_t host;
    uint64_t machine;
    uint64_t bell;
    uint64_t manifest; ///< Its fingerprint. Members seldom differ, so the text is sent only if they do.
    uint16_t crowded;
    uint16_t reproducible;
    uint32_t checked;
};

std::string introduce_self(Collectives &collectives) {
    const Card &card = collectives.network.card;
    const Settings &settings = collectives.network.settings;
    const Introduction self{.host = card.host,
                            .machine = card.machine,
                            .bell = collectives.bell.open(),
                            .manifest = fingerprint(collectives.manifest()),
                            .crowded = static_cast<uint16_t>(collectives.engine.crowded),
                            .reproducible = static_cast<uint16_t>(settings["COLL_REPRODUCIBLE"].number),
                            .checked = static_cast<uint32_t>(settings["CHECK"].number)};
    return Writer().raw(self).text(card.cpus).take();
}

kit::Task agree(Call &call) {
    Collectives &collectives = call.team.collectives;
    const Comm &comm = call.comm;
    std::vector<std::string> texts;
    co_await gather_all(call, introduce_self(collectives), texts);

    auto roster = std::make_shared<Roster>();
    std::vector<Team::Member> members;
    std::map<uint64_t, Census> machines;
    const uint64_t own = fingerprint(collectives.manifest());
    bool uniform = true;
    for (int index = 0; index < comm.member_count(); ++index) {
        Reader in(texts[index]);
        const auto member = in.raw<Introduction>();
        const std::string_view cpus = in.text();
        collectives.network.count(comm.member_name(index), member.machine, cpus);
        machines[member.machine].add(comm.member_name(index), cpus);
        uniform &= member.manifest == own;
        roster->crowded |= member.crowded != 0;
        roster->reproducible |= member.reproducible != 0;
        roster->checked |= member.checked != 0;
        const int rank = index - comm.first_local_member();
        if (rank >= 0 && rank < comm.local->size()) { members.push_back({member.host, member.bell}); }
    }
    for (const auto &[machine, census] : machines) { roster->crowded |= census.crowded(); }

    texts.clear();
    if (!uniform) { co_await gather_all(call, collectives.manifest(), texts); }
    agree_on_plugins(*roster, collectives.plugins, texts);
    call.team.settle(std::move(roster), std::move(members));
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
    if (!call.team.roster) { co_await agree(call); }
    if (call.team.roster->checked) { co_await check(call); }
}

} // namespace weft
