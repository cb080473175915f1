#include "communicators/registry.hpp"

#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

/// News of a break travels through the communicator, since most members have no link to its cause and
/// would otherwise wait for ever. It goes to those with a link to this process, and to enough others
/// that it gets round idle members.
std::set<int> who_should_hear(const Comm &comm) {
    const int count = comm.member_count();
    const int own = comm.first_local_member() + comm.rank;
    std::set<int> members;
    for (int distance = 1; distance < count; distance *= 2) {
        members.insert({(own + distance) % count, (own + count - distance) % count});
    }
    comm.for_each_known_member([&](const Channel &peer, int index) {
        if (peer.out != nullptr && index != own) { members.insert(index); }
    });
    return members;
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
    world =
        &make(mix(own.job, 0), make_group(Members::whole_job(
                                   own.job, static_cast<int>(messenger.network.modex.info().ranks))));
    world->name = "world";
    self = &make(mix(own.job, 1), make_group({own}));
    self->name = "self";
}

Comm *Communicators::find(uint64_t id) const {
    const auto found = all_.find(id);
    return found != all_.end() ? found->second.get() : nullptr;
}

std::shared_ptr<Group> Communicators::make_group(Members names) const {
    return std::make_shared<Group>(messenger, std::move(names));
}

Comm &Communicators::duplicate(const Comm &original, uint64_t id) {
    return make(id, original.local, original.remote, original.family);
}

Comm &Communicators::make(uint64_t id, std::shared_ptr<Group> local, std::shared_ptr<Group> remote,
                          std::shared_ptr<Family> family) {
    const int rank = local->names.find(messenger.network.card.name);
    assert(rank != Members::absent);
    std::unique_ptr<Comm> &comm = all_[id];
    if (comm) { throw Error(WEFT_ERR_RESOURCE, "two communicators have the context {:x}", id); }
    comm =
        std::make_unique<Comm>(*this, id, std::move(local), std::move(remote), rank, std::move(family));
    inherit_failures(*comm);
    return *comm;
}

void Communicators::release(Comm &comm) {
    assert(comm.references > 0);
    if (--comm.references > 0) { return; }
    constexpr size_t remembered = 1024;
    if (!comm.id_recurs) { freed_.push_back(comm.id); }
    if (freed_.size() > remembered) { freed_.pop_front(); }
    all_.erase(uint64_t{comm.id});
}

bool Communicators::has_lately_freed(uint64_t id) const {
    return std::ranges::find(freed_, id) != freed_.end();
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
    for (const int index : who_should_hear(comm)) { announce(comm.member(index), news, error.what()); }
}

void Communicators::on_death(const Channel &dead) {
    for (const auto &[id, comm] : all_) {
        if (comm->index_of(dead.name) != Members::absent) { break_communicator(*comm, *dead.failure); }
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
    std::optional<Error> death;
    comm.for_each_known_member([&](const Channel &peer, int /*index*/) {
        if (peer.dead && !death) { death = peer.failure; }
    });
    if (death) { break_communicator(comm, *death); }
}

} // namespace weft
