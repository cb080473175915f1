#include "dynamic/join.hpp"

#include <algorithm>
#include <set>

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "coll/exchange.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

struct Meeting {
    uint64_t id;
    Members others;
};

void finish_text(Request &request, const char *activity) {
    wait_for(request.peer->messenger.engine, request, activity);
    if (request.status.error != WEFT_SUCCESS) { throw Error(request.error()); }
}

/// Runs `work` at the root, and gives its result or its Error to every member.
std::string through_root(Collectives &collectives, Comm &comm, int root, const char *activity,
                         const std::function<std::string()> &work) {
    Writer outcome;
    if (comm.rank == root) {
        try {
            const std::string result = work();
            outcome.number(WEFT_SUCCESS).text(result);
        } catch (const Error &error) {
            outcome.number(error.code).text(error.what());
        } catch (const std::exception &error) { outcome.number(WEFT_ERR_RESOURCE).text(error.what()); }
    }
    const std::vector<std::string> outcomes = exchange(collectives, comm, activity, outcome.take());
    Reader in(outcomes[root]);
    const auto code = static_cast<weft_error>(in.number(last_error_code));
    if (code != WEFT_SUCCESS) { throw Error(code, "{}", in.text()); }
    return std::string(in.text());
}

/// Each member gives its own card, which is the only one sure to list the addresses just exposed.
Meeting meet(Collectives &collectives, Comm &comm, int root, const char *activity, const Swap &swap,
             bool with_cards) {
    std::vector<std::string> cards(comm.local->size());
    if (with_cards) {
        collectives.network.expose();
        cards = exchange(collectives, comm, activity, encode(collectives.network.card));
    }
    const std::string answer = through_root(collectives, comm, root, activity, [&] {
        const uint64_t nonce = random_number();
        Writer ours;
        ours.raw(nonce);
        for (int rank = 0; rank < std::ssize(cards); ++rank) {
            ours.raw(comm.local->names[rank]).text(cards[rank]);
        }
        return Writer().raw(nonce).take() + swap(ours.take());
    });

    Reader in(answer);
    const auto own_nonce = in.raw<uint64_t>();
    Meeting meeting{own_nonce ^ in.raw<uint64_t>(), {}};
    do {
        const auto name = in.raw<weft_name>();
        meeting.others.push_back(name);
        if (comm.index_of(name) != Members::absent) {
            throw Error(WEFT_ERR_ARGUMENT, "{} is in both groups", collectives.network.describe(name));
        }
        if (const std::string_view card = in.text(); !card.empty()) {
            collectives.messenger.find(name).learn(decode_card(card));
        }
    } while (!in.empty());
    return meeting;
}

Comm &make_intercomm(const Comm &comm, Meeting meeting) {
    return comm.registry.make(meeting.id, comm.local,
                              comm.registry.make_group(std::move(meeting.others)));
}

/// Whether another communicator holds any of this one's members from other jobs.
bool foreigners_are_shared(const Comm &comm) {
    std::set<weft_name> foreigners;
    for (int index = 0; index < comm.member_count(); ++index) {
        if (comm.registry.messenger.network.is_foreign(comm.member_name(index))) {
            foreigners.insert(comm.member_name(index));
        }
    }
    for (const auto &[id, other] : comm.registry.all()) {
        const bool mixed = other->local->reaches_other_jobs() ||
                           (other->remote && other->remote->reaches_other_jobs());
        for (int index = 0; mixed && id != comm.id && index < other->member_count(); ++index) {
            if (foreigners.contains(other->member_name(index))) { return true; }
        }
    }
    return false;
}

bool sends_are_over(const Comm &comm) {
    for (int index = 0; index < comm.member_count(); ++index) {
        const Channel *peer = comm.known_member(index);
        if (peer != nullptr && !peer->drained()) { return false; }
    }
    const std::vector<Request *> open = comm.registry.messenger.tokens.holders();
    return std::none_of(open.begin(), open.end(),
                        [&](const Request *request) { return request->envelope.context == comm.id; });
}

} // namespace

void send_text(Channel &peer, const Envelope &envelope, std::string_view text, const char *activity) {
    Request request(envelope, Buffer::of(text), &peer);
    start_send(request);
    finish_text(request, activity);
}

std::string receive_text(Channel &peer, const Envelope &envelope, const char *activity,
                         const std::function<void()> &started) {
    std::string text;
    Request request(envelope, Buffer::growing(text), &peer);
    start_receive(peer.messenger, request);
    if (started) { started(); }
    finish_text(request, activity);
    return text;
}

Comm &join_groups(Collectives &collectives, Comm &comm, int root, const char *activity,
                  const Swap &swap) {
    const CommReference kept(comm);
    return make_intercomm(comm, meet(collectives, comm, root, activity, swap, true));
}

Comm &create_intercomm(Collectives &collectives, Comm &comm, int leader,
                       const std::function<Comm &()> &bridge, int remote_leader, int tag) {
    const char *activity = "intercomm_create";
    const CommReference kept(comm);
    const Swap swap = [&](const std::string &ours) {
        Comm &common = bridge();
        const CommReference kept_bridge(common);
        Channel &other = common.target(remote_leader);
        const uint64_t context = mix(common.id, fingerprint(activity));
        const bool first = collectives.network.card.name <= other.name;
        if (first) { send_text(other, {context, tag, common.rank}, ours, activity); }
        std::string theirs = receive_text(other, {context, tag, remote_leader}, activity);
        if (!first) { send_text(other, {context, tag, common.rank}, ours, activity); }
        return theirs;
    };

    // Within one job the modex has the cards, and nobody needs to listen to the network.
    Meeting meeting = meet(collectives, comm, leader, activity, swap, false);
    const auto in_this_job = [&](const Members::Run &run) {
        return run.job == collectives.network.card.name.job;
    };
    if (comm.local->reaches_other_jobs() || !std::ranges::all_of(meeting.others.runs(), in_this_job)) {
        meeting = meet(collectives, comm, leader, activity, swap, true);
    }
    return make_intercomm(comm, std::move(meeting));
}

// Two processes hang up only if both have no more use for each other.
void disconnect(Collectives &collectives, Comm &comm) {
    const Activity activity{.name = "disconnect"};
    wait(collectives.engine, activity, [&] { return sends_are_over(comm); });
    const bool keeps = foreigners_are_shared(comm);
    std::vector<ChannelReference> parting;
    try {
        const std::vector<std::string> keepers =
            exchange(collectives, comm, activity.name, keeps ? "keeps" : "");
        for (int index = 0; index < comm.member_count() && !keeps; ++index) {
            if (!collectives.network.is_foreign(comm.member_name(index)) || !keepers[index].empty()) {
                continue;
            }
            parting.emplace_back(comm.member(index));
        }
    } catch (const Error &) {
        collectives.communicators.release(comm);
        throw;
    }
    collectives.communicators.release(comm);

    for (const ChannelReference &peer : parting) { peer->say_goodbye(); }
    for (const ChannelReference &peer : parting) {
        wait(collectives.engine, activity,
             [&] { return peer->out == nullptr || (peer->finished() && peer->drained()); });
        peer->hang_up();
        wait(collectives.engine, activity, [&] { return !peer->linked(); });
    }
}

} // namespace weft
