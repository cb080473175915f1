/* Weft: messages and collectives between the processes of a parallel job.
 *
 * Sizes are in bytes. A function that can fail returns a weft_error, and weft_error_message() then
 * names the cause. Callbacks run inside Weft, and may call only functions marked "pure". */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#endif

typedef struct weft_comm weft_comm;
typedef struct weft_request weft_request;
typedef struct weft_message weft_message;
typedef struct weft_op weft_op;
typedef struct weft_window weft_window;

/* ---- Errors ---- */

typedef enum weft_error {
    WEFT_SUCCESS = 0,
    WEFT_ERR_ARGUMENT = 1,
    WEFT_ERR_STATE = 2,       /* Before weft_init, after weft_finalize, or weft_init twice. */
    WEFT_ERR_SETTING = 3,     /* A WEFT_* variable or a plugin that was asked for is wrong. */
    WEFT_ERR_LAUNCHER = 4,    /* The modex failed, or there is none for this launch. */
    WEFT_ERR_UNREACHABLE = 5, /* No transport connects to a peer. */
    WEFT_ERR_PEER = 6,        /* A peer died or has finalized. */
    WEFT_ERR_TRUNCATED = 7,   /* The buffer holds the start of a longer message. */
    WEFT_ERR_MISMATCH = 8,    /* Ranks disagree about a collective. */
    WEFT_ERR_UNSUPPORTED = 9, /* No plugin offers it. */
    WEFT_ERR_RESOURCE = 10,   /* Out of memory, file descriptors or the like. */
    WEFT_ERR_SPAWN = 11,
    WEFT_ERR_PORT = 12,
    WEFT_ERR_RANGE = 13,  /* An access lies outside a window's memory. */
    WEFT_ERR_REVOKED = 14 /* A member has revoked the communicator. */
} weft_error;

/* The cause of this thread's latest error, valid until its next one. Pure. */
const char *weft_error_message(void);

/* ---- The job ---- */

typedef enum weft_threads {
    WEFT_THREADS_SERIALIZED = 0, /* One thread at a time calls Weft. */
    WEFT_THREADS_MULTIPLE = 1    /* Any threads at once. Each call then takes a lock. */
} weft_threads;

/* Joins the job, once in a process's life. It returns when every rank has called it. */
weft_error weft_init(weft_threads threads);

/* Delivers all that was sent, waits for the job's other ranks, and frees every handle. */
weft_error weft_finalize(void);

/* Prints `message`, if not NULL, and ends the whole job with `status`. Any thread or callback may call
 * it at any time. */
#if defined(__GNUC__)
__attribute__((noreturn))
#endif
void weft_abort(int status, const char *message);

const char *weft_version(void); /* Pure. */
int weft_program_index(void);   /* Which program of `weftrun a : b` this is, from 0. Pure. */
int weft_universe_size(void);   /* The launcher's slots, or 0 if unknown. Pure. */

/* ---- Communicators ---- */

#define WEFT_NO_COLOR (-1)

/* A process, among all jobs. */
typedef struct weft_process {
    uint64_t job;
    uint64_t rank;
} weft_process;

/* Pure. They are NULL outside weft_init and weft_finalize. */
weft_comm *weft_world(void);
weft_comm *weft_self(void);

/* Pure. On an intercommunicator, rank and size are those of the local group. */
int weft_comm_rank(const weft_comm *comm);
int weft_comm_size(const weft_comm *comm);
int weft_comm_remote_size(const weft_comm *comm); /* 0 for an intracommunicator. */

/* Who has a rank, in the local or the remote group. Pure. */
weft_process weft_comm_process(const weft_comm *comm, int rank);
weft_process weft_comm_remote_process(const weft_comm *comm, int rank);

/* Equal for processes that can share memory. Pure. */
uint64_t weft_host_id(void);

/* Names a communicator in errors and reports. */
weft_error weft_comm_set_name(weft_comm *comm, const char *name);

/* All members call these, in the same order. Dup does not communicate. Split orders ranks by `key`,
 * then by old rank. It gives NULL for WEFT_NO_COLOR, and on an intercommunicator for a color that the
 * remote group lacks. */
weft_error weft_comm_dup(weft_comm *comm, weft_comm **copy);
weft_error weft_comm_split(weft_comm *comm, int color, int key, weft_comm **part);

/* Splits the ranks of each host, of an intracommunicator, apart from the others. */
weft_error weft_comm_split_by_host(weft_comm *comm, int color, int key, weft_comm **part);

/* An intracommunicator of the listed local ranks, in that order. Only they call it, with the same list
 * and tag, and it does not communicate. Threads that use one list at once pass different tags. */
weft_error weft_comm_from_ranks(weft_comm *comm, const int *ranks, int count, int tag,
                                weft_comm **part);

/* The same, but it waits for them all, and keeps nothing for each list and tag. */
weft_error weft_comm_create_group(weft_comm *comm, const int *ranks, int count, int tag,
                                  weft_comm **part);

/* A duplicate that `key` names, and not the order of calls. So each member makes it only if and when it
 * needs it, and holds at most one for each key. It does not communicate. */
weft_error weft_comm_dup_by_key(weft_comm *comm, uint64_t key, weft_comm **copy);

/* Operations that are under way still finish. */
weft_error weft_comm_free(weft_comm *comm);

/* ---- Messages ----
 *
 * Two messages from one sender that match the same receive arrive in the order sent. Tags run from 0
 * to INT_MAX. On an intercommunicator, ranks are those of the remote group. A `status` may be NULL. */

#define WEFT_ANY_SOURCE (-1)
#define WEFT_ANY_TAG (-1)

typedef struct weft_status {
    int source;
    int tag;
    weft_error error;
    int cancelled;
    uint64_t size; /* Bytes received, or those of the whole message after a probe. */
} weft_status;

/* Send returns when `data` may be reused; ssend, when a receive has also matched the message. */
weft_error weft_send(weft_comm *comm, int rank, int tag, const void *data, uint64_t size);
weft_error weft_ssend(weft_comm *comm, int rank, int tag, const void *data, uint64_t size);
weft_error weft_recv(weft_comm *comm, int rank, int tag, void *data, uint64_t capacity,
                     weft_status *status);

/* The buffer is Weft's until the request is complete. */
weft_error weft_isend(weft_comm *comm, int rank, int tag, const void *data, uint64_t size,
                      weft_request **request);
weft_error weft_issend(weft_comm *comm, int rank, int tag, const void *data, uint64_t size,
                       weft_request **request);
weft_error weft_irecv(weft_comm *comm, int rank, int tag, void *data, uint64_t capacity,
                      weft_request **request);

/* Data that is not contiguous travels in pieces through callbacks, which copy `size` bytes at `offset`
 * of its packed form. Pieces come in order, cut anywhere, though one may be packed more than once.
 * The table and `context` last until the request is complete. */
typedef struct weft_packer {
    void (*pack)(void *context, uint64_t offset, void *piece, size_t size);
    void (*unpack)(void *context, uint64_t offset, const void *piece, size_t size);
} weft_packer;

/* Lets the progress thread run this table's callbacks, until weft_finalize. Otherwise they wait for the
 * program's next wait or test. */
weft_error weft_packer_set_background(const weft_packer *packer);

weft_error weft_isend_packed(weft_comm *comm, int rank, int tag, const weft_packer *packer,
                             void *context, uint64_t size, weft_request **request);
weft_error weft_issend_packed(weft_comm *comm, int rank, int tag, const weft_packer *packer,
                              void *context, uint64_t size, weft_request **request);
weft_error weft_irecv_packed(weft_comm *comm, int rank, int tag, const weft_packer *packer,
                             void *context, uint64_t capacity, weft_request **request);

/* Describes the message that a receive would match. With `found` NULL it waits for one. With `message`
 * not NULL it also takes the message, which only weft_imrecv or weft_imrecv_packed can then receive. */
weft_error weft_probe(weft_comm *comm, int rank, int tag, int *found, weft_message **message,
                      weft_status *status);
weft_error weft_imrecv(weft_message *message, void *data, uint64_t capacity, weft_request **request);
weft_error weft_imrecv_packed(weft_message *message, const weft_packer *packer, void *context,
                              uint64_t capacity, weft_request **request);

/* ---- Requests ----
 *
 * A wait or test that finds a request complete frees it, sets the handle to NULL, and returns its
 * error. NULL handles are skipped. Tests make progress and never block.
 *
 * A wait for a message of a peer that has finalized fails. A test does not, since the request can
 * still be cancelled. */

weft_error weft_wait(weft_request **request, weft_status *status);
weft_error weft_test(weft_request **request, int *done, weft_status *status);

/* `index` is -1 if no request completed. When all handles are NULL, that is at once, with `done` 1. */
weft_error weft_wait_any(int count, weft_request **requests, int *index, weft_status *status);
weft_error weft_test_any(int count, weft_request **requests, int *done, int *index,
                         weft_status *status);

/* These free all the requests or none, and return the first error among them. */
weft_error weft_wait_all(int count, weft_request **requests, weft_status *statuses);
weft_error weft_test_all(int count, weft_request **requests, int *done, weft_status *statuses);

/* As weft_test, but it leaves the request alone and makes no progress. */
weft_error weft_peek(const weft_request *request, int *done, weft_status *status);

/* Moves messages along once, without blocking. */
weft_error weft_progress(void);

/* Withdraws a receive that has not matched, or a send that has neither matched nor been buffered. The
 * request still has to complete; its status says whether it was cancelled. */
weft_error weft_cancel(weft_request *request);

/* Gives up the handle. The operation still runs to its end. */
weft_error weft_request_free(weft_request *request);

/* Calls `callback` when the request completes, or now if it has. A request has one callback. In it,
 * weft_error_message() names the cause of the status's error. */
weft_error weft_request_on_complete(weft_request *request,
                                    void (*callback)(void *context, const weft_status *status),
                                    void *context);

/* Replaces requests by one that completes after all of them, with the first error among them. */
weft_error weft_request_join(int count, weft_request **requests, weft_request **joined);

/* A request that the program itself completes, perhaps from another thread. */
weft_error weft_request_create(weft_request **request);
weft_error weft_request_complete(weft_request *request);

/* Runs `function`, which may block but not call Weft, on a thread of Weft's. Such functions run one
 * after another. The request completes when it has returned. */
weft_error weft_request_offload(void (*function)(void *context), void *context, weft_request **request);

/* One step of a chain. It gets the status of the request that has just completed, and may change it.
 * It returns the next request, or NULL to complete the chain with `*status`. Unlike other callbacks, it
 * may call any function that does not wait. */
typedef weft_request *(*weft_step)(void *context, weft_status *status);

/* The step is not the program's, and may run on the progress thread. It must then touch only data that
 * the program leaves alone until the chain is complete. */
#define WEFT_BACKGROUND 0x1U

/* A request of several steps, which goes on in whichever call makes progress. It takes over `first`,
 * which may be NULL, and each request that `step` returns. Cancelling it cancels the present one. */
weft_error weft_request_chain(weft_request *first, weft_step step, void *context, unsigned flags,
                              weft_request **chain);

/* ---- Reductions ---- */

typedef enum weft_type {
    WEFT_INT8 = 0,
    WEFT_INT16 = 1,
    WEFT_INT32 = 2,
    WEFT_INT64 = 3,
    WEFT_UINT8 = 4,
    WEFT_UINT16 = 5,
    WEFT_UINT32 = 6,
    WEFT_UINT64 = 7,
    WEFT_FLOAT = 8,
    WEFT_DOUBLE = 9,
    WEFT_LONG_DOUBLE = 10,
    WEFT_COMPLEX_FLOAT = 11,
    WEFT_COMPLEX_DOUBLE = 12,
    WEFT_COMPLEX_LONG_DOUBLE = 13,
    /* For WEFT_MINLOC and WEFT_MAXLOC: a C struct of a value and an index, padding included. */
    WEFT_INT16_INT32 = 14,
    WEFT_INT32_INT32 = 15,
    WEFT_INT64_INT32 = 16,
    WEFT_FLOAT_INT32 = 17,
    WEFT_DOUBLE_INT32 = 18,
    WEFT_LONG_DOUBLE_INT32 = 19,
    WEFT_FLOAT_FLOAT = 20,
    WEFT_DOUBLE_DOUBLE = 21,
    /* Fortran's further kinds. The floats are IEEE's binary16 and binary128. */
    WEFT_INT128 = 22,
    WEFT_FLOAT16 = 23,
    WEFT_FLOAT128 = 24,
    WEFT_COMPLEX_FLOAT16 = 25,
    WEFT_COMPLEX_FLOAT128 = 26
} weft_type;

typedef enum weft_operator {
    WEFT_SUM = 0,
    WEFT_PROD = 1,
    WEFT_MIN = 2,
    WEFT_MAX = 3,
    WEFT_LAND = 4,
    WEFT_LOR = 5,
    WEFT_LXOR = 6,
    WEFT_BAND = 7,
    WEFT_BOR = 8,
    WEFT_BXOR = 9,
    WEFT_MINLOC = 10,
    WEFT_MAXLOC = 11
} weft_operator;

/* NULL if the operator is not defined for the type. Pure. */
const weft_op *weft_op_builtin(weft_operator op, weft_type type);

/* inout[i] = in[i] (op) inout[i], for `count` elements. `in` comes from lower ranks. */
typedef void (*weft_op_function)(void *context, const void *in, void *inout, uint64_t count);

/* An associative operation on elements of `element_size` bytes. Free it only when no collective uses
 * it any more. Both are pure. */
weft_error weft_op_create(weft_op_function function, void *context, size_t element_size,
                          int commutative, weft_op **op);
void weft_op_free(weft_op *op);

/* Lets the progress thread run the operation, as it does the built-in ones. Pure. */
void weft_op_set_background(weft_op *op);

/* inout[i] = in[i] (op) inout[i], in this process. Pure. */
weft_error weft_reduce_local(const void *in, void *inout, uint64_t count, const weft_op *op);

/* ---- Collectives ----
 *
 * All members start a communicator's collectives in the same order. With `request` NULL a call blocks;
 * otherwise its buffers are Weft's until the request is complete. Arrays of blocks and counts are
 * copied. Arguments that matter only at the root are ignored elsewhere. A collective that fails once
 * it has begun fails the communicator's later ones, on all members.
 *
 * On an intercommunicator each group gets the other's data. The root passes WEFT_ROOT_HERE, the rest of
 * its group WEFT_ROOT_ELSEWHERE, and the other group the root's rank. There is no scan, and no
 * WEFT_IN_PLACE. */

#define WEFT_ROOT_HERE (-3)
#define WEFT_ROOT_ELSEWHERE (-2)

/* As `send`: this rank's data is where its result goes. In a scatter, as the root's `receive`. */
#define WEFT_IN_PLACE ((void *)1)

/* One rank's part of a buffer, in bytes. If the buffer is NULL, `offset` is an address. Blocks serve
 * for MPI's v and w forms alike. */
typedef struct weft_block {
    int64_t offset;
    uint64_t size;
} weft_block;

weft_error weft_barrier(weft_comm *comm, weft_request **request);
weft_error weft_bcast(weft_comm *comm, void *data, uint64_t size, int root, weft_request **request);

/* `size` is that of one rank's part. */
weft_error weft_gather(weft_comm *comm, const void *send, void *receive, uint64_t size, int root,
                       weft_request **request);
weft_error weft_scatter(weft_comm *comm, const void *send, void *receive, uint64_t size, int root,
                        weft_request **request);

/* The sizes are those of one rank's part. They differ only on an intercommunicator. In place,
 * `send_size` is ignored, here and below. */
weft_error weft_allgather(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                          uint64_t receive_size, weft_request **request);
weft_error weft_alltoall(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                         uint64_t receive_size, weft_request **request);

weft_error weft_gatherv(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                        const weft_block *blocks, int root, weft_request **request);
weft_error weft_scatterv(weft_comm *comm, const void *send, const weft_block *blocks, void *receive,
                         uint64_t receive_size, int root, weft_request **request);
weft_error weft_allgatherv(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                           const weft_block *blocks, weft_request **request);
weft_error weft_alltoallv(weft_comm *comm, const void *send, const weft_block *send_blocks,
                          void *receive, const weft_block *receive_blocks, weft_request **request);

/* Counts are in elements of `op`. */
weft_error weft_reduce(weft_comm *comm, const void *send, void *receive, uint64_t count,
                       const weft_op *op, int root, weft_request **request);
weft_error weft_allreduce(weft_comm *comm, const void *send, void *receive, uint64_t count,
                          const weft_op *op, weft_request **request);
weft_error weft_reduce_scatter(weft_comm *comm, const void *send, void *receive, const uint64_t *counts,
                               const weft_op *op, weft_request **request);
weft_error weft_scan(weft_comm *comm, const void *send, void *receive, uint64_t count,
                     const weft_op *op, weft_request **request);
weft_error weft_exscan(weft_comm *comm, const void *send, void *receive, uint64_t count,
                       const weft_op *op, weft_request **request);

#include "weft_windows.h"

/* ---- Other jobs ----
 *
 * All members of `comm` call these. Arguments other than the communicator and the root or leader are
 * read only there, and its error is returned to all. */

#define WEFT_MAX_PORT_NAME 256 /* With the closing zero. */

typedef struct weft_program {
    const char *const *argv; /* The program and its arguments, ended by NULL. */
    int ranks;
    const char *hosts;     /* Names with commas between, a hostfile's absolute path, or NULL for any. */
    const char *directory; /* Or NULL for the root's. */
} weft_program;

/* Starts one new job, whose ranks run `programs` in order. */
weft_error weft_spawn(weft_comm *comm, int root, const weft_program *programs, int count,
                      weft_comm **children);

/* In a spawned job, the intercommunicator to its parents until that is freed; else NULL. Pure. */
weft_comm *weft_parent(void);

/* Whoever has a port's name can connect, so pass it on as a secret. Closing the port revokes it. One
 * process calls these two. */
weft_error weft_port_open(char name[WEFT_MAX_PORT_NAME]);
weft_error weft_port_close(const char *name);

weft_error weft_comm_accept(weft_comm *comm, int root, const char *port, weft_comm **inter);
weft_error weft_comm_connect(weft_comm *comm, int root, const char *port, weft_comm **inter);

/* Joins two disjoint groups, whose leaders reach each other on `bridge`. */
weft_error weft_intercomm_create(weft_comm *comm, int leader, weft_comm *bridge, int remote_leader,
                                 int tag, weft_comm **inter);

/* Both groups call it. A group that passes `high` 0 comes before one that does not. */
weft_error weft_intercomm_merge(weft_comm *inter, int high, weft_comm **merged);

/* Waits for all members and their operations, and frees `comm`. Members of different jobs close their
 * connections, except one that still meets another job's member in some other communicator. */
weft_error weft_comm_disconnect(weft_comm *comm);

/* ---- Recovery ----
 *
 * A member's death breaks a communicator: its collectives and wildcard receives fail with
 * WEFT_ERR_PEER, and so do messages to and from the dead. These calls work on all the same. */

/* Fails the communicator's messages that have not matched, and its collectives, now and later and on
 * every member, with WEFT_ERR_REVOKED. So do its duplicates by key. Any one member may call it. */
weft_error weft_comm_revoke(weft_comm *comm);
weft_error weft_comm_is_revoked(weft_comm *comm, int *revoked);

/* The members of either group that are known here to have failed, in the order of the news. `count`
 * gets their number, and `failed` the first `capacity` of them. */
weft_error weft_comm_failed(weft_comm *comm, weft_process *failed, int capacity, int *count);

/* Acknowledges the first `count` of those, or all if there are fewer. Once all are acknowledged,
 * wildcard receives work again. `acknowledged`, unless it is NULL, gets the number so far. */
weft_error weft_comm_acknowledge(weft_comm *comm, int count, int *acknowledged);

/* All members that live call these two, in the same order, and get the same outcome whoever dies
 * meanwhile. They block if `request` is NULL. */

/* Replaces `flags` by the AND of the members', or on an intercommunicator of the remote group's. It
 * also gives WEFT_ERR_PEER if a member has failed that not all had acknowledged. */
weft_error weft_comm_agree(weft_comm *comm, uint32_t *flags, weft_request **request);

/* A communicator without the members that any knew to have failed. The rest keep their order. */
weft_error weft_comm_shrink(weft_comm *comm, weft_comm **survivors, weft_request **request);

/* ---- Memory ---- */

/* Memory that RDMA devices keep registered from its first transfer until it is freed. Peers in the job
 * can reach all of it. */
weft_error weft_alloc(uint64_t size, void **memory);
weft_error weft_free(void *memory);

/* The same for the program's own memory, which it must deregister before it unmaps it. */
weft_error weft_register(void *memory, uint64_t size);
weft_error weft_deregister(void *memory);

/* ---- Counters ---- */

typedef struct weft_traffic {
    const char *transport; /* The plugin that carries messages to the peer; NULL until connected. */
    uint64_t messages;     /* Sent to it so far, on any communicator, collectives included. */
    uint64_t bytes;
} weft_traffic;

weft_error weft_traffic_to(weft_comm *comm, int rank, weft_traffic *traffic);

typedef enum weft_counter {
    /* Since weft_init */
    WEFT_MESSAGES_SENT = 0,
    WEFT_BYTES_SENT = 1,
    WEFT_PROGRESS_TURNS = 2,
    /* At present */
    WEFT_LINKS = 3,
    WEFT_POSTED_RECEIVES = 4,
    WEFT_UNEXPECTED_MESSAGES = 5
} weft_counter;

/* For the whole process. Outside the job, it is 0. */
weft_error weft_counter_read(weft_counter counter, uint64_t *value);

/* Whether WEFT_PROFILE is on. Pure. A library above Weft may then time its own functions, and add their
 * sums before weft_finalize. */
int weft_is_profiling(void);
weft_error weft_profile_add(const char *function, uint64_t calls, uint64_t bytes, double seconds);

/* ---- Settings ----
 *
 * These work at any time. The list is made by the first call, and has the core's settings and those of
 * each usable plugin, without secrets. */

typedef struct weft_setting {
    const char *name; /* Such as "WEFT_SPIN_MICROSECONDS". */
    const char *help;
    const char *text; /* The value, until it is next set. */
    int64_t number;
    int is_number; /* An integer, a size or a boolean, so that `number` says all. */
} weft_setting;

weft_error weft_setting_count(int *count);
weft_error weft_setting_get(int index, weft_setting *setting);

/* Overrides the environment. After weft_init it fails with WEFT_ERR_STATE. */
weft_error weft_setting_set(int index, const char *text);

#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
