/* A transport carries messages between two processes, reliably and in order.
 *
 * Six functions make a complete one: open, close, connect, disconnect, send and progress. None of
 * them waits for another process. Matching, flow control, fragmentation and the backlog of unsent
 * messages belong to the host. */
#ifndef WEFT_PLUGIN_TRANSPORT_H
#define WEFT_PLUGIN_TRANSPORT_H

#include <weft/plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The plugin defines these, or casts its own types to them. */
typedef struct weft_device weft_device; /* One opened port, adapter or rail. */
typedef struct weft_link weft_link;     /* A device's connection to one process; one at most. */
typedef struct weft_region weft_region; /* Registered memory. */

/* The host's handle for a link. It is valid until `disconnect` returns WEFT_OK. */
typedef struct weft_peer weft_peer;

/* A process, among all jobs. */
typedef struct weft_name {
    uint64_t job;
    uint64_t rank;
} weft_name;

/* Where a peer is. */
#define WEFT_SCOPE_PROCESS 0x1U /* It is this process. */
#define WEFT_SCOPE_HOST 0x2U    /* Another process, under this kernel and network namespace. */
#define WEFT_SCOPE_NETWORK 0x4U /* On another host. */

#define WEFT_MAX_ADDRESS 255U
#define WEFT_MAX_KEY 64U
#define WEFT_MIN_SEND 1024U

/* What `open` says of a device. The host zeroes it and sets `size`: write nothing past that. */
typedef struct weft_device_info {
    size_t size;
    const char *label;  /* For people, such as "mlx5_0:1". It lasts until `close`. */
    weft_bytes address; /* What a peer needs to dial. It lasts until `close` or `expose`. */
    uint32_t scopes;    /* The peers that it can reach. */
    int32_t fd;         /* With `arm`: what the host sleeps on until `close`, or -1 if it needs none. */
    size_t max_send;    /* Header and payload together; at least WEFT_MIN_SEND [T-INFO]. */

    /* Hints. Zero leaves the choice to the host. */
    uint64_t bandwidth;    /* Bytes a second, to weigh rails against each other. */
    size_t eager_limit;    /* Larger messages wait until the receiver has a buffer for them. */
    size_t fragment;       /* The best size for the pieces of a long message. */
    size_t bulk_threshold; /* Below this, copying is cheaper than registering memory for `get`/`put`. */
    size_t max_transfer;   /* The most that one `get` or `put` takes. */
    size_t min_fragment;   /* Cut shorter messages too, down to this, so that both ends copy at once. */
} weft_device_info;

/* What the host offers one device. It lasts until `close`. */
typedef struct weft_transport_host weft_transport_host;
struct weft_transport_host {
    size_t size;
    const weft_host *base;
    weft_name self;

    /* The scopes in which this process has peers now. Without WEFT_SCOPE_NETWORK, a device that
     * offers `expose` does not listen to the network. */
    uint32_t scopes;

    /* Nonzero while this machine has more ranks than CPUs, so that a peer is likely not running. */
    int (*crowded)(const weft_transport_host *host);

    /* A keyed hash of `message` under the secret of `listener`, which is the peer of a weft_dial, or
     * under this process's own if that is NULL. Both ends of a link prove that they know the
     * listener's; weft/kit/handshake.h does. */
    void (*sign)(const weft_transport_host *host, const weft_peer *listener, weft_bytes message,
                 uint8_t proof[16]);

    /* The rest are upcalls. They are made only from inside `progress` [T-UPCALL]. From any of them
     * the host may call `send` on any link, `reach`, `register_memory` and `deregister_memory`
     * [T-REENTER], but nothing else. */

    /* A process for which the device has no link has dialled and proved itself. The device needs no
     * earlier word of it [T-UNKNOWN]. The link is connected once this returns, with no `connected`. */
    weft_peer *(*accepted)(const weft_transport_host *host, weft_name name, weft_link *link);

    /* A link made by `connect` can now send. It comes before the link's first `receive`. */
    void (*connected)(weft_peer *peer);

    /* One message: its header and then its payload, at any alignment, valid during this call. Each
     * arrives whole [T-SIZES], once and in the order sent [T-ORDER]. */
    void (*receive)(weft_peer *peer, const void *message, size_t size);

    /* All that `send` answered with WEFT_HELD on this link will now arrive with no further call
     * in this process [T-FLUSH]. */
    void (*flushed)(weft_peer *peer);

    /* The dial failed, or the link is over: the peer disconnected or died [T-DEATH]. It comes once,
     * after every message that will arrive and every `completed`, and is the link's last upcall. A
     * peer that is only slow, stopped or computing has not ended [T-PATIENT]. A device that cannot
     * see an idle peer go reports it after the next send. */
    void (*ended)(weft_peer *peer, const char *reason);

    /* A `get` or `put` is over, with WEFT_OK, or with WEFT_FAILED on a link that is about to end.
     * Each completes exactly once [T-BULK-ONCE]. After a `put`, the buffer may be reused, and the
     * data will arrive with no further call in this process. */
    void (*completed)(weft_peer *peer, void *context, weft_result result);

    /* At the target of a `put`: `length` more bytes for `token` are visible here [T-BULK-LANDED]. */
    void (*landed)(weft_peer *peer, uint32_t token, uint64_t length);

    /* At the target of a transfer, on a device without `register_memory`: where the range is.
     * `access` is WEFT_ACCESS_REMOTE_READ for a `get` and WEFT_ACCESS_REMOTE_WRITE for a `put`. The
     * pointer is valid until `progress` returns. NULL means that the peer has no such right: touch
     * nothing and end the link [T-BULK-BOUNDS]. */
    void *(*window)(weft_peer *peer, uint32_t token, uint64_t offset, uint64_t length, uint32_t access);
};

typedef struct weft_dial {
    size_t size;
    weft_peer *peer;
    weft_name name;
    weft_bytes address; /* From the peer's weft_device_info. It crossed a wire: check it. */
    uint32_t scope;     /* Where the peer is. */
} weft_dial;

#define WEFT_ACCESS_LOCAL_WRITE 0x1U  /* A `get` here writes it. Local reading is implied. */
#define WEFT_ACCESS_REMOTE_READ 0x2U  /* A peer's `get` reads it. */
#define WEFT_ACCESS_REMOTE_WRITE 0x4U /* A peer's `put` writes it. */

#define WEFT_MEMORY_HOST 0U

typedef struct weft_memory {
    size_t size;
    void *base;
    size_t length; /* Never 0. */
    uint32_t access;
    uint32_t kind; /* Decline a kind that you do not know. */
} weft_memory;

/* Names a region to a peer. It holds whatever the device needs, the region's address included. */
typedef struct weft_key {
    uint32_t length;
    uint8_t bytes[WEFT_MAX_KEY];
} weft_key;

typedef struct weft_transfer {
    size_t size;
    void *buffer;        /* Here. It stays valid until `completed`. */
    uint64_t length;     /* From 1 to max_transfer. */
    weft_region *region; /* With `register_memory`: the region that holds `buffer`. */
    const weft_key *key; /* With `register_memory`: the peer's region. */
    uint64_t offset;     /* Into the peer's region if there is a key, else into its window. */
    uint32_t token;      /* For the peer's `window` and `landed`. */
    void *context;       /* For `completed`. */
} weft_transfer;

/* To `send`: another send or a `progress` follows, so this one may be held to share a system call. */
#define WEFT_SEND_MORE 0x1U

/* To `progress`: also look at what seldom changes and costs a system call, such as a listening
 * socket or a timer. The host sets it after every sleep and several times a millisecond otherwise. */
#define WEFT_PROGRESS_FULL 0x1U

/* To `progress`: the host awaits several messages. Otherwise it does best with one a link, since it can
 * then post the next receive before the next message arrives. */
#define WEFT_PROGRESS_MANY 0x2U

typedef struct weft_transport_ops {
    size_t size;

    /* Opens device number `index`, best first. The host counts up from 0 until one is declined; a
     * plugin with nothing to offer declines 0. WEFT_FAILED stops the job, and is for settings that
     * make no sense. */
    weft_result (*open)(const weft_transport_host *host, uint32_t index, weft_device **device,
                        weft_device_info *info);

    /* Frees the device and its remaining links. Its regions have been deregistered. */
    void (*close)(weft_device *device);

    /* Starts to dial a process for which the device has no link. After WEFT_OK comes `connected` or
     * `ended`; WEFT_FAILED leaves no link. If both ends dial at once, each keeps the one link that it
     * has and is told `connected` [T-CROSS]. Many may dial one [T-FANIN]. A process of another name
     * [T-IDENTITY], or one that does not know the listener's secret [T-SECRET], never connects. */
    weft_result (*connect)(weft_device *device, const weft_dial *dial, weft_link **link);

    /* Frees a link in any state, if it has no transfer under way. While accepted messages could still
     * be lost, it answers WEFT_BUSY, and the host makes progress and asks again; after WEFT_OK they
     * arrive even if this process exits [T-DISCONNECT]. The two can connect again once both have
     * disconnected [T-RECONNECT]. */
    weft_result (*disconnect)(weft_device *device, weft_link *link);

    /* Copies one message, of 0 to max_send bytes, whole or not at all.
     *   WEFT_OK      It, and all before it, will arrive with no further call in this process.
     *   WEFT_HELD    Accepted. `flushed` follows, unless a later send answers WEFT_OK first.
     *   WEFT_BUSY    Not connected yet, or no room. Nothing changed, and room comes when both ends
     *                make progress [T-BUSY], even if both flood [T-FLOOD].
     *   WEFT_FAILED  The link is broken. `ended` follows, or has come. */
    weft_result (*send)(weft_device *device, weft_link *link, const void *header, size_t header_size,
                        const void *payload, size_t payload_size, uint32_t flags);

    /* Pushes out what was held, and makes a bounded number of upcalls. Returns nonzero if anything
     * happened, of which `window` alone is no sign. Unknown flags are ignored, here and in `send`. The
     * host spins on this, so the idle case should be as short as it can be. */
    int (*progress)(weft_device *device, uint32_t flags);

    /* Everything below is optional. */

    /* How well two devices suit each other: 0 if they cannot connect, more for better. A pure function
     * of two addresses, symmetric in them [T-REACH]. Without it, any two suit equally. */
    uint32_t (*reach)(weft_bytes a, weft_bytes b, uint32_t scope);

    /* Prepares for the host to sleep. WEFT_BUSY: there is work now. WEFT_OK: `fd` will become readable
     * when `progress` has work [T-WAKE], or when there is room after a busy send [T-WAKE-ROOM], and
     * not for ever without cause [T-QUIET]. After any activity, the host's first sleep lasts at most
     * a millisecond, and it then makes progress and arms again: so a sender in shared memory needs no
     * fence between writing a message and looking whether the reader sleeps. Without `arm`, the host
     * never sleeps longer than that. */
    weft_result (*arm)(weft_device *device);

    /* The job is about to meet processes on other hosts: listen to the network, and update the
     * address and scopes in `info`. Links stay as they are, and the old address can still be
     * dialled [T-EXPOSE]. */
    weft_result (*expose)(weft_device *device, weft_device_info *info);

    /* Start to copy from or to a peer's memory, unordered with `send` [T-BULK-DATA]. WEFT_OK:
     * `completed` follows. WEFT_BUSY and WEFT_FAILED: as for `send`. WEFT_DECLINED: the host falls back
     * on `send`. The host uses `get` if there are both. */
    weft_result (*get)(weft_device *device, weft_link *link, const weft_transfer *transfer);
    weft_result (*put)(weft_device *device, weft_link *link, const weft_transfer *transfer);

    /* Makes memory ready for transfers, granting no more than `access`. After anything but WEFT_OK the
     * host falls back on `send`. The host keeps the registrations of weft_alloc and weft_register. A
     * plugin may keep others, if it learns of every change to their memory. */
    weft_result (*register_memory)(weft_device *device, const weft_memory *memory, weft_region **region,
                                   weft_key *key);
    void (*deregister_memory)(weft_device *device, weft_region *region);

    weft_extension_function extension;
} weft_transport_ops;

#ifdef __cplusplus
}
#endif

#endif
