/* The transport that PLAIN_TRANSPORT names, without its transfers, extensions and flags. So the host
 * learns nothing of its links but what a plugin of release 1.0 tells.
 *
 * A payload of STALLS bytes is taken and never delivered. After one of BLINDS bytes, it notices
 * nothing, not even a death, until the next send. */
#include <dlfcn.h>
#include <stdlib.h>

/* The descriptor is constant to the host, but has to be filled in when the file is loaded. */
#define weft_plugin_v1 constant_descriptor
#include <weft/plugin/transport.h>
#undef weft_plugin_v1

weft_plugin weft_plugin_v1;

static weft_transport_ops inner, ops;
static size_t stalls, blinds;
static int blind;

static weft_result send_or_stall(weft_device *device, weft_link *link, const void *header,
                                 size_t header_size, const void *payload, size_t size, uint32_t flags) {
    blind = size == blinds;
    return size == stalls ? WEFT_OK
                          : inner.send(device, link, header, header_size, payload, size, flags);
}

static int progress(weft_device *device, uint32_t flags) {
    return !blind && inner.progress(device, flags);
}

static size_t size_in(const char *variable) {
    const char *text = getenv(variable);
    return text != NULL ? strtoul(text, NULL, 10) : SIZE_MAX;
}

__attribute__((constructor)) static void wrap(void) {
    const weft_plugin *real = dlsym(dlopen(getenv("PLAIN_TRANSPORT"), RTLD_NOW), "weft_plugin_v1");
    stalls = size_in("STALLS");
    blinds = size_in("BLINDS");
    ops = inner = *(const weft_transport_ops *)real->ops;
    ops.send = send_or_stall;
    ops.progress = progress;
    ops.get = ops.put = NULL;
    ops.extension = NULL;
    weft_plugin_v1 = *real;
    weft_plugin_v1.name = "plain";
    weft_plugin_v1.flags = 0;
    weft_plugin_v1.ops = &ops;
}
