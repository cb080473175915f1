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
    const std::set<int> failed(comm.failed.begin(), comm.failed.end());
    std::set<int> members;
    for (int distance = 1; distance < count; distance *= 2) {
        for (const int step : {1, count - 1}) {
            int member = (own + (step == 1 ? distance : count - distance)) % count;
            while (member != own && failed.contains(member)) { member = (member + step) % count; }
            if (member != own) { members.insert(member); }
        }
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
                         const Error error(static_cast<weft_error>(header.tag), "{}", cause);
                         on_broken(header.value, {error, header.source() - 1});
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

Comm &Communicators::duplicate_by_key(const Comm &original, uint64_t key) {
    Comm &copy = duplicate(original, original.keyed_child_id(key));
    copy.id_recurs = true;
    copy.follows = original.id;
    if (original.revoked) { break_communicator(copy, *original.failure); }
    return copy;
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

void Communicators::break_communicator(Comm &comm, const Error &error, int failed_member) {
    const bool revokes = error.code == WEFT_ERR_REVOKED;
    if (std::exchange(revokes ? comm.revoked : comm.broken, true)) { return; }
    if (revokes || !comm.revoked) { comm.failure = error; }
    (revokes ? fail_unmatched : fail_wildcards)(messenger, comm.id, error);
    if (messenger.network.leaving) { return; }

    static_assert(Members::absent == -1);
    const auto news = wire::Header::make(wire::Kind::broken, comm.id, error.code, failed_member + 1);
    for (const int index : who_should_hear(comm)) { announce(comm.member(index), news, error.what()); }
    if (!revokes) { return; }
    for (const auto &[id, other] : all_) {
        if (other->follows == comm.id) { break_communicator(*other, error); }
    }
    on_revoked(comm);
}

void Communicators::on_failed(Comm &comm, int member, const Error &error) {
    if (std::ranges::find(comm.failed, member) != comm.failed.end()) { return; }
    comm.failed.push_back(member);
    if (!comm.broken) { return break_communicator(comm, error, member); }
    if (!comm.revoked && comm.acknowledged > 0) {
        comm.failure = error;
        fail_wildcards(messenger, comm.id, error);
    }
}

void Communicators::on_death(const Channel &dead) {
    for (const auto &[id, comm] : all_) {
        const int member = comm->index_of(dead.name);
        if (member != Members::absent) { on_failed(*comm, member, *dead.failure); }
    }
}

/// A process that another has given up does not count itself among the failed.
void Communicators::apply(Comm &comm, const News &news) {
    const int member = news.failed_member;
    if (member >= 0 && member < comm.member_count() &&
        member != comm.first_local_member() + comm.rank) {
        on_failed(comm, member, news.error);
    } else {
        break_communicator(comm, news.error);
    }
}

void Communicators::on_broken(uint64_t context, const News &news) {
    const weft_error code = news.error.code;
    // If the program fails of this news, the launcher must not take it for the cause.
    if (code != WEFT_ERR_PORT && code != WEFT_ERR_REVOKED) { messenger.network.control.say("lost"); }
    const auto [first, last] = early_news_.equal_range(context);
    const auto is_same = [&](const auto &known) { return known.second.error.code == code; };
    if (Comm *comm = find(context)) {
        apply(*comm, news);
    } else if (code == WEFT_ERR_PORT) {
        fail_unmatched(messenger, context, news.error);
    } else if (std::none_of(first, last, is_same) && !has_lately_freed(context)) {
        early_news_.emplace(context, news);
    }
}

/// Applies what is known of deaths to a communicator that is new.
void Communicators::inherit_failures(Comm &comm) {
    while (const auto news = early_news_.extract(comm.id)) { apply(comm, news.mapped()); }
    if (!messenger.network.directory.any_death()) { return; }
    std::map<int, const Channel *> dead;
    comm.for_each_known_member([&](const Channel &peer, int index) {
        if (peer.dead) { dead[index] = &peer; }
    });
    for (const auto &[member, peer] : dead) { on_failed(comm, member, *peer->failure); }
}

} // namespace weft
