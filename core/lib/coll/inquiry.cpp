#include "coll/inquiry.hpp"

#include <bit>

#include "base/codec.hpp"
#include "coll/sizes.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

enum Subject : uint32_t { question, finished };

/// What one member says of its call to another. Its signature follows.
struct Claim {
    uint64_t number;
    uint64_t member;
    uint64_t sizes;
    Flow flow;
};

int own_index(const Comm &comm) { return comm.first_local_member() + comm.rank; }

Claim claim_to(const Call &call, int member) {
    const Comm &comm = call.comm;
    const int local_rank = member - comm.first_local_member();
    const bool same_group = local_rank >= 0 && local_rank < comm.local->size();
    Claim claim{.number = call.number,
                .member = static_cast<uint64_t>(own_index(comm)),
                .sizes = same_group ? group_sizes(call) : call.sizes,
                .flow = {}};
    if (!comm.remote) {
        claim.flow = flow_with(call, member);
    } else if (!same_group) {
        claim.flow = flow_with(call, local_rank < 0 ? member : member - comm.local->size());
    }
    return claim;
}

/// Empty if they agree.
std::string disagreement(const Call &call, const Channel &peer, const Claim &theirs,
                         std::string_view their_signature) {
    const Network &network = peer.network;
    const std::string self = network.describe(network.card.name);
    const Claim own = claim_to(call, static_cast<int>(theirs.member));
    if (their_signature != signature(call)) {
        return fmt::format("{} called {}, but {} called {}", peer.describe(), their_signature, self,
                           signature(call));
    }
    if (own.sizes != theirs.sizes && own.sizes != 0 && theirs.sizes != 0) {
        return fmt::format("{} gave {}, but {} gave {}", peer.describe(), describe_sizes(theirs.sizes),
                           self, describe_sizes(own.sizes));
    }
    if (theirs.flow.expected != own.flow.sent) {
        return fmt::format("{} expects {} bytes from {}, which sends {}", peer.describe(),
                           theirs.flow.expected, self, own.flow.sent);
    }
    if (theirs.flow.sent != own.flow.expected) {
        return fmt::format("{} sends {} bytes to {}, which expects {}", peer.describe(),
                           theirs.flow.sent, self, own.flow.expected);
    }
    return {};
}

/// By the request of each of the program's calls, those with whom it or one nested in it has a message
/// that is not matched.
std::map<const Request *, Inquiries::Peers> awaited_peers(Messenger &messenger) {
    std::map<const Request *, Inquiries::Peers> peers;
    for (const Request *message : unmatched_requests(messenger)) {
        const Request *whole = message;
        while (whole->in_collective()) { whole = whole->parent; }
        if (whole != message) { peers[whole].insert(message->peer); }
    }
    return peers;
}

Call *current_call(const Comm *comm) {
    const Team *team = comm != nullptr ? Team::of(*comm) : nullptr;
    return team != nullptr && !comm->failure ? team->calls.current : nullptr;
}

} // namespace

Inquiries::Inquiries(Communicators &communicators) : communicators_(communicators) {
    communicators.messenger.handle(
        wire::Kind::inquiry, [this](Channel &peer, const wire::Header &header, std::string_view body) {
            if (header.tag == question) {
                on_question(peer, header.value, body);
            } else {
                on_finished(peer, header.value, Reader(body).raw<uint64_t>());
            }
        });
}

void Inquiries::review() {
    const Clock::time_point now = Clock::now();
    if (now < next_review_) { return; }
    next_review_ = now + Engine::light_sleep;
    std::optional<std::map<const Request *, Peers>> awaited;
    for (const auto &[id, comm] : communicators_.all()) {
        Call *call = current_call(comm.get());
        if (call == nullptr || !call->team.agreement.roster) { continue; }
        // A member that is late does not answer, so it is asked again, more and more seldom.
        const uint32_t earlier = call->reviews++;
        if (std::has_single_bit(earlier) || (earlier > 0 && earlier % 32 == 0)) {
            if (!awaited) { awaited = awaited_peers(communicators_.messenger); }
            ask(*call, (*awaited)[&call->request]);
        }
    }
}

void Inquiries::ask(const Call &call, const Peers &awaited) {
    const Comm &comm = call.comm;
    for (const Channel *peer : awaited) {
        const int member = comm.index_of(peer->name);
        if (member == Members::absent || peer->out == nullptr) { continue; }
        announce(comm.member(member), wire::Header::make(wire::Kind::inquiry, comm.id, question),
                 Writer().raw(claim_to(call, member)).text(signature(call)).take());
    }
}

void Inquiries::on_question(Channel &peer, uint64_t context, std::string_view body) {
    Reader in(body);
    const auto claim = in.raw<Claim>();
    Comm *comm = communicators_.find(context);
    if (peer.network.leaving || (comm != nullptr && comm->failure)) { return; }

    const Call *call = current_call(comm);
    if (call != nullptr && call->number == claim.number) {
        if (std::cmp_greater_equal(claim.member, comm->member_count())) {
            throw Error(WEFT_ERR_PEER, "it claims to be a member that does not exist");
        }
        const std::string words = disagreement(*call, peer, claim, in.text());
        if (words.empty()) { return; }
        return communicators_.break_communicator(
            *comm, {WEFT_ERR_MISMATCH, "collective #{} on {}: {}", call->number, comm->name, words});
    }
    const Team *team = comm != nullptr ? Team::of(*comm) : nullptr;
    const bool has_started = team != nullptr && team->calls.started >= claim.number;
    if ((comm == nullptr && communicators_.has_lately_freed(context)) ||
        (has_started && (call == nullptr || call->number > claim.number))) {
        announce(peer, wire::Header::make(wire::Kind::inquiry, context, finished),
                 Writer().raw(claim.number).take());
    }
}

/// The answer travels behind all that the peer sent in the call, so what is unmatched now stays so.
void Inquiries::on_finished(const Channel &peer, uint64_t context, uint64_t number) {
    const Call *call = current_call(communicators_.find(context));
    if (call == nullptr || call->number != number ||
        !awaited_peers(communicators_.messenger)[&call->request].contains(&peer)) {
        return;
    }
    const Network &network = peer.network;
    communicators_.break_communicator(
        call->comm,
        {WEFT_ERR_MISMATCH,
         "collective #{} on {}: {} has finished it, while {} still waits for it in {}; they "
         "gave different sizes or roots",
         number, call->comm.name, peer.describe(), network.describe(network.card.name),
         signature(*call)});
}

} // namespace weft
