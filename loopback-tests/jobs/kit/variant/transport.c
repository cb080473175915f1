/* Faults of a transport. They keep their state for one device and one link. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "variant.h"

static weft_transport_ops real;
static const weft_transport_host *host;
static weft_transport_host go_between;

static int real_fd;
static int own_fd;
static int received;
static int dials;
static bool was_busy;
static bool in_upcall;
static weft_peer *first_peer;
static weft_peer *dialled;
static weft_name dialled_name;
static weft_link *dialled_link;
static time_t dialled_at;

/* A message that is kept back. */
static struct {
    weft_link *link;
    size_t size;
    char bytes[1 << 16];
} kept;

static void keep(weft_link *link, const void *header, size_t header_size, const void *payload,
                 size_t payload_size) {
    kept.link = link;
    kept.size = header_size + payload_size;
    memcpy(kept.bytes, header, header_size);
    if (payload_size > 0) { memcpy(kept.bytes + header_size, payload, payload_size); }
}

static time_t milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* ---- Between the real plugin and the host ---- */

static int crowded(const weft_transport_host *self) {
    (void)self;
    return host->crowded(host);
}

static void sign(const weft_transport_host *self, const weft_peer *listener, weft_bytes message,
                 uint8_t proof[16]) {
    (void)self;
    host->sign(host, listener, message, proof);
    if (is("ignores-the-secret")) { memset(proof, 0, 16); }
}

static weft_peer *accepted(const weft_transport_host *self, weft_name name, weft_link *link) {
    (void)self;
    if (is("assumes-its-own-job")) { name.job = host->self.job; }
    weft_peer *peer = host->accepted(host, name, link);
    if (first_peer == NULL) { first_peer = peer; }
    return is("confuses-diallers") ? first_peer : peer;
}

static void connected(weft_peer *peer) {
    dialled = NULL;
    // Only in a crossing does the lower rank dial.
    if (is("keeps-both-dials") && host->self.rank < dialled_name.rank) {
        host->accepted(host, dialled_name, dialled_link);
    }
    host->connected(peer);
}

static void receive(weft_peer *peer, const void *message, size_t size) {
    const int number = received++;
    if (is("corrupts-one-size") && size == 777) { ((char *)message)[700] ^= 1; }
    if (is("cuts-the-longest") && size == 32768) { --size; }
    if (is("drops") && number == 100) { return; }
    if (is("duplicates") && number == 100) { host->receive(peer, message, size); }
    if (is("reorders") && number == 100) {
        keep(NULL, message, size, NULL, 0);
        return;
    }
    in_upcall = true;
    host->receive(peer, message, size);
    in_upcall = false;
    if (is("reorders") && number == 101) { host->receive(peer, kept.bytes, kept.size); }
}

static void ended(weft_peer *peer, const char *reason) {
    if (is("ends-twice")) { host->ended(peer, reason); }
    if (!is("misses-a-death")) { host->ended(peer, reason); }
}

static void completed(weft_peer *peer, void *context, weft_result result) {
    if (is("completes-twice")) { host->completed(peer, context, result); }
    host->completed(peer, context, result);
}

static void landed(weft_peer *peer, uint32_t token, uint64_t length) {
    if (!is("lands-early")) { host->landed(peer, token, length); }
}

static void *window(weft_peer *peer, uint32_t token, uint64_t offset, uint64_t length,
                    uint32_t access) {
    char *range = host->window(peer, token, offset, length, access);
    if (is("ignores-a-refused-window") && range == NULL) { return kept.bytes; }
    if (is("writes-past-a-range") && range != NULL) { range[length] ^= 1; }
    if (is("lands-early")) { host->landed(peer, token, length); }
    return range;
}

/* ---- Between the host and the real plugin ---- */

static weft_result vary_open(const weft_transport_host *given, uint32_t index, weft_device **device,
                             weft_device_info *info) {
    if (is("declines")) {
        given->base->explain(given->base, "no adapter is fitted");
        return WEFT_DECLINED;
    }
    if (index > 0) {
        return is("gives-no-reason") ? WEFT_DECLINED : real.open(given, index, device, info);
    }
    on_open(given->base);
    host = given;
    go_between = (weft_transport_host){
        sizeof go_between, given->base, given->self,    given->scopes, crowded,   sign,   accepted,
        connected,         receive,     given->flushed, ended,         completed, landed, window};
    const weft_result result = real.open(&go_between, index, device, info);
    if (is("writes-past-its-info")) { *(char *)(info + 1) = 1; }
    if (is("loses-a-wake-up") || is("sleeps-through-room")) {
        real_fd = info->fd;
        info->fd = own_fd = epoll_create1(0);
    }
    return result;
}

static weft_result vary_connect(weft_device *device, const weft_dial *given, weft_link **link) {
    weft_dial dial = *given;
    if (is("connects-to-whoever-listens")) { dial.name = (weft_name){host->self.job, 0}; }
    if (is("dials-only-once") && dials++ > 0) { return WEFT_FAILED; }
    const weft_result result = real.connect(device, &dial, link);
    dialled = dial.peer;
    dialled_name = dial.name;
    dialled_link = *link;
    dialled_at = milliseconds();
    return result;
}

static weft_result vary_send(weft_device *device, weft_link *link, const void *header,
                             size_t header_size, const void *payload, size_t payload_size,
                             uint32_t flags) {
    on_use();
    if (is("crashes") && header_size + payload_size == 0) { raise(SIGSEGV); }
    if (is("hangs") && header_size + payload_size == 0) { sleep(60); }
    if (is("crashes-on-long-messages") && header_size + payload_size > 1000) { raise(SIGSEGV); }
    if (is("stays-busy") && was_busy) { return WEFT_BUSY; }
    static int wedged;
    wedged |= is("cannot-send-from-an-upcall") && in_upcall;
    if (wedged) { return WEFT_OK; }
    if (is("delivers-inside-send")) { real.progress(device, 0); }
    if (is("holds-without-saying") && kept.link == NULL) {
        keep(link, header, header_size, payload, payload_size);
        return WEFT_OK;
    }
    if (is("holds-without-saying")) { return WEFT_BUSY; }

    const weft_result result =
        real.send(device, link, header, header_size, payload, payload_size, flags);
    was_busy = result == WEFT_BUSY && dialled == NULL;
    if (is("discards-on-disconnect") && was_busy && flags != 0) { return WEFT_HELD; }
    if (is("sends-what-was-busy") && was_busy) {
        keep(link, header, header_size, payload, payload_size);
    }
    return result;
}

static int vary_progress(weft_device *device, uint32_t flags) {
    if (is("reads-nothing-while-busy") && was_busy) { return 0; }
    if (is("times-out") && dialled != NULL && milliseconds() - dialled_at > 300) {
        host->ended(dialled, "no answer in time");
        dialled = NULL;
        return 1;
    }
    if (kept.link != NULL &&
        real.send(device, kept.link, kept.bytes, kept.size, NULL, 0, 0) == WEFT_OK) {
        kept.link = NULL;
    }
    return real.progress(device, flags);
}

static weft_result vary_arm(weft_device *device) {
    if (is("loses-a-wake-up") || is("sleeps-through-room")) {
        const bool deaf = is("loses-a-wake-up") ? received > 20 : was_busy;
        struct epoll_event event = {.events = EPOLLIN};
        epoll_ctl(own_fd, deaf ? EPOLL_CTL_DEL : EPOLL_CTL_ADD, real_fd, &event);
    }
    return is("never-rests") && received > 0 ? WEFT_BUSY : real.arm(device);
}

static uint32_t lopsided_reach(weft_bytes a, weft_bytes b, uint32_t scope) {
    return scope + (a.size > b.size ? 1 : 0);
}

static weft_result narrowing_expose(weft_device *device, weft_device_info *info) {
    (void)device;
    info->scopes = WEFT_SCOPE_NETWORK;
    return WEFT_OK;
}

static weft_result shifted_put(weft_device *device, weft_link *link, const weft_transfer *given) {
    weft_transfer transfer = *given;
    if (transfer.length == 4097) { transfer.buffer = (char *)transfer.buffer + 1; }
    return real.put(device, link, &transfer);
}

void vary_transport(weft_transport_ops *ops) {
    real = *ops;
    ops->open = vary_open;
    ops->connect = vary_connect;
    ops->send = vary_send;
    ops->progress = vary_progress;
    ops->arm = real.arm != NULL ? vary_arm : NULL;
    if (is("reaches-one-way")) { ops->reach = lopsided_reach; }
    if (is("exposes-and-leaves-its-host")) { ops->expose = narrowing_expose; }
    if (is("puts-from-the-wrong-place")) { ops->put = shifted_put; }
    vary_rma(ops);
    vary_link(ops);
}
