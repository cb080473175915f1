/* A transport that always declines. The tests compile it with macros that break it in various ways. */
#include <weft/plugin/transport.h>

#ifndef ABI_MINOR
#define ABI_MINOR 0
#endif

#ifdef CALLS
void CALLS(void);
#endif

static weft_result idle_open(const weft_transport_host *host, uint32_t index, weft_device **device,
                             weft_device_info *info) {
    (void)index, (void)device, (void)info;
#ifdef CALLS
    CALLS();
#endif
    const weft_host *base = host->base;
    base->log(base, WEFT_LOG_INFO, "opened with depth %lld", (long long)base->values[0].number);
    base->explain(base, "no %s cable is plugged in", base->values[1].text);
    return WEFT_DECLINED;
}

static const weft_parameter parameters[] = {
    {"DEPTH", WEFT_PARAMETER_BYTES, "4K", "Size of the queue", 1, 1 << 20, NULL},
    {"CABLE", WEFT_PARAMETER_CHOICE, "copper", "Kind of cable", 0, 0, "copper,fibre"},
};

/* The host calls nothing else in a plugin that has declined. */
static void never(void) { __builtin_trap(); }
#define NEVER(member) .member = (__typeof__(((weft_transport_ops *)0)->member))never

static const weft_transport_ops ops = {
    .size = sizeof ops,
    .open = idle_open,
    NEVER(close),
    NEVER(connect),
    NEVER(disconnect),
    NEVER(send),
    NEVER(progress),
};

const weft_plugin weft_plugin_v1 = {
    .size = sizeof(weft_plugin),
    .abi_minor = ABI_MINOR,
    .kind = WEFT_KIND_TRANSPORT,
    .name = "idle",
    .version = "2.5.1",
    .priority = 95,
    .parameter_count = 2,
    .parameters = parameters,
    .ops = &ops,
};
