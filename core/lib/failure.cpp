// News of a death travels through the dead process's communicators, since most of their members have
// no link to it and would otherwise wait for ever.
#include <algorithm>
#include <bit>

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

void inherit_failures(Comm &comm) {
    if (const auto news = early_news.extract(comm.id)) { break_communicator(comm, news.mapped()); }
    for (int index = 0; directory.any_death() && index < comm.member_count(); ++index) {
        const Peer *peer = comm.known_member(index);
        if (peer != nullptr && peer->dead) { break_communicator(comm, *peer->failure); }
    }
}

} // namespace weft
