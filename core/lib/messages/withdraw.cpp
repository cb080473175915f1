// Operations that end before their time: cancelled, or failed by what happened to a peer.
#include <algorithm>
#include <set>

#include "messages/chain.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

using wire::Header;
using wire::Kind;

void abort_request(Messenger &messenger, Request &request, const Error &error) {
    take_back(messenger, request);
    messenger.requests.fail(request, error);
}

/// The receiver may be reading the buffer, so only its answer ends the send.
void recall_offer(Request &send) {
    if (!std::exchange(send.more().cancelling, true)) {
        send.peer->out->tell(Header::make(Kind::cancel, 0, send.passage.token));
    }
}

void finish_cancelled(Messenger &messenger, Request &request) {
    take_back(messenger, request);
    request.status.cancelled = 1;
    messenger.requests.complete(request);
}

Error never_matched(const Request &request) {
    return {WEFT_ERR_PEER, "{} has finalized without {} the message that this process waits for",
            request.peer->describe(), request.sending ? "receiving" : "sending"};
}

} // namespace

std::vector<Request *> unmatched_requests(Messenger &messenger) {
    std::vector<Request *> all = messenger.matcher.receives();
    for (Request *request : messenger.tokens.holders()) {
        if (request->stage == Stage::offered) { all.push_back(request); }
    }
    return all;
}

void take_back(Messenger &messenger, Request &request) {
    if (request.stage == Stage::posted) { return messenger.matcher.withdraw(request); }
    if (request.stage != Stage::held) { messenger.tokens.revoke(request); }
    if (request.linked()) { request.unlink(); }
    request.peer->update_direct_path();
}

void cancel(Messenger &messenger, Request &request) {
    if (const Chain *chain = request.chain(); chain != nullptr && chain->current() != nullptr) {
        return cancel(messenger, *chain->current());
    }
    if (request.stage == Stage::posted || request.stage == Stage::queued) {
        return finish_cancelled(messenger, request);
    }
    if (request.stage == Stage::offered) { recall_offer(request); }
}

void on_cancel(Channel &peer, uint32_t token) {
    Matcher &matcher = peer.messenger.matcher;
    if (Message *message = matcher.find_offer(peer, token)) {
        matcher.withdraw(*message);
        message->destroy();
        peer.out->tell(Header::make(Kind::cancelled, 0, token));
    }
}

void on_cancelled(Channel &peer, uint32_t token) {
    if (Request *send = peer.messenger.tokens.find(peer, token, Stage::offered)) {
        finish_cancelled(peer.messenger, *send);
    }
}

void fail_operations(Channel &peer) {
    Messenger &messenger = peer.messenger;
    const Error &error = *peer.failure;
    for (List<Request> *list : {&peer.backlog, &peer.held}) {
        while (!list->empty()) { abort_request(messenger, list->front(), error); }
    }
    // These end when the transport gives their buffers back.
    for (Request &request : peer.transfers) { request.set_error(error); }

    if (peer.assembling != nullptr) {
        messenger.requests.fail(*std::exchange(peer.assembling, nullptr), error);
    }
    peer.buffering = nullptr;
    for (Request *request : messenger.tokens.holders()) {
        if (request->peer == &peer && request->stage != Stage::transferring) {
            abort_request(messenger, *request, error);
        }
    }
    for (Request *receive : messenger.matcher.receives()) {
        if (receive->peer == &peer) { abort_request(messenger, *receive, error); }
    }
    if (!peer.foreign()) { return; }
    for (Message *message : messenger.matcher.messages()) {
        if (message->peer == &peer) { message->peer = nullptr; }
    }
}

void fail_unmatched(Messenger &messenger, uint64_t context, const Error &error) {
    std::vector<Request *> doomed = unmatched_requests(messenger);
    messenger.for_each_channel([&](Channel &peer) {
        for (Request &send : peer.backlog) {
            if (send.stage == Stage::queued) { doomed.push_back(&send); }
        }
    });
    for (Request *request : doomed) {
        if (request->envelope.context != context) { continue; }
        if (request->stage != Stage::offered) {
            abort_request(messenger, *request, error);
            continue;
        }
        request->set_error(error);
        recall_offer(*request);
    }
}

void fail_wildcards(Messenger &messenger, uint64_t context, const Error &error) {
    for (Request *receive : messenger.matcher.receives()) {
        if (receive->envelope.context == context && receive->peer == nullptr) {
            abort_request(messenger, *receive, error);
        }
    }
}

bool is_hopeless(const Request &request) {
    const bool unmatched =
        request.stage == Stage::posted ||
        (request.stage == Stage::offered && !(request.extras && request.extras->cancelling));
    return unmatched && request.peer != nullptr && request.peer->finished();
}

bool fail_hopeless(Messenger &messenger, const Activity &activity, bool collectives_running) {
    std::set<const Request *> needed(activity.requests.begin(), activity.requests.end());
    needed.erase(nullptr);
    const auto suspect = [](const Request *request) { return request->joins || is_hopeless(*request); };
    if (!collectives_running && std::none_of(needed.begin(), needed.end(), suspect)) { return false; }

    std::vector<Request *> doomed = unmatched_requests(messenger);
    std::erase_if(doomed, [](const Request *request) { return !is_hopeless(*request); });
    std::set<const Request *> hopeful = needed;
    for (const Request *request : doomed) { hopeful.erase(&request->whole()); }
    if (!activity.needs_all && !hopeful.empty()) { needed.clear(); }

    // A collective cannot be cancelled, so its messages count whoever waits for it.
    std::erase_if(doomed, [&](const Request *request) {
        return !request->in_collective() && !needed.contains(&request->whole());
    });
    for (Request *request : doomed) { abort_request(messenger, *request, never_matched(*request)); }
    return !doomed.empty();
}

bool owes_peers(Messenger &messenger) {
    const std::vector<Request *> open = messenger.tokens.holders();
    const Directory &directory = messenger.network.directory;
    return !directory.all(&Peer::drained) || !directory.all(&Peer::confirmed) ||
           std::any_of(open.begin(), open.end(), [](const Request *request) {
               return request->peer->foreign() && !is_hopeless(*request);
           });
}

} // namespace weft
