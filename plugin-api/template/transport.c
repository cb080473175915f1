/* A complete Weft transport, to copy: processes of one host talk over Unix sockets.
 *
 *   flags=$(pkg-config --cflags --libs weft-plugin-api)
 *   cc -O2 -shared -fPIC transport.c -o weft_transport_unix.so $flags
 *   weft-conform weft_transport_unix.so
 *
 * SOCK_SEQPACKET keeps messages whole and in order, so what is left to do is what every transport must:
 * prove who is at the other end, settle simultaneous dials, and never wait. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <weft/kit/handshake.h>

enum { MAX_SEND = 32 * 1024, BATCH = 16 };

/* In the order of `parameters`, below. */
enum { PARAMETER_BUFFER };

/* After the kit's three greetings the listener says WELCOME, once it has chosen to keep the socket. */
enum { WELCOME = 100 };

typedef enum link_state {
    AWAIT_CHALLENGE, /* We dialled. */
    AWAIT_WELCOME,
    AWAIT_HELLO, /* We were dialled. The host does not know of the link yet. */
    AWAIT_ANSWER,
    AWAIT_HANG_UP, /* It lost to a dial of ours. */
    CONNECTED,
    ENDED
} link_state;

struct weft_link {
    weft_link *next;
    weft_peer *peer;
    weft_name name;
    link_state state;
    int fd;
    weft_greeting greeting; /* The last that this end sent. */
};

struct weft_device {
    const weft_transport_host *host;
    weft_link *links;
    int listener;
    int epoll;
    struct sockaddr_un address;
    char message[1 + MAX_SEND]; /* A leading byte tells an empty message from the end of the stream. */
};

static weft_result failure(const weft_transport_host *host, const char *call) {
    host->base->explain(host->base, "%s: %s", call, strerror(errno));
    return WEFT_FAILED;
}

/* ---- Links ---- */

static int watch(weft_device *device, int operation, weft_link *link, uint32_t events) {
    struct epoll_event event = {.events = events, .data.ptr = link};
    return epoll_ctl(device->epoll, operation, link != NULL ? link->fd : device->listener, &event);
}

/* Takes over `fd`, even if it fails. */
static weft_link *add_link(weft_device *device, int fd, link_state state) {
    const int buffer = (int)device->host->base->values[PARAMETER_BUFFER].number;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof buffer);
    weft_link *link = malloc(sizeof *link);
    if (link != NULL) { *link = (weft_link){.next = device->links, .state = state, .fd = fd}; }
    if (link == NULL || watch(device, EPOLL_CTL_ADD, link, EPOLLIN) < 0) {
        free(link);
        close(fd);
        return NULL;
    }
    return device->links = link;
}

static void close_socket(weft_device *device, weft_link *link) {
    if (link->fd < 0) { return; }
    watch(device, EPOLL_CTL_DEL, link, 0); /* A forked child may hold the socket open. */
    close(link->fd);
    link->fd = -1;
}

static void free_link(weft_device *device, weft_link *link) {
    weft_link **slot = &device->links;
    while (*slot != link) { slot = &(*slot)->next; }
    *slot = link->next;
    close_socket(device, link);
    free(link);
}

/* A link that the host knows stays until the host disconnects it. */
static void end_link(weft_device *device, weft_link *link, const char *reason) {
    if (link->peer == NULL) {
        free_link(device, link);
        return;
    }
    close_socket(device, link);
    link->state = ENDED;
    device->host->ended(link->peer, reason);
}

static weft_link *find_link(weft_device *device, weft_name name) {
    weft_link *link = device->links;
    while (link != NULL && (link->peer == NULL || !weft_same_name(link->name, name))) {
        link = link->next;
    }
    return link;
}

/* ---- The handshake. Each step returns NULL, or the reason to end the link. ---- */

static const char *greet(weft_link *link, link_state next) {
    link->state = next;
    return send(link->fd, &link->greeting, sizeof link->greeting, MSG_NOSIGNAL) < 0 ? "the peer hung up"
                                                                                    : NULL;
}

/* The dialler has proved itself. If both ends dialled, the dial of the lower name wins [T-CROSS]. */
static const char *admit(weft_device *device, weft_link *link) {
    const weft_transport_host *host = device->host;
    link->name = link->greeting.dialler;
    weft_link *own = find_link(device, link->name);
    if (own != NULL && own->state >= CONNECTED) { return "there is a link already"; }
    if (own != NULL && weft_name_before(host->self, link->name)) {
        link->state = AWAIT_HANG_UP;
        return NULL;
    }

    link->greeting.step = WELCOME;
    const char *problem = greet(link, CONNECTED);
    if (problem != NULL) { return problem; }
    if (own == NULL) {
        link->peer = host->accepted(host, link->name, link);
        return NULL;
    }

    /* The host holds `own`, so the socket moves there. */
    close_socket(device, own);
    own->fd = link->fd;
    own->state = CONNECTED;
    link->fd = -1;
    watch(device, EPOLL_CTL_MOD, own, EPOLLIN);
    host->connected(own->peer);
    return "the socket has moved";
}

static const char *shake_hands(weft_device *device, weft_link *link, size_t size) {
    const weft_transport_host *host = device->host;
    weft_greeting heard;
    if (size != sizeof heard) { return "the peer speaks another protocol"; }
    memcpy(&heard, device->message, sizeof heard);

    switch (link->state) {
    case AWAIT_HELLO: {
        link->greeting = heard;
        const weft_result result = weft_greet_challenge(host, &link->greeting);
        const char *problem = result == WEFT_FAILED ? NULL : greet(link, AWAIT_ANSWER);
        return result == WEFT_OK ? problem : "the dial was not for this process";
    }
    case AWAIT_CHALLENGE:
        switch (weft_greet_answer(host, link->peer, &link->greeting, &heard)) {
        case WEFT_OK: return greet(link, AWAIT_WELCOME);
        case WEFT_DECLINED: return "another process listens at that address";
        default: return "the listener does not share our secret";
        }
    case AWAIT_ANSWER:
        return weft_greet_verify(host, &link->greeting, &heard) ? admit(device, link) : "a wrong proof";
    case AWAIT_WELCOME:
        if (!weft_greeting_is(&heard, WELCOME)) { return "the peer speaks another protocol"; }
        link->state = CONNECTED;
        host->connected(link->peer);
        return NULL;
    default: return "the peer spoke out of turn";
    }
}

/* Reads a bounded number of messages, so that one busy link cannot starve the others. */
static void serve(weft_device *device, weft_link *link) {
    const char *problem = NULL;
    for (int count = 0; count < BATCH && problem == NULL; ++count) {
        const ssize_t size = recv(link->fd, device->message, sizeof device->message, MSG_TRUNC);
        /* A reset is reported once, ahead of messages that are still there to read [T-DISCONNECT]. */
        if (size < 0 && (errno == EAGAIN || errno == ECONNRESET)) { return; }
        if (size <= 0) {
            problem = size == 0 ? "the peer hung up" : strerror(errno);
        } else if ((size_t)size > sizeof device->message) {
            problem = "the peer sent too long a message";
        } else if (link->state == CONNECTED) {
            device->host->receive(link->peer, device->message + 1, (size_t)size - 1);
        } else {
            problem = shake_hands(device, link, (size_t)size);
        }
    }
    if (problem != NULL) { end_link(device, link, problem); }
}

/* ---- The six required functions, and `arm` ---- */

static void unix_close(weft_device *device) {
    while (device->links != NULL) { free_link(device, device->links); }
    if (device->listener >= 0) { close(device->listener); }
    if (device->epoll >= 0) { close(device->epoll); }
    free(device);
}

static weft_result unix_open(const weft_transport_host *host, uint32_t index, weft_device **opened,
                             weft_device_info *info) {
    if (index > 0) {
        host->base->explain(host->base, "there is one device");
        return WEFT_DECLINED;
    }
    weft_device *device = calloc(1, sizeof *device);
    if (device == NULL) { return failure(host, "calloc"); }
    device->host = host;
    device->epoll = epoll_create1(EPOLL_CLOEXEC);
    device->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* Given no name, the kernel picks an abstract one, which leaves no file behind. */
    struct sockaddr *address = (struct sockaddr *)&device->address;
    socklen_t size = sizeof device->address;
    address->sa_family = AF_UNIX;
    if (device->epoll < 0 || device->listener < 0 ||
        bind(device->listener, address, sizeof(sa_family_t)) < 0 ||
        getsockname(device->listener, address, &size) < 0 || listen(device->listener, SOMAXCONN) < 0 ||
        watch(device, EPOLL_CTL_ADD, NULL, EPOLLIN) < 0) {
        failure(host, "cannot listen");
        unix_close(device);
        return WEFT_DECLINED; /* Another transport may do. WEFT_FAILED would stop the job. */
    }

    info->label = "unix";
    info->address = (weft_bytes){device->address.sun_path, size - sizeof(sa_family_t)};
    info->scopes = WEFT_SCOPE_HOST;
    info->fd = device->epoll;
    info->max_send = MAX_SEND;
    *opened = device;
    return WEFT_OK;
}

static weft_result unix_connect(weft_device *device, const weft_dial *dial, weft_link **dialled) {
    const weft_transport_host *host = device->host;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (dial->address.size < 2 || dial->address.size > sizeof address.sun_path ||
        *(const char *)dial->address.data != '\0') {
        host->base->explain(host->base, "the address is not that of an abstract socket");
        return WEFT_FAILED;
    }
    memcpy(address.sun_path, dial->address.data, dial->address.size);

    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    weft_link *link = fd < 0 ? NULL : add_link(device, fd, AWAIT_CHALLENGE);
    if (link == NULL) { return failure(host, "socket"); }
    weft_greet_hello(host, dial->name, &link->greeting);
    if (connect(fd, (struct sockaddr *)&address,
                (socklen_t)(sizeof(sa_family_t) + dial->address.size)) < 0 ||
        greet(link, AWAIT_CHALLENGE) != NULL) {
        failure(host, "connect");
        free_link(device, link);
        return WEFT_FAILED;
    }
    link->peer = dial->peer;
    link->name = dial->name;
    *dialled = link;
    return WEFT_OK;
}

/* What was sent is already in the receiver's queue, so there is nothing to wait for. */
static weft_result unix_disconnect(weft_device *device, weft_link *link) {
    free_link(device, link);
    return WEFT_OK;
}

static weft_result unix_send(weft_device *device, weft_link *link, const void *header,
                             size_t header_size, const void *payload, size_t payload_size,
                             uint32_t flags) {
    (void)flags; /* Nothing is held back, so WEFT_SEND_MORE is of no use. */
    if (link->state < CONNECTED) { return WEFT_BUSY; }
    struct iovec parts[] = {{"", 1}, {(void *)header, header_size}, {(void *)payload, payload_size}};
    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    if (sendmsg(link->fd, &message, MSG_NOSIGNAL) >= 0) { return WEFT_OK; }
    if (errno == EAGAIN) {
        watch(device, EPOLL_CTL_MOD, link, EPOLLIN | EPOLLOUT); /* [T-WAKE-ROOM] */
        return WEFT_BUSY;
    }

    /* `ended` must follow, but from `progress` and after all that has arrived. */
    failure(device->host, "send");
    shutdown(link->fd, SHUT_RD);
    return WEFT_FAILED;
}

static int unix_progress(weft_device *device, uint32_t flags) {
    (void)flags; /* One system call covers the listener too. */
    struct epoll_event events[BATCH];
    const int count = epoll_wait(device->epoll, events, BATCH, 0);
    for (int i = 0; i < count; ++i) {
        weft_link *link = events[i].data.ptr;
        if (link == NULL) {
            const int fd = accept4(device->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
            if (fd >= 0) { add_link(device, fd, AWAIT_HELLO); }
            continue;
        }
        if ((events[i].events & EPOLLOUT) != 0) {
            watch(device, EPOLL_CTL_MOD, link, EPOLLIN);
        } /* [T-QUIET] */
        serve(device, link);
    }
    return count > 0;
}

/* The epoll descriptor is readable whenever there is work, so nothing needs arming. */
static weft_result unix_arm(weft_device *device) {
    (void)device;
    return WEFT_OK;
}

/* ---- The descriptor ---- */

static const weft_parameter parameters[] = {
    {.name = "BUFFER",
     .type = WEFT_PARAMETER_BYTES,
     .default_value = "128K",
     .help = "How much each link buffers before a send is busy",
     .minimum = 2 * MAX_SEND,
     .maximum = 1 << 30},
};

static const weft_transport_ops ops = {
    .size = sizeof ops,
    .open = unix_open,
    .close = unix_close,
    .connect = unix_connect,
    .disconnect = unix_disconnect,
    .send = unix_send,
    .progress = unix_progress,
    .arm = unix_arm,
};

const weft_plugin weft_plugin_v1 = {
    .size = sizeof weft_plugin_v1,
    .kind = WEFT_KIND_TRANSPORT,
    .name = "unix",
    .version = "1.0.0",
    .protocol = 1,
    .priority = 40,
    .parameter_count = sizeof parameters / sizeof *parameters,
    .parameters = parameters,
    .ops = &ops,
};
