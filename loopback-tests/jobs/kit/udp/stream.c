/* Messages and pieces of a `put` are numbered. After a time-out, all that is unacknowledged goes again.
 */
#include "udp.h"

enum { FIRST_TIMEOUT_MS = 4, MOST_DOUBLINGS = 5 };

static bool has_room(const weft_link *link) { return link->sent - link->acknowledged < WINDOW; }

static packet *next_packet(weft_link *link, packet_kind kind, size_t size) {
    link->window[link->sent % WINDOW].completes = false;
    packet *out = &link->window[link->sent % WINDOW].packet;
    out->session = link->session;
    out->kind = kind;
    out->size = (uint32_t)size;
    out->number = has("numbers-in-16-bits") ? (uint16_t)link->sent : link->sent;
    return out;
}

static void launch(weft_device *device, weft_link *link, const packet *out) {
    ++link->sent;
    if (link->resend_at == 0) { link->resend_at = now_ms() + FIRST_TIMEOUT_MS; }
    emit(device, &link->address, out);
}

static weft_result ended(weft_device *device) {
    device->host->base->explain(device->host->base, "the link has ended");
    return WEFT_FAILED;
}

weft_result udp_send(weft_device *device, weft_link *link, const void *header, size_t header_size,
                     const void *payload, size_t payload_size, uint32_t flags) {
    (void)flags;
    if (link->state == ENDED) { return ended(device); }
    if (link->state != CONNECTED || !has_room(link)) { return WEFT_BUSY; }
    packet *out = next_packet(link, MESSAGE, header_size + payload_size);
    if (header_size > 0) { memcpy(out->bytes, header, header_size); }
    if (payload_size > 0) { memcpy(out->bytes + header_size, payload, payload_size); }
    launch(device, link, out);
    link->held = true;
    return WEFT_HELD;
}

weft_result udp_put(weft_device *device, weft_link *link, const weft_transfer *transfer) {
    if (link->state == ENDED) { return ended(device); }
    if (link->state != CONNECTED || link->putting.length > 0) { return WEFT_BUSY; }
    link->putting = *transfer;
    if (has("cuts-a-token")) { link->putting.token &= 0xffff; }
    if (has("cuts-an-offset")) { link->putting.offset &= UINT32_MAX; }
    if (has("has-a-24-bit-length")) { link->putting.length = (transfer->length - 1) % (1 << 24) + 1; }
    return WEFT_OK;
}

static void send_piece(weft_device *device, weft_link *link) {
    weft_transfer *rest = &link->putting;
    const bool last = rest->length <= MAX_SEND;
    const size_t size = last ? rest->length : MAX_SEND;
    packet *out = next_packet(link, last ? LAST_PIECE : PIECE, size);
    out->token = rest->token;
    out->offset = rest->offset;
    memcpy(out->bytes, rest->buffer, size);
    rest->buffer = (char *)rest->buffer + size;
    rest->offset += size;
    rest->length -= size;

    const bool at_once = has("completes-a-put-once-copied");
    link->window[link->sent % WINDOW].completes = last && !at_once;
    link->window[link->sent % WINDOW].context = rest->context;
    launch(device, link, out);
    if (last && at_once) { device->host->completed(link->peer, rest->context, WEFT_OK); }
}

static void complete(weft_device *device, weft_link *link, uint32_t number, weft_result result) {
    if (!link->window[number % WINDOW].completes) { return; }
    link->window[number % WINDOW].completes = false;
    device->host->completed(link->peer, link->window[number % WINDOW].context, result);
}

void fail_transfers(weft_device *device, weft_link *link) {
    for (uint32_t slot = 0; slot < WINDOW; ++slot) { complete(device, link, slot, WEFT_FAILED); }
    if (link->putting.length > 0) {
        link->putting.length = 0;
        device->host->completed(link->peer, link->putting.context, WEFT_FAILED);
    }
}

static void on_piece(weft_device *device, weft_link *link, const packet *piece) {
    const weft_transport_host *host = device->host;
    if (has("takes-a-token-for-one-put") && piece->token == link->last_token) { return; }
    if (piece->kind == LAST_PIECE) { link->last_token = piece->token; }
    void *range =
        host->window(link->peer, piece->token, piece->offset, piece->size, WEFT_ACCESS_REMOTE_WRITE);
    if (range == NULL) {
        signal_peer(device, &link->address, link->session, RESET);
        end_link(device, link, "the peer wrote outside its window");
        return;
    }
    memcpy(range, piece->bytes, piece->size);
    host->landed(link->peer, piece->token, piece->size);
}

void on_data(weft_device *device, weft_link *link, const packet *heard) {
    const bool repeated = (int32_t)(heard->number - link->received) < 0;
    link->owes_ack |= !(repeated && has("ignores-a-duplicate"));
    if (heard->number != link->received) { return; }
    ++link->received;
    if (heard->kind == MESSAGE) {
        device->host->receive(link->peer, heard->bytes, heard->size);
    } else {
        on_piece(device, link, heard);
    }
}

void on_ack(weft_device *device, weft_link *link, uint32_t wanted) {
    const bool stale = (int32_t)(wanted - link->acknowledged) < 0;
    if (stale && has("believes-a-stale-ack")) { link->acknowledged = wanted; }
    if (stale || wanted == link->acknowledged) { return; }
    while (link->acknowledged != wanted) { complete(device, link, link->acknowledged++, WEFT_OK); }

    const bool drained = link->acknowledged == link->sent;
    link->retries = 0;
    link->resend_at = drained ? 0 : now_ms() + FIRST_TIMEOUT_MS;
    if (link->held && (drained || has("flushes-on-any-ack"))) {
        link->held = false;
        device->host->flushed(link->peer);
    }
}

static void resend(weft_device *device, weft_link *link, int64_t now) {
    if (++link->retries > 30 && has("has-a-retry-limit")) {
        end_link(device, link, "no answer after 30 tries");
        return;
    }
    link->resend_at =
        now + (FIRST_TIMEOUT_MS << (link->retries < MOST_DOUBLINGS ? link->retries : MOST_DOUBLINGS));
    if (link->state != CONNECTED && !has("greets-only-once")) { greet(device, link); }
    for (uint32_t number = link->acknowledged; number != link->sent; ++number) {
        emit(device, &link->address, &link->window[number % WINDOW].packet);
    }
}

bool tend(weft_device *device, weft_link *link, int64_t now) {
    const link_state before = link->state;
    const uint32_t sent = link->sent;
    if (link->resend_at != 0 && now >= link->resend_at) { resend(device, link, now); }
    if (link->state == CONNECTED && now - link->heard_at > 5000 && has("drops-an-idle-link")) {
        end_link(device, link, "the peer has been silent for 5 s");
    }
    while (link->state == CONNECTED && link->putting.length > 0 && has_room(link)) {
        send_piece(device, link);
    }
    if (link->state == CONNECTED && link->owes_ack) {
        link->owes_ack = false;
        emit(device, &link->address,
             &(packet){.session = link->session, .kind = ACK, .number = link->received});
    }
    return link->state != before || link->sent != sent;
}
