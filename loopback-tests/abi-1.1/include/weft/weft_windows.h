/* Part of weft.h. */
#ifndef WEFT_WEFT_H
#include "weft.h"
#elif !defined(WEFT_WEFT_WINDOWS_H)
#define WEFT_WEFT_WINDOWS_H

/* ---- Windows ----
 *
 * A window is memory that each member of an intracommunicator opens to the others. An access needs no
 * call by its target, if that has its progress thread. Ranks are the communicator's, and offsets count
 * bytes from the start of the target's memory. */

/* All members call these and weft_window_free, in order with the communicator's collectives. Sizes may
 * differ. The window takes the program's memory, or allocates some, which is faster within a host. */
weft_error weft_window_create(weft_comm *comm, void *base, uint64_t size, weft_window **window);
weft_error weft_window_allocate(weft_comm *comm, uint64_t size, unsigned flags, weft_window **window);

/* Every member can load and store the others' memory, or the call fails. */
#define WEFT_WINDOW_SHARED 0x1U
/* The same, and each member's memory begins where that of the rank before it ends. */
#define WEFT_WINDOW_CONTIGUOUS 0x3U
/* The only atomics will be on one aligned 64-bit integer: sum, compare-and-swap and fetch. Adapters can
 * then do them. It counts only if all members pass it. */
#define WEFT_WINDOW_COUNTERS 0x4U

/* A window without memory, until members attach some. Its offsets are the target's addresses. */
weft_error weft_window_create_dynamic(weft_comm *comm, weft_window **window);
weft_error weft_window_attach(weft_window *window, void *base, uint64_t size);
weft_error weft_window_detach(weft_window *window, const void *base);

/* Completes every member's accesses. The handle is gone even after an error. */
weft_error weft_window_free(weft_window *window);

/* Names a window in errors and reports. */
weft_error weft_window_set_name(weft_window *window, const char *name);

/* A member's memory. The base is NULL unless this process can load and store it. Pure. */
void *weft_window_base(const weft_window *window, int rank);
uint64_t weft_window_size(const weft_window *window, int rank);

/* These start an access. Its buffers are Weft's until a flush of either kind. Atomics on one element
 * are atomic with each other, and those of one origin happen in order. Puts and gets have no order.
 *
 * An access outside the target's memory touches nothing, and gives WEFT_ERR_RANGE. On a dynamic window
 * that may come only from the next flush. */
weft_error weft_put(weft_window *window, int rank, uint64_t offset, const void *data, uint64_t size);
weft_error weft_get(weft_window *window, int rank, uint64_t offset, void *result, uint64_t size);

/* Applies a built-in operation to `count` elements. `result`, if not NULL, gets their old values. */
weft_error weft_accumulate(weft_window *window, int rank, uint64_t offset, const void *data,
                           void *result, uint64_t count, const weft_op *op);

/* Stores the `size` bytes of `data` if it finds those of `compare`. `size` is 1, 2, 4, 8 or 16. */
weft_error weft_compare_swap(weft_window *window, int rank, uint64_t offset, const void *data,
                             const void *compare, void *result, size_t size);

typedef enum weft_action {
    WEFT_PUT = 0,
    WEFT_GET = 1,
    /* Atomics */
    WEFT_ACCUMULATE = 2,
    WEFT_REPLACE = 3,
    WEFT_FETCH = 4,
    WEFT_COMPARE_SWAP = 5
} weft_action;

/* An access in general. Whatever its action does not use is ignored. */
typedef struct weft_access {
    weft_action action;
    const weft_block *blocks; /* The target's bytes, in the order of the data. The array is copied. */
    size_t block_count;
    const void *data;
    void *result; /* Optional for WEFT_ACCUMULATE and WEFT_REPLACE. */
    const void *compare;
    const weft_op *op;
    size_t element; /* Of the other atomics: a power of two up to 32. Blocks hold whole elements. */

    /* If not NULL, `data` and `result` are its contexts. The progress thread may run it, and an
     * atomic's pieces are whole elements. */
    const weft_packer *packer;
} weft_access;

/* If `request` is not NULL, it gets one that completes when the access's buffers are free. */
weft_error weft_window_access(weft_window *window, int rank, const weft_access *access,
                              weft_request **request);

#define WEFT_ALL_RANKS (-1)

/* Waits until the accesses that this process has started on a target are over: at both ends, or here.
 * It returns the first error among them. It also orders this process's own loads and stores. */
weft_error weft_flush(weft_window *window, int rank);
weft_error weft_flush_local(weft_window *window, int rank);

typedef enum weft_lock_mode { WEFT_LOCK_SHARED = 0, WEFT_LOCK_EXCLUSIVE = 1 } weft_lock_mode;

/* Each member's memory has a lock, which accesses do not need. It goes to those who ask in turn. But a
 * process that holds a higher rank's shared lock waits at most 0.2 s behind others who wait, since two
 * such could otherwise deadlock. Unlocking also flushes. */
weft_error weft_window_lock(weft_window *window, int rank, weft_lock_mode mode);
weft_error weft_window_unlock(weft_window *window, int rank);

#endif
