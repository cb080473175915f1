#include "variant.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each has a tail such as a later ABI might add. A host that follows a pointer there crashes. */
struct {
    weft_plugin known;
    char later[32];
} descriptor __asm__("weft_plugin_v1");

static union {
    size_t size;
    weft_transport_ops transport;
    weft_modex_ops modex;
    weft_coll_ops coll;
    char bytes[sizeof(weft_transport_ops) + 32];
} table;

bool is(const char *variant) {
    static const char *chosen;
    if (chosen == NULL) { chosen = getenv("VARIANT"); }
    return chosen != NULL && strcmp(chosen, variant) == 0;
}

static void *idle(void *unused) {
    sleep(60);
    return unused;
}

static void on_interrupt(int signal) { (void)signal; }

static _Thread_local bool has_opened;

void on_use(void) {
    if (is("keeps-state-in-its-thread") && !has_opened) { raise(SIGSEGV); }
}

void on_open(const weft_host *host) {
    pthread_t thread;
    has_opened = true;
    if (!WEFT_HAS(weft_host, host, extension) || host->extension(host, "no-such/1") != NULL) {
        abort();
    }
    if (is("prints")) { puts("opening"); }
    if (is("handles-a-signal")) { signal(SIGINT, on_interrupt); }
    if (is("leaks-a-descriptor")) { open("/dev/null", O_RDONLY); }
    if (is("leaks-a-thread")) { pthread_create(&thread, NULL, idle, NULL); }
}

static const void *careless_extension(const char *name) {
    static const size_t tables[2];
    if (is("matches-a-prefix")) { return strncmp(name, "rma/1", 5) == 0 ? tables : NULL; }
    static int calls;
    return is("changes-its-table") && strcmp(name, "rma/1") == 0 ? &tables[calls++ % 2] : NULL;
}

static weft_extension_function *extension_slot(weft_kind kind) {
    return kind == WEFT_KIND_TRANSPORT ? &table.transport.extension
           : kind == WEFT_KIND_MODEX   ? &table.modex.extension
                                       : &table.coll.extension;
}

static void vary_descriptor(weft_plugin *plugin) {
    static const weft_parameter bad = {"DEPTH", WEFT_PARAMETER_INTEGER, "99", "How deep", 1, 8, NULL};
    const size_t required = plugin->kind == WEFT_KIND_TRANSPORT ? offsetof(weft_transport_ops, reach)
                            : plugin->kind == WEFT_KIND_MODEX   ? offsetof(weft_modex_ops, abort)
                                                                : offsetof(weft_coll_ops, arm);
    if (is("matches-a-prefix") || is("changes-its-table") || is("knows-no-extension")) {
        *extension_slot(plugin->kind) = careless_extension;
    }
    if (is("older")) {
        table.size = required;
        memset(table.bytes + required, 0xff, sizeof table - required);
    }
    if (is("newer")) {
        plugin->size = sizeof descriptor;
        table.size = sizeof table;
    }
    if (is("needs-a-newer-host")) { plugin->abi_minor = WEFT_ABI_MINOR + 7; }
    if (is("next-protocol")) { ++plugin->protocol; }
    if (is("has-too-high-a-priority")) { plugin->priority = 5000; }
    if (is("has-a-bad-default")) {
        plugin->parameters = &bad;
        plugin->parameter_count = 1;
    }
}

__attribute__((constructor)) static void load(void) {
    if (is("crashes-on-load")) { raise(SIGSEGV); }
    const weft_plugin *real = dlsym(dlopen(getenv("VARIANT_OF"), RTLD_NOW), "weft_plugin_v1");
    memset(&descriptor, 0xff, sizeof descriptor);
    memset(&table, 0xff, sizeof table);
    descriptor.known = *real;
    descriptor.known.ops = &table;
    memcpy(&table, real->ops, *(const size_t *)real->ops);
    switch (real->kind) {
    case WEFT_KIND_TRANSPORT: vary_transport(&table.transport); break;
    case WEFT_KIND_MODEX: vary_modex(&table.modex); break;
    default: vary_coll(&table.coll);
    }
    vary_descriptor(&descriptor.known);
}
