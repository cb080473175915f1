#include "communicators/comm.hpp"

#include "base/hash.hpp"
#include "communicators/registry.hpp"

using namespace weft;

Comm::weft_comm(Communicators &owner, uint64_t context, std::shared_ptr<Group> own,
                std::shared_ptr<Group> other, int own_rank, std::shared_ptr<Family> kin)
    : id(context), rank(own_rank), target_count((other ? other : own)->size()),
      targets((other ? other : own)->slots()), local(std::move(own)), remote(std::move(other)),
      name(fmt::format("communicator {:04x}", id >> 48)), registry(owner),
      family(kin ? std::move(kin) : std::make_shared<Family>(Family{id})) {}

int Comm::first_local_member() const {
    return remote && remote->names[0] < local->names[0] ? remote->size() : 0;
}

std::pair<Group *, int> Comm::locate(int index) const {
    assert(index >= 0 && index < member_count());
    const int first = first_local_member();
    if (index >= first && index < first + local->size()) { return {local.get(), index - first}; }
    return {remote.get(), first > 0 ? index : index - local->size()};
}

weft_name Comm::member_name(int index) const {
    const auto [group, place] = locate(index);
    return group->names[place];
}

int Comm::index_of(weft_name member) const {
    if (const int place = local->names.find(member); place != Members::absent) {
        return first_local_member() + place;
    }
    const int place = remote ? remote->names.find(member) : Members::absent;
    return place == Members::absent || first_local_member() > 0 ? place : local->size() + place;
}

/// By the shorter of two lists.
void Comm::for_each_known_member(const std::function<void(Channel &, int)> &visit) const {
    if (member_count() > static_cast<int>(Group::most_slots)) {
        return registry.messenger.for_each_channel([&](Channel &peer) {
            const int index = index_of(peer.name);
            if (index != Members::absent) { visit(*known_member(index), index); }
        });
    }
    for (int index = 0; index < member_count(); ++index) {
        if (Channel *peer = known_member(index)) { visit(*peer, index); }
    }
}

Channel &Comm::member(int index) const {
    const auto [group, place] = locate(index);
    return group->peer(place);
}

Channel *Comm::known_member(int index) const {
    const auto [group, place] = locate(index);
    return group->known_peer(place);
}

// Collectives take their contexts from `id` and a count as well, so children count from a salted one.
uint64_t Comm::next_child_id() { return mix(mix(id, 0), ++children_); }

uint64_t Comm::keyed_child_id(uint64_t key) const { return mix(mix(mix(id, 0), UINT64_MAX), key); }

uint64_t Comm::next_vote_id() { return mix(mix(mix(id, 0), UINT64_MAX - 2), ++votes_); }

uint64_t Comm::meeting_id(const Group &members, int tag) const {
    return mix(mix(mix(mix(id, 0), 0), static_cast<uint32_t>(tag)), members.fingerprint());
}

uint64_t Comm::next_child_id(const Group &members, int tag) {
    const uint64_t meeting = meeting_id(members, tag);
    return mix(meeting, ++children_by_group_[meeting]);
}
