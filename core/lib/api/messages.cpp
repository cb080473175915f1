// The API of sends, receives and probes.
#include "api/edge.hpp"
#include "messages/protocol.hpp"
#include "messages/unpacker.hpp"

using namespace weft;

namespace {

[[gnu::always_inline]] inline Channel &destination(weft_comm *handle, int rank, int tag) {
    const Comm &comm = required(handle);
    check_rank(comm, "rank", rank, comm.target_count);
    if (tag < 0) [[unlikely]] { reject_tag(tag); }
    return comm.target(rank);
}

/// Null for any source.
[[gnu::always_inline]] inline Channel *origin(weft_comm *handle, int rank, int tag) {
    const Comm &comm = required(handle);
    if (tag < WEFT_ANY_TAG) [[unlikely]] { reject_tag(tag); }
    if (rank == WEFT_ANY_SOURCE) { return nullptr; }
    check_rank(comm, "rank", rank, comm.target_count);
    return &comm.target(rank);
}

Buffer plain(const void *data, uint64_t size) {
    check_buffer(data, size);
    return {const_cast<void *>(data), size};
}

Buffer packed(const weft_packer *packer, void *context, uint64_t size, bool sending) {
    required(packer, "the packer");
    if (sending ? packer->pack == nullptr : packer->unpack == nullptr) {
        reject_null("the packer's callback");
    }
    return {context, size, packer};
}

weft_request *&handle_at(weft_request **place) { return required(place, "the place for the request"); }

/// Whether the progress thread must keep away from the buffer's packer.
[[gnu::always_inline]] inline bool calls_program(const Buffer &buffer) {
    return buffer.packer != nullptr && !job().messenger.background_packers.contains(buffer.packer);
}

[[gnu::always_inline]] inline Request &make_receive(const Envelope &envelope, const Buffer &buffer,
                                                    Channel *peer) {
    Request &receive = process->requests.make(envelope, buffer, peer);
    if (calls_program(buffer)) { Unpacker::interpose(receive, process->engine); }
    process->engine.note_started(buffer.size);
    return receive;
}

[[gnu::noinline]] weft_error send_and_wait(const Envelope &envelope, const Buffer &buffer,
                                           Channel &peer, weft_result result, bool synchronous) {
    Request send(envelope, buffer, &peer);
    send.synchronous = synchronous;
    resume_send(send, result, 0);
    wait_for(process->engine, send);
    return outcome(send, nullptr);
}

/// Gives a request to a send for which the fast path answered `result`.
[[gnu::noinline]] void continue_send(const Comm &comm, int tag, const Buffer &buffer, Channel &peer,
                                     weft_result result, uint32_t flags, weft_request *&handle) {
    handle = &process->requests.make(Envelope{comm.id, tag, comm.rank}, buffer, &peer);
    resume_send(*handle, result, flags);
    process->engine.note_started(buffer.size);
}

void post_send(weft_comm *comm, int rank, int tag, const Buffer &buffer, bool synchronous,
               weft_request **place) {
    Channel &peer = destination(comm, rank, tag);
    weft_request *&handle = handle_at(place);
    handle = &process->requests.make(Envelope{comm->id, tag, comm->rank}, buffer, &peer);
    if (comm->revoked) [[unlikely]] { return process->requests.fail(*handle, *comm->failure); }
    handle->synchronous = synchronous;
    if (calls_program(buffer)) { handle->more().packs_in_foreground = true; }
    const uint32_t flags = peer.burst_flags(process->engine.turns);
    start_send(*handle, flags);
    peer.sent_in_burst(flags);
    process->engine.note_started(buffer.size);
}

[[gnu::cold]] void receive_after_failure(const Comm &comm, Request &receive) {
    if (comm.revoked) { return process->requests.fail(receive, *comm.failure); }
    start_receive(job().messenger, receive);
    if (receive.stage == Stage::posted && comm.fails_wildcards()) {
        fail_wildcards(job().messenger, comm.id, *comm.failure);
    }
}

[[gnu::always_inline]] inline void begin_receive(const Comm &comm, Request &receive) {
    if (comm.failure) [[unlikely]] { return receive_after_failure(comm, receive); }
    start_receive(job().messenger, receive);
}

[[gnu::always_inline]] inline void post_receive(weft_comm *comm, int rank, int tag,
                                                const Buffer &buffer, weft_request **place) {
    Channel *peer = origin(comm, rank, tag);
    weft_request *&handle = handle_at(place);
    handle = &make_receive({comm->id, tag, rank}, buffer, peer);
    begin_receive(*comm, *handle);
}

void receive_probed(weft_message *handle, const Buffer &buffer, weft_request **place) {
    Message &message = required(handle, "the message");
    weft_request *&request = handle_at(place);
    Channel *peer = message.peer;
    request = &make_receive(message.envelope, buffer, peer);
    message.unlink();
    deliver(job().messenger, *request, message);
    if (peer != nullptr) { job().network.directory.release(*peer); }
}

/// Why no message can come any more, if that is so.
std::optional<Error> probe_failure(const Comm &comm, const Channel *peer, bool blocking) {
    if (comm.revoked) { return comm.failure; }
    if (peer == nullptr) { return comm.fails_wildcards() ? comm.failure : std::nullopt; }
    if (!blocking || !peer->finished()) { return peer->failure; }
    return Error(WEFT_ERR_PEER, "{} has finalized without sending the message probed for",
                 peer->describe());
}

} // namespace

weft_error weft_send(weft_comm *comm, int rank, int tag, const void *data, uint64_t size) {
    return locked([&] {
        Channel &peer = destination(comm, rank, tag);
        check_buffer(data, size);
        if (comm->revoked) [[unlikely]] { return record(*comm->failure); }
        const weft_result result = send_directly(peer, {comm->id, tag, comm->rank}, data, size, 0);
        if (result == WEFT_OK) [[likely]] { return WEFT_SUCCESS; }
        return send_and_wait({comm->id, tag, comm->rank}, plain(data, size), peer, result, false);
    });
}

weft_error weft_ssend(weft_comm *comm, int rank, int tag, const void *data, uint64_t size) {
    return locked([&] {
        Channel &peer = destination(comm, rank, tag);
        if (comm->revoked) [[unlikely]] { return record(*comm->failure); }
        return send_and_wait({comm->id, tag, comm->rank}, plain(data, size), peer, WEFT_BUSY, true);
    });
}

weft_error weft_isend(weft_comm *comm, int rank, int tag, const void *data, uint64_t size,
                      weft_request **request) {
    return locked([&] {
        Channel &peer = destination(comm, rank, tag);
        weft_request *&handle = handle_at(request);
        check_buffer(data, size);
        if (comm->revoked) [[unlikely]] {
            return post_send(comm, rank, tag, plain(data, size), false, request);
        }
        const uint32_t flags = peer.burst_flags(process->engine.turns);
        const weft_result result = send_directly(peer, {comm->id, tag, comm->rank}, data, size, flags);
        peer.sent_in_burst(flags);
        if (result == WEFT_OK) [[likely]] {
            handle = &process->requests.finished;
            return;
        }
        continue_send(*comm, tag, plain(data, size), peer, result, flags, handle);
    });
}

weft_error weft_issend(weft_comm *comm, int rank, int tag, const void *data, uint64_t size,
                       weft_request **request) {
    return locked([&] { post_send(comm, rank, tag, plain(data, size), true, request); });
}

weft_error weft_packer_set_background(const weft_packer *packer) {
    return locked(
        [&] { require_job().messenger.background_packers.insert(&required(packer, "the packer")); });
}

weft_error weft_isend_packed(weft_comm *comm, int rank, int tag, const weft_packer *packer,
                             void *context, uint64_t size, weft_request **request) {
    return locked(
        [&] { post_send(comm, rank, tag, packed(packer, context, size, true), false, request); });
}

weft_error weft_issend_packed(weft_comm *comm, int rank, int tag, const weft_packer *packer,
                              void *context, uint64_t size, weft_request **request) {
    return locked(
        [&] { post_send(comm, rank, tag, packed(packer, context, size, true), true, request); });
}

weft_error weft_recv(weft_comm *comm, int rank, int tag, void *data, uint64_t capacity,
                     weft_status *status) {
    return locked([&] {
        Channel *peer = origin(comm, rank, tag);
        Request receive({comm->id, tag, rank}, plain(data, capacity), peer);
        begin_receive(*comm, receive);
        wait_for(process->engine, receive);
        return outcome(receive, status);
    });
}

weft_error weft_irecv(weft_comm *comm, int rank, int tag, void *data, uint64_t capacity,
                      weft_request **request) {
    return locked([&] { post_receive(comm, rank, tag, plain(data, capacity), request); });
}

weft_error weft_irecv_packed(weft_comm *comm, int rank, int tag, const weft_packer *packer,
                             void *context, uint64_t capacity, weft_request **request) {
    return locked(
        [&] { post_receive(comm, rank, tag, packed(packer, context, capacity, false), request); });
}

weft_error weft_probe(weft_comm *comm, int rank, int tag, int *found, weft_message **message,
                      weft_status *status) {
    return locked([&] {
        Channel *peer = origin(comm, rank, tag);
        const CommReference kept(*comm);
        Request probe({comm->id, tag, rank}, {}, peer);
        if (peer != nullptr && peer->out == nullptr) { peer->await(); }

        Matcher &matcher = job().messenger.matcher;
        Message *match = nullptr;
        std::optional<Error> failure;
        const auto settled = [&] {
            match = comm->revoked ? nullptr : matcher.find_message(probe.envelope);
            if (match == nullptr && peer != nullptr) { peer->expected = true; }
            if (match == nullptr) { failure = probe_failure(*comm, peer, found == nullptr); }
            return match != nullptr || failure;
        };
        if (found != nullptr) {
            *found = test(settled) && !failure ? 1 : 0;
        } else {
            Request *const awaited = &probe;
            wait(process->engine, {.name = "probe", .requests = {&awaited, 1}}, settled);
        }
        if (failure) { throw Error(*failure); }
        if (message != nullptr) { *message = match; }
        if (match == nullptr) { return; }

        if (status != nullptr) {
            *status = {match->envelope.source, match->envelope.tag, WEFT_SUCCESS, 0, match->size};
        }
        if (message == nullptr) { return; }
        matcher.withdraw(*match);
        matcher.probed.push_back(*match);
        if (match->peer != nullptr) { ++match->peer->references; }
    });
}

weft_error weft_imrecv(weft_message *message, void *data, uint64_t capacity, weft_request **request) {
    return locked([&] { receive_probed(message, plain(data, capacity), request); });
}

weft_error weft_imrecv_packed(weft_message *message, const weft_packer *packer, void *context,
                              uint64_t capacity, weft_request **request) {
    return locked([&] { receive_probed(message, packed(packer, context, capacity, false), request); });
}
