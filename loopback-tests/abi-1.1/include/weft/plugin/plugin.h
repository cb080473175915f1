/* What every Weft plugin has in common: the descriptor, parameters and the host's basic services.
 *
 * A plugin is a file named weft_<kind>_<name>.so. A tag such as [P-EXPORT] names the rule of
 * weft-conform that checks the sentence before it.
 *
 * A plugin
 *  - exports one symbol, its descriptor [P-EXPORT], and imports nothing from libweft [P-IMPORT];
 *  - never prints [P-SILENT], installs a signal handler [P-SIGNALS], aborts, or lets an exception out;
 *  - can be opened and closed repeatedly, and leaves no file descriptor or thread behind [P-REOPEN];
 *  - takes no locks: the host makes one call at a time into a process's plugins, and the plugin calls
 *    the host only from inside such a call;
 *  - may get each call from another thread [P-THREADS]. One of them is the host's progress thread,
 *    which blocks all signals and runs while the program does, so after `open` a plugin leaves the
 *    environment and all else that the process shares alone.
 *
 * A struct that begins with `size` grows only at its end. Its writer sets `size` to the sizeof that it
 * was compiled with, and its reader treats members past that as zero, which means "not offered".
 * Other structs never change. Unless a function says otherwise, a pointer that is passed to it is
 * valid until it returns. */
#ifndef WEFT_PLUGIN_PLUGIN_H
#define WEFT_PLUGIN_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_ABI_MAJOR 1
#define WEFT_ABI_MINOR 1

/* Whether the writer of a sized struct knew of `member`. */
#define WEFT_HAS(type, pointer, member)                                                                \
    ((pointer)->size >= offsetof(type, member) + sizeof((pointer)->member))

typedef enum weft_result {
    WEFT_OK = 0,
    WEFT_BUSY = 1,     /* Not yet: make progress and ask again. */
    WEFT_HELD = 2,     /* Accepted, but it needs a later `progress` to leave this process. */
    WEFT_DECLINED = 3, /* Not for this plugin. Nothing changed, and the host turns to the next. */
    WEFT_FAILED = 4,   /* An error, which the plugin has described with `explain`. */
    WEFT_ADVANCED = 5  /* Not over yet, but work was done: do not sleep. */
} weft_result;

typedef struct weft_bytes {
    const void *data;
    size_t size;
} weft_bytes;

typedef enum weft_parameter_type {
    WEFT_PARAMETER_TEXT = 0,
    WEFT_PARAMETER_INTEGER = 1,
    WEFT_PARAMETER_BYTES = 2,   /* An integer that may end in K, M or G (powers of 1024). */
    WEFT_PARAMETER_BOOLEAN = 3, /* 1, yes, true or on; 0, no, false or off. */
    WEFT_PARAMETER_CHOICE = 4,  /* One of `choices`. */
    WEFT_PARAMETER_SECRET = 5   /* Text that the host never shows. */
} weft_parameter_type;

/* A setting, which users spell WEFT_<KIND>_<PLUGIN>_<NAME>. The host checks the value before `open`.
 * The default must be valid, and the help not empty [P-PARAMETERS]. */
typedef struct weft_parameter {
    const char *name; /* Capitals, digits and underscores. PRIORITY is the host's. */
    weft_parameter_type type;
    const char *default_value;
    const char *help;
    int64_t minimum; /* For integers and bytes, inclusive. */
    int64_t maximum;
    const char *choices; /* For a choice: lower-case words, separated by commas. */
} weft_parameter;

typedef struct weft_value {
    const char *text; /* Never NULL. */
    int64_t number;   /* The integer, 0 or 1 for a boolean, or the index of a choice. */
} weft_value;

typedef enum weft_log_level {
    WEFT_LOG_WARNING = 1,
    WEFT_LOG_INFO = 2,
    WEFT_LOG_DEBUG = 3
} weft_log_level;

#if defined(__GNUC__)
#define WEFT_PRINTF(string, first) __attribute__((format(printf, string, first)))
#else
#define WEFT_PRINTF(string, first)
#endif

/* The services that every kind of plugin gets. It and all that it points to last until `close`. */
typedef struct weft_host weft_host;
struct weft_host {
    size_t size;
    const weft_value *values; /* One for each declared parameter, in the same order. */
    uint32_t requested;       /* 1 if the user asked for this plugin by name. */

    /* Gives the reason for the WEFT_DECLINED or WEFT_FAILED that the plugin is about to return, as a
     * lower-case phrase. A failing `open` always gives one [P-REASON]. */
    void (*explain)(const weft_host *host, const char *format, ...) WEFT_PRINTF(2, 3);

    /* Prints a line if the user's WEFT_LOG asks for it. Never log a secret. */
    void (*log)(const weft_host *host, weft_log_level level, const char *format, ...) WEFT_PRINTF(3, 4);

    /* Fills `buffer` with bytes that a stranger cannot predict. */
    void (*random)(void *buffer, size_t size);

    /* A keyed hash of `message`, for a plugin that has a key of its own, of any length. */
    void (*hash)(weft_bytes key, weft_bytes message, uint8_t digest[16]);

    /* Since 1.1, so check with WEFT_HAS: the host's table for an extension, or NULL. */
    const void *(*extension)(const weft_host *host, const char *name);
};

/* Since 1.1, the last member of each kind's table, and optional. It gives the plugin's table for an
 * extension such as "rma/1", or NULL for a name that it does not know. It may be called at any time,
 * always gives the same answer, and the table lasts as long as the plugin is loaded [P-EXTENSION].
 * Each extension has a header in weft/plugin/ext; a new number after the slash is a new extension. A
 * plugin that offers one still works with a host that never asks. */
typedef const void *(*weft_extension_function)(const char *name);

typedef enum weft_kind { WEFT_KIND_TRANSPORT = 1, WEFT_KIND_MODEX = 2, WEFT_KIND_COLL = 3 } weft_kind;

/* Stays selected when a list of plugins to include leaves it out. Only ^name removes it. */
#define WEFT_PLUGIN_BASELINE 0x1U

/* Since 1.1, for collectives: it needs no list in weft_team::hosts where ranks_per_host says as much.
 */
#define WEFT_PLUGIN_RANKS_PER_HOST 0x2U

/* Since 1.1, for a transport: it sees an idle peer die, so a rank that waits need not probe. */
#define WEFT_PLUGIN_WATCHES_PEERS 0x4U

/* Its name and kind match the file's name, and its required functions are there [P-DESCRIPTOR]. */
typedef struct weft_plugin {
    size_t size;
    uint32_t abi_minor; /* The oldest host that will do: 0 unless it needs a later addition. */
    weft_kind kind;
    const char *name;    /* Lower-case letters and digits, at most 31. */
    const char *version; /* The plugin's own release, for people. */
    uint32_t protocol;   /* Two processes use a plugin together only if this is equal. */
    int32_t priority;    /* 0 to 1000; the highest is tried first. Users can override it. */
    uint32_t flags;
    uint32_t parameter_count;
    const weft_parameter *parameters;
    const void *ops; /* A weft_transport_ops, weft_modex_ops or weft_coll_ops. */
} weft_plugin;

/* The one exported symbol. Its name carries the ABI's major version. */
#if defined(__GNUC__)
__attribute__((visibility("default")))
#endif
extern const weft_plugin weft_plugin_v1;

#ifdef __cplusplus
}
#endif

#endif
