/* Faults in the extension link/1. */
#include <string.h>
#include <weft/plugin/ext/link.h>

#include "variant.h"

static weft_link_ops real_link;

static void vary_inspect(weft_device *device, weft_link *link, weft_link_report *report) {
    real_link.inspect(device, link, report);
    if (is("fills-its-line")) { memset(report->line, 'x', sizeof report->line); }
    if (is("blames-the-network")) { report->health = WEFT_LINK_LOSSY; }
}

static void vary_link_abandon(weft_device *device, weft_link *link) {
    if (!is("lets-nothing-go")) { real_link.abandon(device, link); }
}

static const void *link_extension(const char *name) {
    static const weft_link_ops ops = {sizeof ops, vary_inspect, vary_link_abandon};
    return strcmp(name, WEFT_LINK_EXTENSION) == 0 ? &ops : NULL;
}

void vary_link(weft_transport_ops *ops) {
    if (!is("fills-its-line") && !is("blames-the-network") && !is("lets-nothing-go")) { return; }
    real_link = *(const weft_link_ops *)ops->extension(WEFT_LINK_EXTENSION);
    ops->extension = link_extension;
}
