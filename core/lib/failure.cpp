// News of a death or an early finalize travels through the process's communicators, since most of their
// members have no link to it and would otherwise wait for ever.
#include <algorithm>
#include <bit>

#include "codec.hpp"
#include "coll/call.hpp"
#include "comm.hpp"
#include "job.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

/// News that came before its communicator was made here.
std::map<uint64_t, Error> early_news;

/// Those with a link to this process, and enough others that the news gets round idle members.
bool should_hear(const Comm &comm, int index, const Peer *peer) {
    const int count = comm.member_count();
    const auto distance =
        static_cast<unsigned>((index - comm.first_local_member() - comm.rank + count) % count);
    if (distance == 0) { return false; }
    return std::has_single_bit(distance) || std::has_single_bit(count - distance) ||
           (peer != nullptr && peer->out != nullptr);
}

} // namespace

void break_communicator(Comm &comm, const Error &error) {
    if (comm.failure) { return; }
    comm.failure = error;
    fail_wildcards(comm.id, error);
    if (job->leaving) { return; }
    for (int index = 0; index < comm.member_count(); ++index) {
        if (should_hear(comm, index, comm.known_member(index))) {
            announce(comm.member(index), wire::Kind::broken, comm.id, error.code, error.what());
        }
    }
}

void break_communicators_of(const Peer &dead) {
    const auto holds_dead = [&](const std::shared_ptr<Group> &group) {
        return group &&
               std::find(group->names.begin(), group->names.end(), dead.name) != group->names.end();
    };
    for (const auto &[id, comm] : communicators()) {
        if (holds_dead(comm->local) || holds_dead(comm->remote)) {
            break_communicator(*comm, *dead.failure);
        }
    }
}

void on_broken(uint64_t context, const Error &error) {
    if (const auto found = communicators().find(context); found != communicators().end()) {
        break_communicator(*found->second, error);
    } else if (error.code == WEFT_ERR_PORT) {
        fail_unmatched(context, error);
    } else {
        early_news.emplace(context, error);
    }
}

void announce_departure() {
    for (const auto &[id, comm] : communicators()) {
        const uint64_t calls = comm->team.calls.started;
        for (int index = 0; calls > 0 && index < comm->member_count(); ++index) {
            const Peer *peer = comm->known_member(index);
            if (peer == nullptr || peer->out == nullptr) { continue; }
            peer->out->tell(wire::Header::make(wire::Kind::departed, id), Writer().raw(calls).take());
        }
    }
}

void on_departure(const Peer &peer, uint64_t context, uint64_t calls) {
    const auto found = communicators().find(context);
    if (found != communicators().end() && calls < found->second->team.departure.calls) {
        found->second->team.departure = {calls, peer.describe()};
    }
}

bool break_deserted() {
    bool any = false;
    for (const auto &[id, comm] : communicators()) {
        const Call *call = comm->team.calls.current;
        const Team::Departure &departure = comm->team.departure;
        if (call == nullptr || call->number <= departure.calls || comm->failure) { continue; }
        break_communicator(*comm, {WEFT_ERR_PEER, "{} has finalized without entering {} #{} on {}",
                                   departure.member, call->name(), call->number, comm->name});
        any = true;
    }
    return any;
}

void inherit_failures(Comm &comm) {
    if (const auto news = early_news.extract(comm.id)) { break_communicator(comm, news.mapped()); }
    for (int index = 0; directory.any_death() && index < comm.member_count(); ++index) {
        const Peer *peer = comm.known_member(index);
        if (peer != nullptr && peer->dead) { break_communicator(comm, *peer->failure); }
    }
}

} // namespace weft
