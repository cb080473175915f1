/* How links begin and end. The dialler repeats each greeting until it is answered. */
#include <stdlib.h>

#include "udp.h"

weft_link *add_link(weft_device *device, const struct sockaddr_in *address, uint64_t session,
                    link_state state) {
    int links = 0;
    for (const weft_link *link = device->links; link != NULL; link = link->next) { ++links; }
    if (has("has-a-table-of-8-peers") && links == 8) { return NULL; }
    if (has("never-reuses-a-slot") && device->links_made++ >= 256) { return NULL; }

    weft_link *link = calloc(1, sizeof *link);
    if (link == NULL) { return NULL; }
    link->next = device->links;
    link->address = *address;
    link->session = session;
    link->state = state;
    link->heard_at = now_ms();
    link->last_token = -1;
    return device->links = link;
}

void free_link(weft_device *device, weft_link *link) {
    weft_link **slot = &device->links;
    while (*slot != link) { slot = &(*slot)->next; }
    *slot = link->next;
    free(link);
}

void end_link(weft_device *device, weft_link *link, const char *reason) {
    if (link->state == ENDED) { return; }
    link->state = ENDED;
    link->resend_at = 0;
    if (link->peer == NULL) { return; }
    fail_transfers(device, link);
    device->host->ended(link->peer, reason);
}

void signal_peer(weft_device *device, const struct sockaddr_in *to, uint64_t session,
                 packet_kind kind) {
    emit(device, to, &(packet){.session = session, .kind = kind});
}

static void send_greeting(weft_device *device, const struct sockaddr_in *to, uint64_t session,
                          const weft_greeting *greeting) {
    packet out = {.session = session, .kind = GREETING, .size = sizeof *greeting};
    memcpy(out.bytes, greeting, sizeof *greeting);
    emit(device, to, &out);
}

void greet(weft_device *device, weft_link *link) {
    send_greeting(device, &link->address, link->session, &link->greeting);
}

static void become_connected(weft_device *device, weft_link *link) {
    link->state = CONNECTED;
    link->resend_at = 0;
    link->retries = 0;
    /* The loser of two dials may still have greetings on their way. */
    for (weft_link *other = device->links; other != NULL; other = other->next) {
        if (other->state == AWAIT_ANSWER && weft_same_name(other->name, link->name)) {
            other->state = ENDED;
        }
    }
    if (link->peer != NULL) {
        device->host->connected(link->peer);
        return;
    }
    weft_name name = link->name;
    if (has("cuts-a-rank")) { name.rank = (uint32_t)name.rank; }
    link->peer = device->host->accepted(device->host, name, link);
}

/* If both ends dialled, the dial of the lower name wins. */
static void admit(weft_device *device, weft_link *link) {
    weft_link *own = device->links;
    while (own != NULL && (own->peer == NULL || !weft_same_name(own->name, link->name))) {
        own = own->next;
    }
    if (own != NULL && (own->state >= CONNECTED || weft_name_before(device->host->self, link->name))) {
        return;
    }
    if (own != NULL) {
        own->session = link->session;
        free_link(device, link);
        link = own;
    }
    signal_peer(device, &link->address, link->session, WELCOME);
    become_connected(device, link);
}

static void on_hello(weft_device *device, const struct sockaddr_in *from, uint64_t session,
                     weft_greeting *greeting) {
    const weft_result result = weft_greet_challenge(device->host, greeting);
    if (result == WEFT_DECLINED) { send_greeting(device, from, session, greeting); }
    weft_link *link = result == WEFT_OK ? add_link(device, from, session, AWAIT_ANSWER) : NULL;
    if (link == NULL) { return; }
    link->name = greeting->dialler;
    link->greeting = *greeting;
    greet(device, link);
}

static void on_greeting(weft_device *device, weft_link *link, const weft_greeting *heard) {
    const weft_transport_host *host = device->host;
    if (link->state == AWAIT_CHALLENGE && !has("never-answers-a-challenge")) {
        if (weft_greet_answer(host, link->peer, &link->greeting, heard) != WEFT_OK) {
            end_link(device, link, "another process listens there, or one with another secret");
            return;
        }
        link->state = AWAIT_WELCOME;
        greet(device, link);
    } else if (link->state == AWAIT_ANSWER && heard->step == WEFT_HELLO) {
        greet(device, link);
    } else if (link->state == AWAIT_ANSWER && weft_greet_verify(host, &link->greeting, heard)) {
        admit(device, link);
    } else if (link->state == CONNECTED && heard->step == WEFT_ANSWER) {
        signal_peer(device, &link->address, link->session, WELCOME);
    }
}

void on_packet(weft_device *device, const struct sockaddr_in *from, const packet *heard) {
    weft_link *link = device->links;
    while (link != NULL && link->session != heard->session) { link = link->next; }

    if (heard->kind == GREETING) {
        weft_greeting greeting;
        memcpy(&greeting, heard->bytes, sizeof greeting);
        link != NULL ? on_greeting(device, link, &greeting)
                     : on_hello(device, from, heard->session, &greeting);
        return;
    }
    if (link == NULL || link->state == AWAIT_ANSWER || link->state == ENDED) {
        if (heard->kind != RESET) { signal_peer(device, from, heard->session, RESET); }
        return;
    }
    link->heard_at = now_ms();
    if (heard->kind == RESET) {
        end_link(device, link, "the peer hung up");
        return;
    }
    if (link->state == AWAIT_WELCOME) { become_connected(device, link); }
    if (link->state != CONNECTED || heard->kind == WELCOME) { return; }
    heard->kind == ACK ? on_ack(device, link, heard->number) : on_data(device, link, heard);
}
