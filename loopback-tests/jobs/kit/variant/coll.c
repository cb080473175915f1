/* Faults of a collective plugin. They keep their state for one call at a time. */
#include <stdlib.h>
#include <unistd.h>

#include "variant.h"

static weft_coll_ops real_coll;
static const weft_reducer *given_reducer;
static weft_reducer swapping_reducer;

typedef struct varied_module {
    weft_module *real;
    const weft_team *team;
    int own_reductions;
} varied_module;

static void no_wake(const weft_team *team, int32_t rank) {
    (void)team;
    (void)rank;
}

static void apply_swapped(const weft_reducer *self, const void *first, const void *second, void *out,
                          size_t length) {
    (void)self;
    given_reducer->apply(given_reducer, second, first, out, length);
}

static bool interleaved(const weft_team *team) {
    for (int32_t rank = 1; rank < team->ranks; ++rank) {
        if (team->hosts[rank] < team->hosts[rank - 1]) { return true; }
    }
    return false;
}

/* Spoils the result of a call that is over. */
static weft_result conclude(const varied_module *varied, weft_call *call, weft_result result) {
    const weft_team *team = varied->team;
    if (result != WEFT_OK || call->length == 0) { return result; }
    unsigned char *bytes = call->receive;
    if (call->operation == WEFT_COLL_REDUCE_SCATTER && is("counts-on-its-own-reduce") &&
        varied->own_reductions == 0 && call->send_blocks[team->rank].length > 0) {
        bytes[0] ^= 1;
    }
    if (call->operation != WEFT_COLL_ALLREDUCE) { return result; }
    if (is("writes-past-the-result")) { bytes[call->length] ^= 1; }
    if ((is("is-wrong-for-seven") && team->ranks == 7) ||
        (is("is-wrong-in-place") && call->send == call->receive) ||
        (is("assumes-blocked-hosts") && interleaved(team)) ||
        (is("assumes-equal-groups") && team->remote_ranks > team->ranks) ||
        (is("rounds-its-own-way") && team->rank == 1) ||
        (is("ignores-the-fixed-tree") && team->reproducible)) {
        bytes[0] ^= 1;
    }
    return result;
}

static weft_result vary_coll_open(const weft_coll_host *host, weft_coll **coll) {
    static weft_coll_host services;
    on_open(host->base);
    services = *host;
    if (is("loses-a-wake-up")) { services.wake = no_wake; }
    return real_coll.open(&services, coll);
}

static weft_result vary_attach(weft_coll *coll, const weft_team *team, weft_module **module,
                               uint64_t *offers) {
    weft_module *real = NULL;
    const weft_result result = real_coll.attach(coll, team, &real, offers);
    if (result != WEFT_OK) { return result; }
    if (is("offers-less-on-one-rank") && team->rank == 2) { *offers &= ~WEFT_OFFER(WEFT_COLL_BCAST); }
    varied_module *varied = malloc(sizeof *varied);
    *varied = (varied_module){real, team, 0};
    *module = (weft_module *)varied;
    return WEFT_OK;
}

static void vary_detach(weft_module *module) {
    real_coll.detach(((varied_module *)module)->real);
    free(module);
}

static weft_result vary_coll_progress(weft_module *module, weft_call *call) {
    const varied_module *varied = (varied_module *)module;
    return conclude(varied, call, real_coll.progress(varied->real, call));
}

static weft_result vary_start(weft_module *module, weft_call *call) {
    varied_module *varied = (varied_module *)module;
    on_use();
    if (is("declines-every-call")) { return WEFT_DECLINED; }
    if (is("leaves-a-barrier-early") && call->operation == WEFT_COLL_BARRIER) { return WEFT_OK; }
    if (is("assumes-root-zero") && call->operation == WEFT_COLL_BCAST) { call->root = 0; }
    if (is("ignores-operand-order") && call->reducer != NULL && call->reducer != &swapping_reducer) {
        given_reducer = call->reducer;
        swapping_reducer = *given_reducer;
        swapping_reducer.apply = apply_swapped;
        call->reducer = &swapping_reducer;
    }
    if (call->operation == WEFT_COLL_REDUCE_SCATTER) { varied->own_reductions = 0; }
    if (call->operation == WEFT_COLL_REDUCE) { ++varied->own_reductions; }

    weft_result result = real_coll.start(varied->real, call);
    while (is("waits-in-start") && call->operation == WEFT_COLL_ALLREDUCE &&
           (result == WEFT_BUSY || result == WEFT_ADVANCED)) {
        usleep(100);
        result = real_coll.progress(varied->real, call);
    }
    return conclude(varied, call, result);
}

static void vary_abandon(weft_module *module, weft_call *call) {
    real_coll.abandon(((varied_module *)module)->real, call);
}

static weft_result vary_coll_arm(weft_module *module, weft_call *call) {
    return real_coll.arm(((varied_module *)module)->real, call);
}

void vary_coll(weft_coll_ops *ops) {
    real_coll = *ops;
    ops->open = vary_coll_open;
    ops->attach = vary_attach;
    ops->detach = vary_detach;
    ops->start = vary_start;
    ops->progress = vary_coll_progress;
    ops->abandon = vary_abandon;
    ops->arm = real_coll.arm != NULL ? vary_coll_arm : NULL;
}
