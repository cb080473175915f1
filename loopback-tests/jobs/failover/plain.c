/* The transport that PLAIN_TRANSPORT names, with only the six functions that every one has, and `arm`
 * and `reach`. So the host learns nothing of its links but what a plugin of release 1.0 tells. */
#include <dlfcn.h>
#include <stdlib.h>

/* The descriptor is constant to the host, but has to be filled in when the file is loaded. */
#define weft_plugin_v1 constant_descriptor
#include <weft/plugin/transport.h>
#undef weft_plugin_v1

static weft_transport_ops ops;
weft_plugin weft_plugin_v1;

__attribute__((constructor)) static void wrap(void) {
    const weft_plugin *inner = dlsym(dlopen(getenv("PLAIN_TRANSPORT"), RTLD_NOW), "weft_plugin_v1");
    ops = *(const weft_transport_ops *)inner->ops;
    ops.get = ops.put = NULL;
    ops.extension = NULL;
    weft_plugin_v1 = *inner;
    weft_plugin_v1.name = "plain";
    weft_plugin_v1.flags = 0;
    weft_plugin_v1.ops = &ops;
}
