/* A collective plugin as a vendor might have written it for ABI 1.0: an allreduce in which each rank
 * gathers all operands, by a nested call, and combines them itself. */
#include <stdlib.h>
#include <string.h>
#include <weft/plugin/coll.h>

struct weft_module {
    const weft_coll_host *host;
    const weft_team *team;
};

typedef struct gathering {
    weft_pending pending;
    _Alignas(64) char operands[];
} gathering;

static weft_result flat_open(const weft_coll_host *host, weft_coll **coll) {
    *coll = (weft_coll *)host;
    return WEFT_OK;
}

static void flat_close(weft_coll *coll) { (void)coll; }

static weft_result flat_attach(weft_coll *coll, const weft_team *team, weft_module **module,
                               uint64_t *offers) {
    const weft_coll_host *host = (const weft_coll_host *)coll;
    if (team->remote_ranks != 0 || team->reproducible || (*module = malloc(sizeof **module)) == NULL) {
        host->base->explain(host->base, "it adds from left to right, within one group");
        return WEFT_DECLINED;
    }
    **module = (weft_module){host, team};
    *offers = WEFT_OFFER(WEFT_COLL_ALLREDUCE);
    return WEFT_OK;
}

static void flat_detach(weft_module *module) { free(module); }

static void flat_abandon(weft_module *module, weft_call *call) {
    (void)module;
    free(call->state);
}

static weft_result flat_progress(weft_module *module, weft_call *call) {
    gathering *work = call->state;
    if (work->pending != 0) { return WEFT_BUSY; }
    memcpy(call->receive, work->operands, call->length);
    for (int32_t rank = 1; rank < module->team->ranks; ++rank) {
        call->reducer->apply(call->reducer, call->receive, work->operands + rank * call->length,
                             call->receive, call->length);
    }
    free(work);
    return WEFT_OK;
}

static weft_result flat_start(weft_module *module, weft_call *call) {
    if (call->length == 0 || call->length > 4096) { return WEFT_DECLINED; }
    const size_t size = sizeof(gathering) + module->team->ranks * call->length;
    gathering *work = call->state = aligned_alloc(64, (size + 63) / 64 * 64);
    if (work == NULL) {
        module->host->base->explain(module->host->base, "out of memory");
        return WEFT_FAILED;
    }
    work->pending = 0;
    const weft_call gather = {.size = sizeof gather,
                              .operation = WEFT_COLL_ALLGATHER,
                              .send = call->send,
                              .receive = work->operands,
                              .length = call->length,
                              .receive_length = call->length};
    module->host->run(call, module->team, &gather, &work->pending);
    return flat_progress(module, call);
}

static const weft_coll_ops ops = {.size = sizeof ops,
                                  .open = flat_open,
                                  .close = flat_close,
                                  .attach = flat_attach,
                                  .detach = flat_detach,
                                  .start = flat_start,
                                  .progress = flat_progress,
                                  .abandon = flat_abandon};

const weft_plugin weft_plugin_v1 = {.size = sizeof weft_plugin_v1,
                                    .kind = WEFT_KIND_COLL,
                                    .name = "flat",
                                    .version = "1",
                                    .protocol = 1,
                                    .priority = 100,
                                    .ops = &ops};
