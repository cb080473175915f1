/* The extension "link/1" of a transport: what the device knows of one link, and a way to give it up.
 *
 * A hang report prints the device's own words on the link. Between hosts, the host moves its traffic
 * off a failing path sooner, and tells a dead peer from a dead network. Without the extension it judges
 * by its own pings, and waits for `ended` to get back the buffer of a transfer. */
#ifndef WEFT_PLUGIN_EXT_LINK_H
#define WEFT_PLUGIN_EXT_LINK_H

#include <weft/plugin/transport.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_LINK_EXTENSION "link/1"

/* It speaks of the network. A link to a peer that is stopped, or does not read, is well [L-WELL]. */
typedef enum weft_link_health {
    WEFT_LINK_WELL = 0,    /* The peer's host answers, or has answered the dial. */
    WEFT_LINK_LOSSY = 1,   /* Much or all of what is sent is lost, or the dial has had no answer. */
    WEFT_LINK_CUT = 2,     /* Nothing passes, and a new dial could take another path. */
    WEFT_LINK_OUTDONE = 3, /* It works, but a new dial would take a better path. */
    WEFT_LINK_REFUSED = 4  /* The dial has failed: the peer's host says that nobody listens. */
} weft_link_health;

/* The host zeroes it and sets `size`: write nothing past that. Texts end in a null [L-REPORT]. */
typedef struct weft_link_report {
    size_t size;
    uint32_t health;     /* Since the last `inspect`. */
    uint32_t silence_ms; /* For how long the peer's host has failed to answer, if that is known. */
    char path[32];       /* What the link runs over, such as "eth1", if not the device's label. */
    char line[200];      /* For a hang report: what the link holds, and what that waits for. */
} weft_link_report;

/* Neither is called from an upcall. Each takes a link in any state, until it is disconnected. */
typedef struct weft_link_ops {
    size_t size;

    /* The host asks a few times a second while it uses the link. */
    void (*inspect)(weft_device *device, weft_link *link, weft_link_report *report);

    /* Optional. Drops all that the link holds, with no word from the peer. The next `progress`
     * completes its transfers and reports `ended`, unless that has come [L-ABANDON]. */
    void (*abandon)(weft_device *device, weft_link *link);
} weft_link_ops;

#ifdef __cplusplus
}
#endif

#endif
