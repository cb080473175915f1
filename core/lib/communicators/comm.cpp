#include "communicators/comm.hpp"

#include "base/hash.hpp"

using namespace weft;

Group::Group(Messenger &messenger, std::vector<weft_name> members, std::vector<Channel *> peers)
    : names(std::move(members)), messenger_(messenger), peers_(std::move(peers)) {
    peers_.resize(names.size());
    for (int rank = 0; rank < size(); ++rank) {
        if (messenger.network.is_foreign(names[rank])) { foreigners_.emplace_back(peer(rank)); }
    }
}

uint64_t Group::fingerprint() const {
    uint64_t hash = 0;
    for (const weft_name member : names) { hash = mix(mix(hash, member.job), member.rank); }
    return hash;
}

Channel &Group::peer(int rank) {
    if (peers_[rank] == nullptr) { peers_[rank] = &messenger_.find(names[rank]); }
    return *peers_[rank];
}

Channel *Group::known_peer(int rank) const {
    return peers_[rank] != nullptr ? peers_[rank] : messenger_.known(names[rank]);
}

std::shared_ptr<Group> Group::subset(std::span<const int> ranks) const {
    std::vector<weft_name> chosen;
    std::vector<Channel *> peers;
    for (const int rank : ranks) {
        chosen.push_back(names[rank]);
        peers.push_back(peers_[rank]);
    }
    return std::make_shared<Group>(messenger_, std::move(chosen), std::move(peers));
}

Comm::weft_comm(Communicators &owner, uint64_t context, std::shared_ptr<Group> own,
                std::shared_ptr<Group> other, int own_rank)
    : id(context), rank(own_rank), target_count((other ? other : own)->size()),
      targets((other ? other : own)->table()), local(std::move(own)), remote(std::move(other)),
      name(fmt::format("communicator {:04x}", id >> 48)), registry(owner) {}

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

uint64_t Comm::next_child_id(const Group &members, int tag) {
    const uint64_t family =
        mix(mix(mix(mix(id, 0), 0), static_cast<uint32_t>(tag)), members.fingerprint());
    return mix(family, ++children_by_group_[family]);
}
