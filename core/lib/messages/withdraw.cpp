// Operations that end before their time: cancelled, or failed by what happened to a peer.
#include <algorithm>
#include <set>

#include "coll/call.hpp"
#include "messages/protocol.hpp"
#include "peers/directory.hpp"

namespace weft {
namespace {

using wire::Header;
using wire::Kind;

/// Takes back a request that the peer knows nothing of, or will not act on.
void take_back(Request &request) {
    if (request.stage == Stage::posted) { return matcher.withdraw(request); }
    if (request.stage != Stage::held) { revoke_token(request); }
    if (request.linked()) { request.unlink(); }
    request.peer->update_direct_path();
}

void abort_request(Request &request, const Error &error) {
    take_back(request);
    request.fail(error);
}

/// The receiver may be reading the buffer, so only its answer ends the send.
void recall_offer(Request &send) {
    if (!std::exchange(send.more().cancelling, true)) {
        send.peer->out->tell(Header::make(Kind::cancel, 0, send.passage.token));
    }
}

void finish_cancelled(Request &request) {
    take_back(request);
    request.status.cancelled = 1;
    request.complete();
}

Error never_matched(const Request &request) {
    return {WEFT_ERR_PEER, "{} has finalized without {} the message that this process waits for",
            request.peer->describe(), request.sending ? "receiving" : "sending"};
}

bool is_hopeless(const Request &request) {
    const bool unmatched =
        request.stage == Stage::posted ||
        (request.stage == Stage::offered && !(request.extras && request.extras->cancelling));
    return unmatched && request.peer != nullptr && request.peer->finished();
}

std::vector<Request *> unmatched_requests() {
    std::vector<Request *> all = matcher.receives();
    for (Request *request : requests_with_tokens()) {
        if (request->stage == Stage::offered) { all.push_back(request); }
    }
    return all;
}

} // namespace

void cancel(Request &request) {
    if (request.stage == Stage::posted || request.stage == Stage::queued) {
        return finish_cancelled(request);
    }
    if (request.stage == Stage::offered) { recall_offer(request); }
}

void on_cancel(Peer &peer, uint32_t token) {
    for (Message *message : matcher.messages()) {
        if (message->peer != &peer || !message->offer || message->offer->token != token) { continue; }
        matcher.withdraw(*message);
        message->destroy();
        return peer.out->tell(Header::make(Kind::cancelled, 0, token));
    }
}

void on_cancelled(Peer &peer, uint32_t token) {
    if (Request *send = find_token(peer, token, Stage::offered)) { finish_cancelled(*send); }
}

void fail_operations(Peer &peer) {
    const Error &error = *peer.failure;
    for (List<Request> *list : {&peer.backlog, &peer.held}) {
        while (!list->empty()) { abort_request(list->front(), error); }
    }
    // These end when the transport gives their buffers back.
    for (Request &request : peer.transfers) { request.set_error(error); }

    if (peer.assembling != nullptr) { std::exchange(peer.assembling, nullptr)->fail(error); }
    peer.buffering = nullptr;
    for (Request *request : requests_with_tokens()) {
        if (request->peer == &peer) { abort_request(*request, error); }
    }
    for (Request *receive : matcher.receives()) {
        if (receive->peer == &peer) { abort_request(*receive, error); }
    }
    if (!peer.foreign()) { return; }
    for (Message *message : matcher.messages()) {
        if (message->peer == &peer) { message->peer = nullptr; }
    }
}

void fail_unmatched(uint64_t context, const Error &error) {
    std::vector<Request *> doomed = unmatched_requests();
    directory.for_each([&](Peer &peer) {
        for (Request &send : peer.backlog) {
            if (send.stage == Stage::queued) { doomed.push_back(&send); }
        }
    });
    for (Request *request : doomed) {
        if (request->envelope.context != context) { continue; }
        if (request->stage != Stage::offered) {
            abort_request(*request, error);
            continue;
        }
        request->set_error(error);
        recall_offer(*request);
    }
}

void fail_wildcards(uint64_t context, const Error &error) {
    for (Request *receive : matcher.receives()) {
        if (receive->envelope.context == context && receive->peer == nullptr) {
            abort_request(*receive, error);
        }
    }
}

bool fail_hopeless(std::span<Request *const> awaited, bool needs_all) {
    if (!directory.any_goodbye) { return false; }
    std::set<const Request *> needed(awaited.begin(), awaited.end());
    needed.erase(nullptr);
    const auto suspect = [](const Request *request) { return request->joins || is_hopeless(*request); };
    if (!calls_running() && std::none_of(needed.begin(), needed.end(), suspect)) { return false; }

    std::vector<Request *> doomed = unmatched_requests();
    std::erase_if(doomed, [](const Request *request) { return !is_hopeless(*request); });
    std::set<const Request *> hopeful = needed;
    for (const Request *request : doomed) { hopeful.erase(&request->whole()); }
    if (!needs_all && !hopeful.empty()) { needed.clear(); }

    // A collective cannot be cancelled, so its messages count whoever waits for it.
    std::erase_if(doomed, [&](const Request *request) {
        return !request->in_collective() && !needed.contains(&request->whole());
    });
    for (Request *request : doomed) { abort_request(*request, never_matched(*request)); }
    return break_deserted() || !doomed.empty();
}

bool owes_other_jobs() {
    const std::vector<Request *> open = requests_with_tokens();
    return !directory.all(&Peer::drained) ||
           std::any_of(open.begin(), open.end(), [](const Request *request) {
               return request->peer->foreign() && !is_hopeless(*request);
           });
}

void forget_messages() {
    for (Message *message : matcher.messages()) {
        matcher.withdraw(*message);
        message->destroy();
    }
    while (!matcher.probed.empty()) { matcher.probed.pop_front().destroy(); }
    for (Request *request : unmatched_requests()) { take_back(*request); }
    requests.clear();
}

} // namespace weft
