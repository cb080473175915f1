#include "communicators/registry.hpp"

#include <algorithm>
#include <bit>

#include "base/hash.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

/// News of a break travels through the communicator, since most members have no link to its cause and
/// would otherwise wait for ever. It goes to those with a link to this process, and to enough others
/// that it gets round idle members.
bool should_hear(const Comm &comm, int index) {
    const int count = comm.member_count();
    const auto distance =
        static_cast<unsigned>((index - comm.first_local_member() - comm.rank + count) % count);
    if (distance == 0) { return false; }
    const Channel *peer = comm.known_member(index);
    return std::has_single_bit(distance) || std::has_single_bit(count - distance) ||
           (peer != nullptr && peer->out != nullptr);
}

} // namespace

Communicators::Communicators(Messenger &below) : messenger(below) {
    messenger.on_death = [this](const Channel &dead) { on_death(dead); };
    messenger.handle(wire::Kind::broken,
                     [this](Channel &, const wire::Header &header, std::string_view cause) {
                         if (header.tag == WEFT_SUCCESS || header.tag > last_error_code) {
                             throw Error(WEFT_ERR_PEER, "it names an unknown error");
                         }
                         on_broken(header.value, {static_cast<weft_error>(header.tag), "{}", cause});
                     });

    const weft_name own = messenger.network.card.name;
    std::vector<weft_name> everyone(messenger.network.modex.info().ranks);
    for (uint64_t rank = 0; rank < everyone.size(); ++rank) { everyone[rank] = {own.job, rank}; }
    world = &make(mix(own.job, 0), make_group(std::move(everyone)));
    world->name = "world";
    self = &make(mix(own.job, 1), make_group({own}));
    self->name = "self";
}

Comm *Communicators::find(uint64_t id) const {
    const auto found = all_.find(id);
    return found != all_.end() ? found->second.get() : nullptr;
}

std::shared_ptr<Group> Communicators::make_group(std::vector<weft_name> names) const {
    return std::make_shared<Group>(messenger, std::move(names));
}

Comm &Communicators::make(uint64_t id, std::shared_ptr<Group> local, std::shared_ptr<Group> remote) {
    const auto own = std::ranges::find(local->names, messenger.network.card.name);
    assert(own != local->names.end());
    const auto rank = static_cast<int>(own - local->names.begin());
    std::unique_ptr<Comm> &comm = all_[id];
    if (comm) { throw Error(WEFT_ERR_RESOURCE, "two communicators have the context {:x}", id); }
    comm = std::make_unique<Comm>(*this, id, std::move(local), std::move(remote), rank);
    inherit_failures(*comm);
    return *comm;
}

void Communicators::release(Comm &comm) {
    assert(comm.references > 0);
    if (--comm.references == 0) { all_.erase(uint64_t{comm.id}); }
}

void Communicators::clear() {
    all_.clear();
    world = self = parent = nullptr;
}

void Communicators::break_communicator(Comm &comm, const Error &error) {
    if (comm.failure) { return; }
    comm.failure = error;
    fail_wildcards(messenger, comm.id, error);
    if (messenger.network.leaving) { return; }
    const auto news = wire::Header::make(wire::Kind::broken, comm.id, error.code);
    for (int index = 0; index < comm.member_count(); ++index) {
        if (should_hear(comm, index)) { announce(comm.member(index), news, error.what()); }
    }
}

void Communicators::on_death(const Channel &dead) {
    const auto holds_dead = [&](const std::shared_ptr<Group> &group) {
        return group && std::ranges::find(group->names, dead.name) != group->names.end();
    };
    for (const auto &[id, comm] : all_) {
        if (holds_dead(comm->local) || holds_dead(comm->remote)) {
            break_communicator(*comm, *dead.failure);
        }
    }
}

void Communicators::on_broken(uint64_t context, const Error &error) {
    // If the program fails of this news, the launcher must not take it for the cause.
    if (error.code != WEFT_ERR_PORT) { messenger.network.control.say("lost"); }
    if (Comm *comm = find(context)) {
        break_communicator(*comm, error);
    } else if (error.code == WEFT_ERR_PORT) {
        fail_unmatched(messenger, context, error);
    } else {
        early_news_.emplace(context, error);
    }
}

/// Applies what is known of deaths to a communicator that is new.
void Communicators::inherit_failures(Comm &comm) {
    if (const auto news = early_news_.extract(comm.id)) { break_communicator(comm, news.mapped()); }
    if (!messenger.network.directory.any_death()) { return; }
    for (int index = 0; index < comm.member_count(); ++index) {
        const Channel *peer = comm.known_member(index);
        if (peer != nullptr && peer->dead) { break_communicator(comm, *peer->failure); }
    }
}

} // namespace weft
