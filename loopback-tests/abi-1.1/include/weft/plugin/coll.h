/* A collective plugin looks at a communicator and offers operations on it.
 *
 * For each call the host tries the offers in order of priority, until one does not decline. A plugin
 * sees packed bytes and checked arguments, and never another plugin: to build on another operation, it
 * asks the host to run it. The host runs one call at a time on a communicator, in the order started.
 *
 * Each operation gives the serial answer [C-RESULT] for any root [C-ROOTS], in place [C-IN-PLACE], on
 * any placement [C-LAYOUT], whichever plugins serve its nested calls [C-MIXED], and writes only where
 * the result belongs [C-BOUNDS]. */
#ifndef WEFT_PLUGIN_COLL_H
#define WEFT_PLUGIN_COLL_H

#include <weft/plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The plugin defines these, or casts its own types to them. */
typedef struct weft_coll weft_coll;     /* The opened plugin. */
typedef struct weft_module weft_module; /* Its state for one communicator. */

/* What `send`, `receive` and `length` of a weft_call hold. p is the number of ranks, or of remote ranks
 * on an intercommunicator. In place, the two buffers overlap as shown, and are otherwise disjoint. */
typedef enum weft_operation {
    WEFT_COLL_BARRIER = 0,
    WEFT_COLL_BCAST = 1,      /* `length` bytes in `receive`, at the root too. */
    WEFT_COLL_REDUCE = 2,     /* `length` bytes. In place at the root: send == receive. */
    WEFT_COLL_ALLREDUCE = 3,  /* `length` bytes. In place: send == receive. */
    WEFT_COLL_GATHER = 4,     /* `length` from each. In place at the root: `send` is its block. */
    WEFT_COLL_GATHERV = 5,    /* The same, into p `receive_blocks`, known only at the root. */
    WEFT_COLL_SCATTER = 6,    /* `length` to each. In place at the root: `receive` is its block. */
    WEFT_COLL_SCATTERV = 7,   /* The same, from p `send_blocks`, known only at the root. */
    WEFT_COLL_ALLGATHER = 8,  /* `length` from this rank, `receive_length` from each of p. */
    WEFT_COLL_ALLGATHERV = 9, /* The same, into p `receive_blocks`. In place as for gather. */
    WEFT_COLL_ALLTOALL = 10,  /* `length` to each, `receive_length` from each. In place: equal. */
    WEFT_COLL_ALLTOALLV = 11, /* p blocks each way; serves alltoallw too. In place: equal. */
    /* `length` bytes are reduced. `send_blocks` cuts them into one consecutive piece for each local
     * rank, which gets it at `receive`. In place: send == receive. */
    WEFT_COLL_REDUCE_SCATTER = 12,
    WEFT_COLL_SCAN = 13,  /* `length` bytes. In place: send == receive. */
    WEFT_COLL_EXSCAN = 14 /* The same. Rank 0's `receive` is left alone. */
} weft_operation;

#define WEFT_OFFER(operation) (UINT64_C(1) << (operation))

/* In the root's group of an intercommunicator, `root` is one of these [C-INTER]. */
#define WEFT_ROOT_HERE (-3)
#define WEFT_ROOT_ELSEWHERE (-2)

/* A part of a buffer, in bytes. If the buffer is NULL, `offset` is an address. */
typedef struct weft_extent {
    int64_t offset;
    uint64_t length;
} weft_extent;

#define WEFT_REDUCER_COMMUTATIVE 0x1U /* Without it, operands stay in rank order [C-ORDER]. */
#define WEFT_REDUCER_EXACT 0x2U       /* Grouping cannot change a bit of the result. */

/* All ranks get bitwise the same result, and so does a repeated run [C-BITWISE]. */
typedef struct weft_reducer weft_reducer;
struct weft_reducer {
    size_t size;
    size_t element; /* Bytes. Data may be cut only at multiples of it. */
    uint32_t flags;
    /* out = left (op) right, over `length` bytes. `out` may be either operand, or disjoint. */
    void (*apply)(const weft_reducer *reducer, const void *left, const void *right, void *out,
                  size_t length);
};

/* A communicator, as one plugin sees it. It and all that it points to last until `detach`. */
typedef struct weft_team {
    size_t size;
    int32_t rank;
    int32_t ranks;
    int32_t remote_ranks; /* Nonzero for an intercommunicator. */
    uint32_t host_count;
    const uint32_t *hosts;    /* For each local rank, its host, numbered by first appearance. */
    const weft_value *values; /* The plugin's parameters as the members agreed on them. */
    uint32_t crowded;         /* 1 on all ranks if some member's machine has more ranks than CPUs. */

    /* If 1, a reduction that is not exact is declined or groups its operands as this tree does,
     * whatever the root, placement or length: ranks 2i and 2i + 1 are combined, then neighbouring
     * pairs, and so on, an odd one out moving up as it is [C-REPRODUCIBLE]. A scan may use any
     * grouping that depends on the rank alone. */
    uint32_t reproducible;

    /* Since 1.1. If it is not 0, rank r is on host r / ranks_per_host. `hosts` is then NULL for a
     * plugin with WEFT_PLUGIN_RANKS_PER_HOST. */
    int32_t ranks_per_host;

    /* Since 1.1: 1 for the job's own communicator and its subteams. A program may make thousands of
     * others, and use each once. */
    uint32_t lasting;
} weft_team;

/* One collective call. From `start` until it is over, it and all that it points to stay in place. */
typedef struct weft_call {
    size_t size;
    weft_operation operation;
    int32_t root;
    const void *send;
    void *receive;
    uint64_t length;
    uint64_t receive_length; /* Equal to `length`, except on an intercommunicator. */
    const weft_extent *send_blocks;
    const weft_extent *receive_blocks;
    const weft_reducer *reducer;
    void *state; /* The plugin's own. */

    /* Since 1.1, from the host: a digest of the sizes that all ranks must agree on, or 0 if this rank
     * knows none. That of a nested call covers the calls round it. The host compares it on every
     * message. A plugin that moves data by other means compares it itself, and calls `disagree`. */
    uint64_t sizes;
} weft_call;

/* Counts unfinished work. A service adds 1 when it cannot finish at once, and the host takes 1 away
 * when it has. Until then the counter and the buffers stay in place, and the call is not over. */
typedef uint32_t weft_pending;

/* What the host offers a collective plugin. It lasts until `close`. The services report no errors: when
 * one fails, the host stops all of the call's work, and ends it with `abandon`. */
typedef struct weft_coll_host {
    size_t size;
    const weft_host *base;

    /* Messages private to this call. Those between two ranks match in the order started, and their
     * lengths must be equal at both ends. On an intercommunicator, `rank` is in the remote group. */
    void (*send)(weft_call *call, int32_t rank, const void *data, uint64_t length,
                 weft_pending *pending);
    void (*receive)(weft_call *call, int32_t rank, void *data, uint64_t length, weft_pending *pending);

    /* An intracommunicator of some local ranks of `team`, this one among them, made without
     * communication. Its members pass the same list and `label`; the label tells apart a module's
     * teams. It is never NULL, it lasts as long as `team`, and its `values` are NULL. */
    const weft_team *(*subteam)(const weft_team *team, const int32_t *ranks, int32_t count,
                                uint32_t label);

    /* Runs a collective inside `call`, on its own team or on a subteam. `nested` is copied, but not its
     * blocks. Calls on one team run one after another, and its members start them in the same order;
     * calls on different teams overlap. A plugin is never given an operation that it is already
     * serving further up the chain, so nesting a call's own operation hands it to the next offer. */
    void (*run)(weft_call *call, const weft_team *team, const weft_call *nested, weft_pending *pending);

    /* Maps `length` zeroed bytes, page-aligned and reserved, that all ranks of the call's team share.
     * All of them call this, and they are on one host. `*segment` becomes NULL on all ranks or on
     * none, and lasts until `detach` has returned. Since 1.1, the r-th of p equal parts lies near rank
     * r. */
    void (*share)(weft_call *call, size_t length, void **segment, weft_pending *pending);

    /* Ends the sleep, present or next, of a rank on this host. It costs a system call. */
    void (*wake)(const weft_team *team, int32_t rank);

    /* Since 1.1: `rank` has other `sizes` than the call, and neither is 0. The plugin answers
     * WEFT_BUSY, and the host fails the call on every rank that is still in it. */
    void (*disagree)(weft_call *call, int32_t rank, uint64_t sizes);
} weft_coll_host;

typedef struct weft_coll_ops {
    size_t size;

    /* Called before the process's first collective. */
    weft_result (*open)(const weft_coll_host *host, weft_coll **coll);
    void (*close)(weft_coll *coll);

    /* Called before a communicator's first collective. Without communicating, and alike on all
     * members [C-AGREE], either sets `offers` to a sum of WEFT_OFFER or declines with a reason. */
    weft_result (*attach)(weft_coll *coll, const weft_team *team, weft_module **module,
                          uint64_t *offers);

    /* No call is running here, though other ranks may still be in the last one. */
    void (*detach)(weft_module *module);

    /* Starts a call, and never waits [C-NONBLOCKING]. WEFT_OK: it is over. WEFT_BUSY: `progress` will
     * be called. WEFT_FAILED: as for `progress`. WEFT_DECLINED is allowed only on what all ranks share:
     * the team, root, operation, reducer and, outside the v forms, the length. */
    weft_result (*start)(weft_module *module, weft_call *call);

    /* Advances a call; the host spins on this. WEFT_OK: it is over. WEFT_BUSY: not yet. WEFT_ADVANCED:
     * not yet, but data moved outside the host's services. WEFT_FAILED, only with no work pending:
     * the plugin has freed the call, and the communicator's collectives fail from now on. */
    weft_result (*progress)(weft_module *module, weft_call *call);

    /* Frees a call that will not finish. The module gets no further call. */
    void (*abandon)(weft_module *module, weft_call *call);

    /* Optional, for a call that waits on shared memory. The host is about to sleep. WEFT_BUSY: there
     * is work now. WEFT_OK: the rank that brings work will `wake` this one [C-WAKE]. As for transports,
     * the first sleep after any activity is at most a millisecond, so the waker needs no fence. */
    weft_result (*arm)(weft_module *module, weft_call *call);

    weft_extension_function extension;
} weft_coll_ops;

#ifdef __cplusplus
}
#endif

#endif
