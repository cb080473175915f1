/* Faults of rma/1. They keep their state for one device. */
#include <string.h>
#include <sys/eventfd.h>
#include <weft/plugin/ext/rma.h>

#include "variant.h"

static weft_transport_ops transport;
static weft_rma_ops real_rma;

static bool had_no_room;
static char *granted; /* The latest grant's memory. */

/* An operation that the variant finishes by itself, in the next `progress`. */
static weft_rma_operation pending;

static void ignore(void *context, weft_result result) {
    (void)context;
    (void)result;
}

static void (*host_done)(void *context, weft_result result);

static void only_on_success(void *context, weft_result result) {
    if (result == WEFT_OK) { host_done(context, result); }
}

static void twice(void *context, weft_result result) {
    host_done(context, result);
    host_done(context, result);
}

static weft_result vary_query(weft_device *device, weft_rma_info *info) {
    const weft_result result = real_rma.query(device, info);
    if (is("copies-too-little")) { info->max_copied = 4; }
    if (is("claims-to-be-passive")) { info->flags |= WEFT_RMA_PASSIVE; }
    return result;
}

static weft_result vary_grant(weft_device *device, void *base, size_t length, weft_region **region,
                              weft_key *key) {
    granted = base;
    if (is("grants-a-word-more")) { length += sizeof(uint64_t); }
    if (is("grants-from-an-even-address")) { base = granted - (uintptr_t)base % 2; }
    return real_rma.grant(device, base, length, region, key);
}

static void vary_withdraw(weft_device *device, weft_region *region) {
    if (!is("caches-grants")) { real_rma.withdraw(device, region); }
}

static weft_result vary_operation(weft_device *device, weft_link *link,
                                  const weft_rma_operation *given) {
    weft_rma_operation operation = *given;
    host_done = given->done;
    if (is("never-finds-room") && had_no_room) { return WEFT_BUSY; }
    if (is("reads-one-byte-less") && given->kind == WEFT_RMA_READ && given->length == 4097) {
        --operation.length;
    }
    if (is("adds-32-bits") && given->kind == WEFT_RMA_FETCH_ADD) { operation.operand &= UINT32_MAX; }
    if (is("forgets-what-failed")) { operation.done = only_on_success; }
    if (is("is-done-twice")) { operation.done = twice; }
    if (is("is-done-when-sent") || is("is-done-inside-start")) { operation.done = ignore; }
    if (is("adds-with-the-processor") && link == NULL && given->kind == WEFT_RMA_FETCH_ADD) {
        memcpy(given->buffer, granted + given->offset, sizeof(uint64_t));
        pending = *given;
        return WEFT_OK;
    }

    const weft_result result = real_rma.start(device, link, &operation);
    had_no_room = result == WEFT_BUSY;
    if (result == WEFT_OK && is("is-done-when-sent")) { pending = *given; }
    if (result == WEFT_OK && is("is-done-inside-start")) { given->done(given->context, WEFT_OK); }
    return result;
}

static int finishing_progress(weft_device *device, uint32_t flags) {
    const int active = transport.progress(device, flags);
    const weft_rma_operation operation = pending;
    if (operation.done == NULL) { return active; }
    pending.done = NULL;
    if (operation.kind == WEFT_RMA_FETCH_ADD) {
        uint64_t word = 0;
        memcpy(&word, operation.buffer, sizeof word);
        word += operation.operand;
        memcpy(granted + operation.offset, &word, sizeof word);
    }
    operation.done(operation.context, WEFT_OK);
    return 1;
}

static weft_result register_for_writing(weft_device *device, const weft_memory *memory,
                                        weft_region **region, weft_key *key) {
    return real_rma.grant(device, memory->base, memory->length, region, key);
}

static weft_result open_with_dead_descriptor(const weft_transport_host *host, uint32_t index,
                                             weft_device **device, weft_device_info *info) {
    const weft_result result = transport.open(host, index, device, info);
    info->fd = eventfd(0, EFD_CLOEXEC);
    return result;
}

static weft_result arm_nothing(weft_device *device) {
    (void)device;
    return WEFT_OK;
}

static const void *vary_extension(const char *name) {
    static const weft_rma_ops ops = {sizeof ops, vary_query, vary_grant, vary_withdraw, vary_operation};
    return strcmp(name, WEFT_RMA_EXTENSION) == 0 ? &ops : NULL;
}

void vary_rma(weft_transport_ops *ops) {
    const weft_rma_ops *table = WEFT_HAS(weft_transport_ops, ops, extension) && ops->extension != NULL
                                    ? ops->extension(WEFT_RMA_EXTENSION)
                                    : NULL;
    if (table == NULL) { return; }
    transport = *ops;
    real_rma = *table;
    ops->extension = vary_extension;
    ops->progress = finishing_progress;
    if (is("opens-registered-memory")) { ops->register_memory = register_for_writing; }
    if (is("sleeps-through-operations")) {
        ops->open = open_with_dead_descriptor;
        ops->arm = arm_nothing;
    }
}
