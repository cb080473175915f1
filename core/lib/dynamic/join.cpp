#include "dynamic/join.hpp"

#include <algorithm>
#include <set>

#include "codec.hpp"
#include "coll/exchange.hpp"
#include "job.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

struct Meeting {
    uint64_t id;
    std::vector<weft_name> others;
};

void finish_text(Request &request, const char *activity) {
    Request *const awaited = &request;
    wait({.name = activity, .requests = {&awaited, 1}}, [&] { return request.done(); });
    if (request.status.error != WEFT_SUCCESS) { throw Error(*request.extras->error); }
}

/// Runs `work` at the root, and gives its result or its Error to every member.
std::string through_root(Comm &comm, int root, const char *activity,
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
    const std::vector<std::string> outcomes = exchange(comm, activity, outcome.take());
    Reader in(outcomes[root]);
    const auto code = static_cast<weft_error>(in.number(WEFT_ERR_PORT));
    if (code != WEFT_SUCCESS) { throw Error(code, "{}", in.text()); }
    return std::string(in.text());
}

/// Each member gives its own card, which is the only one sure to list the addresses just exposed.
Meeting meet(Comm &comm, int root, const char *activity, const Swap &swap, bool with_cards) {
    std::vector<std::string> cards(comm.local->names.size());
    if (with_cards) {
        job->expose();
        cards = exchange(comm, activity, encode(job->card));
    }
    const std::string answer = through_root(comm, root, activity, [&] {
        uint64_t nonce = 0;
        fill_random(&nonce, sizeof nonce);
        Writer ours;
        ours.raw(nonce);
        for (size_t rank = 0; rank < cards.size(); ++rank) {
            ours.raw(comm.local->names[rank]).text(cards[rank]);
        }
        return Writer().raw(nonce).take() + swap(ours.take());
    });

    Reader in(answer);
    const auto own_nonce = in.raw<uint64_t>();
    Meeting meeting{own_nonce ^ in.raw<uint64_t>(), {}};
    const std::set<weft_name> own(comm.local->names.begin(), comm.local->names.end());
    do {
        const weft_name name = meeting.others.emplace_back(in.raw<weft_name>());
        if (own.contains(name)) {
            throw Error(WEFT_ERR_ARGUMENT, "{} is in both groups", describe(name, ""));
        }
        if (const std::string_view card = in.text(); !card.empty()) {
            directory.find(name).learn(decode_card(card));
        }
    } while (!in.empty());
    return meeting;
}

Comm &make_intercomm(const Comm &comm, Meeting meeting) {
    return make_communicator(meeting.id, comm.local,
                             std::make_shared<Group>(std::move(meeting.others)));
}

/// Whether another communicator holds any of this one's members from other jobs.
bool foreigners_are_shared(const Comm &comm) {
    std::set<weft_name> foreigners;
    for (int index = 0; index < comm.member_count(); ++index) {
        if (comm.member_name(index).job != job->card.name.job) {
            foreigners.insert(comm.member_name(index));
        }
    }
    for (const auto &[id, other] : communicators()) {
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
        const Peer *peer = comm.known_member(index);
        if (peer != nullptr && !peer->drained()) { return false; }
    }
    const std::vector<Request *> open = requests_with_tokens();
    return std::none_of(open.begin(), open.end(),
                        [&](const Request *request) { return request->envelope.context == comm.id; });
}

} // namespace

void send_text(Peer &peer, const Envelope &envelope, std::string_view text, const char *activity) {
    Request request(envelope, Buffer::of(text), &peer);
    start_send(request);
    finish_text(request, activity);
}

std::string receive_text(Peer &peer, const Envelope &envelope, const char *activity,
                         const std::function<void()> &started) {
    std::string text;
    Request request(envelope, Buffer::growing(text), &peer);
    start_receive(request);
    if (started) { started(); }
    finish_text(request, activity);
    return text;
}

Comm &join_groups(Comm &comm, int root, const char *activity, const Swap &swap) {
    const CommReference kept(comm);
    return make_intercomm(comm, meet(comm, root, activity, swap, true));
}

Comm &create_intercomm(Comm &comm, int leader, const std::function<Comm &()> &bridge, int remote_leader,
                       int tag) {
    const char *activity = "intercomm_create";
    const CommReference kept(comm);
    const Swap swap = [&](const std::string &ours) {
        Comm &common = bridge();
        const CommReference kept_bridge(common);
        Peer &other = common.target(remote_leader);
        const uint64_t context = mix(common.id, fingerprint(activity));
        const bool first = job->card.name <= other.name;
        if (first) { send_text(other, {context, tag, common.rank}, ours, activity); }
        std::string theirs = receive_text(other, {context, tag, remote_leader}, activity);
        if (!first) { send_text(other, {context, tag, common.rank}, ours, activity); }
        return theirs;
    };

    // Within one job the modex has the cards, and nobody needs to listen to the network.
    Meeting meeting = meet(comm, leader, activity, swap, false);
    const auto in_this_job = [](weft_name name) { return name.job == job->card.name.job; };
    if (comm.local->reaches_other_jobs() ||
        !std::all_of(meeting.others.begin(), meeting.others.end(), in_this_job)) {
        meeting = meet(comm, leader, activity, swap, true);
    }
    return make_intercomm(comm, std::move(meeting));
}

// Two processes hang up only if both have no more use for each other.
void disconnect(Comm &comm) {
    const Activity activity{.name = "disconnect"};
    wait(activity, [&] { return sends_are_over(comm); });
    const bool keeps = foreigners_are_shared(comm);
    std::vector<PeerReference> parting;
    try {
        const std::vector<std::string> keepers = exchange(comm, activity.name, keeps ? "keeps" : "");
        for (int index = 0; index < comm.member_count() && !keeps; ++index) {
            if (comm.member_name(index).job == job->card.name.job || !keepers[index].empty()) {
                continue;
            }
            parting.emplace_back(comm.member(index));
        }
    } catch (const Error &) {
        release(comm);
        throw;
    }
    release(comm);

    for (const PeerReference &peer : parting) { peer->say_goodbye(); }
    for (const PeerReference &peer : parting) {
        wait(activity, [&] { return peer->out == nullptr || (peer->finished() && peer->drained()); });
        peer->hang_up();
        wait(activity, [&] { return !peer->linked(); });
    }
}

} // namespace weft
