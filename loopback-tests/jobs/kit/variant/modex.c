/* Faults of a modex. */
#include <string.h>
#include <sys/eventfd.h>

#include "variant.h"

static weft_modex_ops real_modex;
static int fences;

static weft_result vary_modex_open(const weft_host *host, weft_modex **modex, weft_job_info *info) {
    static const uint32_t apart[] = {0, 1, 2, 3};
    on_open(host);
    const weft_result result = real_modex.open(host, modex, info);
    if (is("repeats-a-rank") && info->rank == 3) { info->rank = 2; }
    if (is("names-all-jobs-alike")) { info->name = "job"; }
    if (is("invents-hosts")) { info->hosts = apart; }
    if (is("loses-a-wake-up")) { info->fd = eventfd(0, 0); }
    return result;
}

static weft_result vary_put(weft_modex *modex, const char *key, weft_bytes value) {
    on_use();
    if (is("stops-at-a-zero")) { value.size = strnlen(value.data, value.size); }
    if (is("cuts-long-values") && value.size > 1024) { value.size = 1024; }
    return real_modex.put(modex, key, value);
}

static weft_result vary_fence(weft_modex *modex) {
    if (is("does-not-wait") || (is("fences-only-once") && fences++ > 0)) { return WEFT_OK; }
    return real_modex.fence(modex);
}

static weft_result vary_get(weft_modex *modex, uint32_t rank, const char *key, weft_bytes *value) {
    const weft_result result =
        real_modex.get(modex, is("answers-for-the-first-local-rank") ? 0 : rank, key, value);
    if (is("invents-values") && result == WEFT_DECLINED) {
        *value = (weft_bytes){"", 0};
        return WEFT_OK;
    }
    return result;
}

void vary_modex(weft_modex_ops *ops) {
    real_modex = *ops;
    ops->open = vary_modex_open;
    ops->put = vary_put;
    ops->fence = vary_fence;
    ops->get = vary_get;
}
