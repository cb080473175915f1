/* A modex tells a process its place in a job, and exchanges small values among the job's ranks.
 *
 * The host opens modex plugins in order of priority and keeps the first that does not decline. A call
 * that waits for other ranks is started and then progressed; until it is over, the host calls only
 * `progress`, `abort` and `close`. */
#ifndef WEFT_PLUGIN_MODEX_H
#define WEFT_PLUGIN_MODEX_H

#include <weft/plugin/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_modex weft_modex; /* The plugin's. */

#define WEFT_MAX_MODEX_KEY 31U      /* Lower-case letters, digits and hyphens. */
#define WEFT_MAX_MODEX_VALUE 65536U /* Any bytes. */

/* What `open` says of the job. The host zeroes it and sets `size`: write nothing past that. What it
 * points to lasts until `close`. */
typedef struct weft_job_info {
    size_t size;
    const char *name; /* The same on every rank, and unlike that of any job it may meet [M-JOB]. */
    uint32_t rank;    /* Each from 0 to ranks - 1 occurs once [M-RANKS]. */
    uint32_t ranks;
    int32_t fd; /* Readable when `progress` has work [M-WAKE], or -1 to be polled. */

    /* Optional. */
    uint32_t program;      /* Which of the job's programs this rank runs, from 0. */
    uint32_t universe;     /* How many processes the launcher has room for; 0 if unknown. */
    const uint32_t *hosts; /* For each rank, a number that the ranks of one host share [M-HOSTS]. */
    const char *parent;    /* In a spawned job: the `parent` of the weft_spawn_request. */
} weft_job_info;

typedef struct weft_spawn_program {
    size_t size;
    const char *const *argv; /* The program and its arguments, ended by NULL. */
    uint32_t ranks;
    const char
        *hosts; /* Separated by commas, or NULL. Since 1.1, a hostfile's path if it starts with /. */
    const char *directory; /* Or NULL. */
} weft_spawn_program;

typedef struct weft_spawn_request {
    size_t size;
    const weft_spawn_program *const *programs;
    uint32_t program_count;
    const char *parent; /* At most 255 letters, digits and "-_.:". It holds a secret. */
} weft_spawn_request;

typedef struct weft_modex_ops {
    size_t size;

    /* WEFT_DECLINED if the process was not started in this plugin's way; WEFT_FAILED, which stops the
     * job, if it was and something is wrong. It may wait for the launcher, but not for other ranks. */
    weft_result (*open)(const weft_host *host, weft_modex **modex, weft_job_info *info);

    /* Tells the launcher that this rank ends in good order. */
    void (*close)(weft_modex *modex);

    /* Publishes this rank's value for `key`. A rank puts each key once. Values may be empty, binary
     * [M-BINARY] or as large as the limit [M-LARGE]. */
    weft_result (*put)(weft_modex *modex, const char *key, weft_bytes value);

    /* Starts a fence, and answers as `progress` does. A fence is over only when every rank has
     * entered it [M-FENCE], and then all that was put before it can be got. There may be any number
     * of them [M-REPEAT]. */
    weft_result (*fence)(weft_modex *modex);

    /* Advances a fence or spawn without waiting: WEFT_BUSY, WEFT_OK when it is over, or WEFT_FAILED.
     * After WEFT_OK no other rank depends on a further call here. */
    weft_result (*progress)(weft_modex *modex);

    /* The value that `rank`, and no other [M-DISTINCT], put for `key`; valid until the next call.
     * WEFT_DECLINED, promptly, if there is none [M-ABSENT]. It may wait for the launcher, but not for
     * other ranks. */
    weft_result (*get)(weft_modex *modex, uint32_t rank, const char *key, weft_bytes *value);

    /* Optional: asks the launcher to end the whole job with `status`. The host then exits. */
    void (*abort)(weft_modex *modex, int status, const char *message);

    /* Optional: starts a new job, and answers as `progress` does. It is over when the launcher has
     * started the processes; they then contact `parent` by themselves. */
    weft_result (*spawn)(weft_modex *modex, const weft_spawn_request *request);

    weft_extension_function extension;
} weft_modex_ops;

#ifdef __cplusplus
}
#endif

#endif
