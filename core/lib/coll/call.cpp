#include "coll/call.hpp"

#include "base/hash.hpp"
#include "coll/exchange.hpp"
#include "coll/sizes.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

/// How often a blocking call that waits only on shared memory looks, before the transports get a turn.
constexpr int close_polls = 64;

/// With more under way, those that wait for messages are not polled.
constexpr size_t many_calls = 16;

} // namespace

void Call::submit() {
    const bool inner = parent_ != nullptr && &parent_->comm == &comm;
    queue_ = inner ? &parent_->nested_ : &team.calls;
    number = ++queue_->started;
    context = mix(inner ? parent_->context : comm.id, number);
    request.envelope.context = comm.id;
    request.call = this;
    sizes = common_sizes(*this, parent_);
    ++team.collectives.running_calls;
    if (queue_->current != nullptr) { return queue_->waiting.push_back(*this); }
    queue_->current = this;
    if (step()) { return finish(); }
    team.collectives.engine.schedule(*this);
}

void Call::submit_and_forget() {
    self_owned_ = true;
    ++comm.root->references;
    submit();
}

void Call::submit_and_wait() {
    Engine &engine = team.collectives.engine;
    submit();
    if (module_ != nullptr && !engine.crowded) {
        for (int poll = 0; poll < close_polls && !request.done() && request.children == 0; ++poll) {
            if (!step()) { continue; }
            unlink();
            finish();
        }
    }
    engine.count_call();
    wait_for(engine, request);
}

bool Call::run() {
    if (step()) {
        finish();
        return true;
    }
    const bool awaits_others = request.children > 0 || phase_ == Phase::preparing;
    if (awaits_others && !advanced_ && team.collectives.running_calls > many_calls) {
        team.collectives.parking.add(*this);
    } else {
        team.collectives.engine.keep(*this);
    }
    return std::exchange(advanced_, false);
}

/// A revocation lets the members' first agreement finish, since the duplicates depend on it too.
bool Call::must_stop() const {
    if (request.status.error != WEFT_SUCCESS) { return true; }
    if (!comm.root->failure) [[likely]] { return false; }
    const bool will_agree = phase_ == Phase::queued && parent_ == nullptr && !team.agreement.roster &&
                            !team.agreement.begun;
    return comm.root->broken || !(agrees || will_agree);
}

/// True when the call is over, well or not.
bool Call::step() {
    if (must_stop()) [[unlikely]] { return stop(); }
    if (must_wait()) [[unlikely]] { return false; }
    if (phase_ == Phase::serving) { return conclude(module_->ops.progress(module_->handle, this)); }
    if (team.attached && own_name == nullptr && !team.roster().checked) [[likely]] {
        return dispatch();
    }
    return prepare();
}

bool Call::prepare() {
    try {
        if (std::exchange(phase_, Phase::preparing) == Phase::queued && parent_ == nullptr) {
            preparation_ = prepare_call(*this);
        }
        if (!preparation_.poll() || !own_work.poll()) { return conclude(WEFT_BUSY); }
    } catch (const Error &error) {
        request.set_error(error);
        // Every member finds the same mismatch, so the communicator is still of use.
        return error.code == WEFT_ERR_MISMATCH || stop();
    }
    if (own_name != nullptr) { return true; }
    if (!team.attached) { team.attach_plugins(); }
    return dispatch();
}

bool Call::is_serving(const Module &module, weft_operation wanted) const {
    if (module_ != nullptr && module_->view.coll == module.view.coll && operation == wanted) {
        return true;
    }
    return parent_ != nullptr && parent_->is_serving(module, wanted);
}

/// Of this rank's part, or of all its blocks.
uint64_t Call::bytes() const {
    const weft_extent *list = send_blocks != nullptr ? send_blocks : receive_blocks;
    if (list == nullptr || operation == WEFT_COLL_REDUCE_SCATTER) [[likely]] { return length; }
    uint64_t sum = 0;
    for (const weft_extent &block : std::span(list, comm.target_count)) { sum += block.length; }
    return sum;
}

bool Call::dispatch() {
    phase_ = Phase::serving;
    for (Module *offer : team.offers[operation]) {
        if (parent_ != nullptr && parent_->is_serving(*offer, operation)) { continue; }
        module_ = offer;
        state = nullptr;
        const weft_result result = offer->ops.start(offer->handle, this);
        if (result == WEFT_DECLINED) [[unlikely]] { continue; }
        offer->view.coll->calls += 1;
        offer->view.coll->bytes += bytes();
        return conclude(result);
    }
    module_ = nullptr;
    request.set_error({WEFT_ERR_UNSUPPORTED,
                       "no collective plugin takes this {} on {}; see WEFT_COLL and weft-info", name(),
                       comm.root->name});
    return true;
}

bool Call::conclude(weft_result result) {
    if (result == WEFT_OK) { return true; }
    advanced_ = result == WEFT_ADVANCED;
    if (result != WEFT_BUSY && !advanced_) [[unlikely]] {
        const Plugin &plugin = *std::exchange(module_, nullptr)->view.coll->plugin;
        request.set_error({WEFT_ERR_RESOURCE, "{} by the plugin {} failed: {}", name(), plugin.name,
                           plugin.services->take_reason()});
    }
    return request.status.error != WEFT_SUCCESS && stop();
}

/// Winds a failed call down. It is over once nothing can touch its buffers any more.
bool Call::stop() {
    if (std::exchange(phase_, Phase::stopping) != Phase::stopping) {
        if (comm.root->failure) { request.set_error(*comm.root->failure); }
        const Error &error = request.error();
        if (agrees) { team.agreement.failure = error; }
        comm.registry.break_communicator(*comm.root, error);
        fail_unmatched(team.collectives.messenger, context, error);
    }
    if (request.children > 0) { return false; }
    if (module_ != nullptr) { module_->ops.abandon(module_->handle, this); }
    return true;
}

void Call::finish() {
    Collectives &collectives = team.collectives;
    assert(queue_->current == this && collectives.running_calls > 0);
    --collectives.running_calls;
    queue_->current = queue_->waiting.empty() ? nullptr : &queue_->waiting.pop_front();
    if (queue_->current != nullptr) { collectives.engine.schedule(*queue_->current); }
    collectives.messenger.requests.complete(request);
    if (!self_owned_) { return; }
    Comm &root = *comm.root;
    delete this;
    collectives.communicators.release(root);
}

Sleep Call::arm() {
    if (phase_ == Phase::stopping || must_wait()) { return Sleep::soundly; }
    if (must_stop()) { return Sleep::never; }
    const bool has_work = module_ != nullptr && module_->ops.arm != nullptr &&
                          module_->ops.arm(module_->handle, this) != WEFT_OK;
    // Inquiries has to look at a call that waits for messages.
    const Sleep deepest = request.children > 0 ? Sleep::lightly : Sleep::soundly;
    return has_work ? Sleep::never : deepest;
}

void Call::send_to(Channel &peer, int source, int tag, const Buffer &buffer, weft_pending &pending) {
    const Envelope envelope{context, tag, source};
    const weft_result result = send_directly(peer, envelope, buffer.data, buffer.size, 0);
    if (result == WEFT_OK) { return; }
    Request &message = peer.messenger.requests.make(envelope, buffer, &peer);
    request.adopt(message, &pending);
    resume_send(message, result);
}

void Call::receive_from(Channel &peer, int source, int tag, const Buffer &buffer,
                        weft_pending &pending) {
    Request &message = peer.messenger.requests.make(Envelope{context, tag, source}, buffer, &peer);
    request.adopt(message, &pending);
    start_receive(peer.messenger, message);
}

} // namespace weft
