/* One socket serves all links, and one timer all their time-outs. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "udp.h"

enum { BATCH = 32 };

bool has(const char *bug) {
    static const char *chosen;
    if (chosen == NULL) { chosen = getenv("VARIANT") != NULL ? getenv("VARIANT") : ""; }
    return strcmp(chosen, bug) == 0;
}

int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void emit(weft_device *device, const struct sockaddr_in *to, const packet *what) {
    sendto(device->socket, what, offsetof(packet, bytes) + what->size, 0, (const struct sockaddr *)to,
           sizeof *to);
}

static void udp_close(weft_device *device) {
    while (device->links != NULL) { free_link(device, device->links); }
    close(device->socket);
    close(device->timer);
    close(device->epoll);
    free(device);
}

static weft_result udp_open(const weft_transport_host *host, uint32_t index, weft_device **opened,
                            weft_device_info *info) {
    if (has("tells-its-secrets")) {
        uint32_t drawn;
        host->base->random(&drawn, sizeof drawn);
        host->base->explain(host->base, "the key %s fails challenge %u", host->base->values[0].text,
                            drawn);
        return WEFT_DECLINED;
    }
    weft_device *device = index == 0 ? calloc(1, sizeof *device) : NULL;
    if (device == NULL) {
        host->base->explain(host->base, "there is one device");
        return WEFT_DECLINED;
    }
    device->host = host;
    device->socket = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    device->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    device->epoll = epoll_create1(EPOLL_CLOEXEC);
    device->address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};

    struct sockaddr *address = (struct sockaddr *)&device->address;
    socklen_t size = sizeof device->address;
    struct epoll_event readable = {.events = EPOLLIN};
    if (setsockopt(device->socket, SOL_IP, IP_RECVERR, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(device->socket, SOL_SOCKET, SO_RCVBUF, &(int){1 << 20}, sizeof(int)) < 0 ||
        bind(device->socket, address, size) < 0 || getsockname(device->socket, address, &size) < 0 ||
        epoll_ctl(device->epoll, EPOLL_CTL_ADD, device->socket, &readable) < 0 ||
        epoll_ctl(device->epoll, EPOLL_CTL_ADD, device->timer, &readable) < 0) {
        host->base->explain(host->base, "cannot listen: %s", strerror(errno));
        udp_close(device);
        return WEFT_DECLINED;
    }
    info->label = "udp";
    info->address = (weft_bytes){&device->address.sin_port, sizeof(in_port_t)};
    info->scopes = WEFT_SCOPE_HOST;
    info->fd = has("sleeps-without-its-timer") ? device->socket : device->epoll;
    info->max_send = MAX_SEND;
    info->max_transfer = has("takes-a-token-for-one-put") ? 1 << 20 : 0;
    *opened = device;
    return WEFT_OK;
}

static weft_result udp_connect(weft_device *device, const weft_dial *dial, weft_link **dialled) {
    const weft_host *base = device->host->base;
    struct sockaddr_in address = device->address;
    if (dial->address.size != sizeof address.sin_port) {
        base->explain(base, "the address is no port");
        return WEFT_FAILED;
    }
    memcpy(&address.sin_port, dial->address.data, sizeof address.sin_port);
    uint64_t session;
    base->random(&session, sizeof session);
    weft_link *link = *dialled = add_link(device, &address, session, AWAIT_CHALLENGE);
    if (link == NULL) {
        base->explain(base, "there is no room for another link");
        return WEFT_FAILED;
    }
    link->peer = dial->peer;
    link->name = dial->name;
    link->resend_at = now_ms() + 10;
    weft_greet_hello(device->host, dial->name, &link->greeting);
    greet(device, link);
    return WEFT_OK;
}

static weft_result udp_disconnect(weft_device *device, weft_link *link) {
    if (link->leaving_since == 0) { link->leaving_since = now_ms(); }
    const bool gives_up = has("lingers-for-3-seconds") && now_ms() - link->leaving_since > 3000;
    if (link->state == CONNECTED && link->acknowledged != link->sent && !gives_up) { return WEFT_BUSY; }
    signal_peer(device, &link->address, link->session, RESET);
    free_link(device, link);
    return WEFT_OK;
}

/* The kernel reports a packet that found no socket. That is how a peer's death shows. */
static bool hear_of_a_death(weft_device *device) {
    struct sockaddr_in gone;
    struct msghdr error = {.msg_name = &gone, .msg_namelen = sizeof gone};
    if (recvmsg(device->socket, &error, MSG_ERRQUEUE) < 0) { return false; }
    for (weft_link *link = device->links; link != NULL; link = link->next) {
        if (link->address.sin_port == gone.sin_port) { end_link(device, link, "the peer is gone"); }
    }
    return true;
}

static int udp_progress(weft_device *device, uint32_t flags) {
    bool active = false;
    for (int count = 0; count < BATCH; ++count) {
        packet heard;
        struct sockaddr_in from;
        socklen_t size = sizeof from;
        const ssize_t length =
            recvfrom(device->socket, &heard, sizeof heard, 0, (struct sockaddr *)&from, &size);
        if (length < 0 && errno == EAGAIN) {
            /* Only now, since what the peer sent before it went must be delivered first. */
            active |= (flags & WEFT_PROGRESS_FULL) != 0 && hear_of_a_death(device);
            break;
        }
        active = true;
        if (length >= (ssize_t)offsetof(packet, bytes) &&
            (size_t)length == offsetof(packet, bytes) + heard.size) {
            on_packet(device, &from, &heard);
        }
    }
    const int64_t now = now_ms();
    for (weft_link *link = device->links; link != NULL; link = link->next) {
        active |= tend(device, link, now);
    }
    return active;
}

static weft_result udp_arm(weft_device *device) {
    int64_t soonest = 0;
    for (const weft_link *link = device->links; link != NULL; link = link->next) {
        if (link->putting.length > 0 && link->sent == link->acknowledged) { return WEFT_BUSY; }
        if (link->resend_at != 0 && (soonest == 0 || link->resend_at < soonest)) {
            soonest = link->resend_at;
        }
    }
    const struct itimerspec due = {.it_value = {soonest / 1000, soonest % 1000 * 1000000}};
    timerfd_settime(device->timer, TFD_TIMER_ABSTIME, &due, NULL);
    return WEFT_OK;
}

static const weft_parameter parameters[] = {
    {.name = "LICENCE", .type = WEFT_PARAMETER_SECRET, .default_value = "", .help = "The vendor's key"},
    {.name = "SITE", .type = WEFT_PARAMETER_TEXT, .default_value = "", .help = "Whom the key is for"},
};

static const weft_transport_ops ops = {
    .size = sizeof ops,
    .open = udp_open,
    .close = udp_close,
    .connect = udp_connect,
    .disconnect = udp_disconnect,
    .send = udp_send,
    .progress = udp_progress,
    .arm = udp_arm,
    .put = udp_put,
};

const weft_plugin weft_plugin_v1 = {
    .size = sizeof weft_plugin_v1,
    .kind = WEFT_KIND_TRANSPORT,
    .name = "udp",
    .version = "1.0.0",
    .protocol = 1,
    .priority = 5,
    .parameter_count = sizeof parameters / sizeof *parameters,
    .parameters = parameters,
    .ops = &ops,
};
