/* The extension "rma/1" of a transport: a device's own writes, reads and atomics on a peer's memory.
 *
 * It makes windows faster. Without it, or where it declines, the host carries them over `send`. A
 * plugin that offers it also has `register_memory` [R-INFO]. Everything in transport.h holds here too:
 * no function waits for another process, and `done` is an upcall like the others. From any upcall the
 * host may also call `grant`, `withdraw` and `start` [R-UPCALL]. */
#ifndef WEFT_PLUGIN_EXT_RMA_H
#define WEFT_PLUGIN_EXT_RMA_H

#include <weft/plugin/transport.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_RMA_EXTENSION "rma/1"

/* The atomics work on one uint64_t, at an address in the target that is a multiple of 8. They put its
 * old value in `buffer`, which may have any alignment. */
typedef enum weft_rma_kind {
    WEFT_RMA_WRITE = 0,       /* Copies `buffer` to the target [R-DATA]. */
    WEFT_RMA_READ = 1,        /* Copies the target to `buffer` [R-DATA]. */
    WEFT_RMA_FETCH_ADD = 2,   /* Adds `operand`, modulo 2^64 [R-ATOMIC]. */
    WEFT_RMA_COMPARE_SWAP = 3 /* Stores `operand` if it finds `compare` [R-ATOMIC]. */
} weft_rma_kind;

/* The device has both atomics. All that reach one location through one device of the target are
 * atomic with each other, whatever their kinds and origins [R-ATOMIC]. They need not be atomic with a
 * processor's or another device's, so the target makes its own through the device too. */
#define WEFT_RMA_ATOMICS 0x1U

/* Operations are done while the target makes no call [R-PASSIVE]. Without this, they may wait for its
 * `progress`, which need not count them as something that happened; they do end its sleep [R-WAKE]. */
#define WEFT_RMA_PASSIVE 0x2U

/* What `query` says of a device. The host zeroes it and sets `size`: write nothing past that. */
typedef struct weft_rma_info {
    size_t size;
    uint32_t flags;
    size_t max_copied; /* The most that an operation takes without a region; at least 8 [R-INFO]. */
    size_t max_length; /* The most that it takes with one; at least max_copied [R-INFO]. */
} weft_rma_info;

typedef struct weft_rma_operation {
    size_t size;
    weft_rma_kind kind;
    const weft_key *key; /* From `grant` at the link's other end. Valid only during `start`. */
    uint64_t offset;     /* From the start of what was granted. */
    uint64_t length;     /* At least 1, and 8 for an atomic. */

    /* Here, and valid until `done`. But a write without a region is copied before `start` returns
     * [R-DATA]. */
    void *buffer;

    /* The region that holds `buffer`, from `register_memory` or `grant`, or NULL if the device is to
     * copy. A read's has WEFT_ACCESS_LOCAL_WRITE. An atomic has none. */
    weft_region *region;

    uint64_t operand;
    uint64_t compare;

    /* Called exactly once, before the link's `ended` [R-ONCE]. WEFT_OK: the operation is over at both
     * ends, so whoever hears of that, by any route, finds the target's memory changed [R-VISIBLE].
     * WEFT_FAILED: the link is about to end, as it does if the target has died. */
    void (*done)(void *context, weft_result result);
    void *context;
} weft_rma_operation;

typedef struct weft_rma_ops {
    size_t size;

    /* Called once for a device. The functions below are called on it only after WEFT_OK. */
    weft_result (*query)(weft_device *device, weft_rma_info *info);

    /* Lets whoever has `key` write and read `length` bytes at `base`, and use atomics there. Both may
     * have any alignment, and grants may overlap [R-GRANTS]. `length` is never 0. The key serves on
     * every link of the device, also those made later; the host passes it to peers. After anything but
     * WEFT_OK the host falls back on `send`. */
    weft_result (*grant)(weft_device *device, void *base, size_t length, weft_region **region,
                         weft_key *key);

    /* Ends a grant at once, with no cache behind it: an operation that starts later with its key
     * touches nothing, and fails [R-WITHDRAW]. The host withdraws all before `close`. */
    void (*withdraw)(weft_device *device, weft_region *region);

    /* Starts an operation, unordered with all others and with `send`.
     *   WEFT_OK      `done` follows. It may take calls of `progress` here even to leave; `arm` covers
     *                it [R-WAKE]. Until then it is a transfer under way, for `disconnect`.
     *   WEFT_BUSY    Not connected yet, or no room. Nothing changed, and room comes when both ends
     *                make progress, even if both flood [R-BUSY].
     *   WEFT_FAILED  The link is broken. `ended` follows, or has come.
     * One that does not lie wholly inside the grant touches nothing, and fails. So does a write
     * with the key of memory that is only registered, without WEFT_ACCESS_REMOTE_WRITE [R-BOUNDS]. To
     * fail is to answer WEFT_FAILED, here or in `done`.
     *
     * For an atomic, `link` may be NULL: the key is then one of this device's own [R-ATOMIC]. */
    weft_result (*start)(weft_device *device, weft_link *link, const weft_rma_operation *operation);
} weft_rma_ops;

#ifdef __cplusplus
}
#endif

#endif
