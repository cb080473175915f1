#include "communicators/group.hpp"

#include "base/hash.hpp"

namespace weft {
namespace {

Members indexed(Members members) {
    members.index();
    return members;
}

} // namespace

Group::Group(Messenger &messenger, Members members, const Group *source)
    : names(indexed(std::move(members))), messenger_(messenger),
      slots_(std::min<unsigned>(size(), most_slots)) {
    for (const Members::Run &run : names.runs()) {
        for (int rank = run.begin; rank < run.end && messenger.network.is_foreign(run.at(rank));
             ++rank) {
            Channel *inherited = source != nullptr ? source->foreigner(run.at(rank)) : nullptr;
            foreigners_.try_emplace(run.at(rank),
                                    inherited != nullptr ? *inherited : messenger.find(run.at(rank)));
        }
    }
}

uint64_t Group::fingerprint() const {
    uint64_t hash = 0;
    for (const Members::Run &run : names.runs()) {
        hash = mix(mix(mix(mix(hash, run.job), run.first), run.stride), run.end);
    }
    return hash;
}

Channel *Group::foreigner(weft_name name) const {
    const auto found = foreigners_.find(name);
    return found != foreigners_.end() ? &*found->second : nullptr;
}

Channel &Group::peer(int rank) {
    Slot &slot = slots_[slot_of(rank)];
    if (slot.rank != rank) {
        Channel *foreign = foreigner(names[rank]);
        slot = {rank, foreign != nullptr ? foreign : &messenger_.find(names[rank])};
    }
    return *slot.peer;
}

Channel *Group::known_peer(int rank) const {
    Channel *foreign = foreigner(names[rank]);
    return foreign != nullptr ? foreign : messenger_.known(names[rank]);
}

std::shared_ptr<Group> Group::subset(std::span<const int> ranks) const {
    Members chosen;
    for (const int rank : ranks) { chosen.push_back(names[rank]); }
    return std::make_shared<Group>(messenger_, std::move(chosen), this);
}

} // namespace weft
