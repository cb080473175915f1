#include "comm.hpp"

#include <algorithm>

#include "codec.hpp"
#include "coll/exchange.hpp"
#include "job.hpp"

using namespace weft;

Group::Group(std::vector<weft_name> members, std::vector<Peer *> peers)
    : names(std::move(members)), peers_(std::move(peers)) {
    peers_.resize(names.size());
    for (int rank = 0; rank < size(); ++rank) {
        if (names[rank].job != job->card.name.job) { foreigners_.emplace_back(peer(rank)); }
    }
}

Peer &Group::peer(int rank) {
    if (peers_[rank] == nullptr) { peers_[rank] = &directory.find(names[rank]); }
    return *peers_[rank];
}

std::shared_ptr<Group> Group::subset(std::span<const int> ranks) const {
    std::vector<weft_name> chosen;
    std::vector<Peer *> peers;
    for (const int rank : ranks) {
        chosen.push_back(names[rank]);
        peers.push_back(peers_[rank]);
    }
    return std::make_shared<Group>(std::move(chosen), std::move(peers));
}

Comm::weft_comm(uint64_t context, std::shared_ptr<Group> own, std::shared_ptr<Group> other,
                int own_rank)
    : id(context), rank(own_rank), target_count((other ? other : own)->size()),
      targets((other ? other : own)->table()), local(std::move(own)), remote(std::move(other)),
      name(fmt::format("communicator {:04x}", id >> 48)) {}

int Comm::first_local_member() const {
    return remote && remote->names[0] < local->names[0] ? remote->size() : 0;
}

std::pair<Group *, int> Comm::locate(int index) const {
    const int first = first_local_member();
    if (index >= first && index < first + local->size()) { return {local.get(), index - first}; }
    return {remote.get(), first > 0 ? index : index - local->size()};
}

weft_name Comm::member_name(int index) const {
    const auto [group, place] = locate(index);
    return group->names[place];
}

Peer &Comm::member(int index) const {
    const auto [group, place] = locate(index);
    return group->peer(place);
}

Peer *Comm::known_member(int index) const {
    const auto [group, place] = locate(index);
    Peer *const peer = group->table()[place];
    return peer != nullptr ? peer : directory.known(group->names[place]);
}

// Collectives take their contexts from `id` and a count as well, so children count from a salted one.
uint64_t Comm::next_child_id() { return mix(mix(id, 0), ++children_); }

uint64_t Comm::next_child_id(const Group &members, int tag) {
    uint64_t family = mix(mix(mix(id, 0), 0), static_cast<uint32_t>(tag));
    for (const weft_name member : members.names) { family = mix(mix(family, member.job), member.rank); }
    return mix(family, ++children_by_group_[family]);
}

namespace weft {

std::unordered_map<uint64_t, std::unique_ptr<Comm>> &communicators() {
    // Never destroyed: at an exit without weft_finalize, no plugin may be called.
    static auto *const all = new std::unordered_map<uint64_t, std::unique_ptr<Comm>>;
    return *all;
}

Comm &make_communicator(uint64_t id, std::shared_ptr<Group> local, std::shared_ptr<Group> remote) {
    const auto self = std::find(local->names.begin(), local->names.end(), job->card.name);
    const auto rank = static_cast<int>(self - local->names.begin());
    std::unique_ptr<Comm> &comm = communicators()[id];
    if (comm) { throw Error(WEFT_ERR_RESOURCE, "two communicators have the context {:x}", id); }
    comm = std::make_unique<Comm>(id, std::move(local), std::move(remote), rank);
    inherit_failures(*comm);
    return *comm;
}

void release(Comm &comm) {
    if (--comm.references == 0) { communicators().erase(uint64_t{comm.id}); }
}

void make_first_communicators() {
    const weft_name self = job->card.name;
    std::vector<weft_name> everyone(job->modex.info().ranks);
    for (uint64_t rank = 0; rank < everyone.size(); ++rank) { everyone[rank] = {self.job, rank}; }
    job->world = &make_communicator(mix(self.job, 0), std::make_shared<Group>(std::move(everyone)));
    job->world->name = "world";
    job->self = &make_communicator(mix(self.job, 1), std::make_shared<Group>(std::vector{self}));
    job->self->name = "self";
}

void free_communicators() { communicators().clear(); }

Comm *split(Comm &comm, int color, int key) {
    const CommReference kept(comm);
    const std::vector<std::string> choices =
        exchange(comm, "split", Writer().raw(color).raw(key).take());
    const uint64_t id = mix(comm.next_child_id(), static_cast<uint32_t>(color));
    if (color == WEFT_NO_COLOR) { return nullptr; }

    const auto part_of = [&](const Group &group, int first_member) {
        std::vector<std::pair<int, int>> keyed;
        for (int rank = 0; rank < group.size(); ++rank) {
            Reader choice(choices[first_member + rank]);
            if (choice.raw<int>() == color) { keyed.emplace_back(choice.raw<int>(), rank); }
        }
        std::sort(keyed.begin(), keyed.end());
        std::vector<int> ranks(keyed.size());
        std::transform(keyed.begin(), keyed.end(), ranks.begin(),
                       [](auto pair) { return pair.second; });
        return group.subset(ranks);
    };
    const int first = comm.first_local_member();
    auto remote = comm.remote ? part_of(*comm.remote, first > 0 ? 0 : comm.local->size()) : nullptr;
    if (remote && remote->size() == 0) { return nullptr; }
    return &make_communicator(id, part_of(*comm.local, first), std::move(remote));
}

Comm &merge(Comm &inter, bool high) {
    const CommReference kept(inter);
    const std::vector<std::string> choices = exchange(inter, "merge", high ? "1" : "0");
    std::vector<weft_name> names(choices.size());
    for (int index = 0; index < inter.member_count(); ++index) {
        names[index] = inter.member_name(index);
    }
    if (choices.front() > choices.back()) {
        const int leading = inter.first_local_member() > 0 ? inter.remote->size() : inter.local->size();
        std::rotate(names.begin(), names.begin() + leading, names.end());
    }
    return make_communicator(inter.next_child_id(), std::make_shared<Group>(std::move(names)));
}

} // namespace weft
