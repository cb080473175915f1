/* A complete Weft modex, to copy: the ranks that `folderrun` starts meet in a folder.
 *
 *   flags=$(pkg-config --cflags --libs weft-plugin-api)
 *   cc -O2 -shared -fPIC modex.c -o weft_modex_folder.so $flags
 *   weft-conform weft_modex_folder.so -- ./folderrun 4
 *
 * Each value is a file. So is a rank's entry into a fence, which is over when every rank's is there. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/plugin/modex.h>

/* In the order of `parameters`, below. The launcher sets them. */
enum { PARAMETER_JOB, PARAMETER_RANK, PARAMETER_RANKS };

typedef struct file_name {
    char text[16 + WEFT_MAX_MODEX_KEY];
} file_name;

struct weft_modex {
    const weft_host *host;
    int directory;
    uint32_t rank;
    uint32_t ranks;
    uint32_t fences;
    uint32_t entered; /* The ranks below this one have entered the latest fence. */
    char value[WEFT_MAX_MODEX_VALUE];
};

static weft_result failure(const weft_host *host, const char *what) {
    host->explain(host, "%s: %s", what, strerror(errno));
    return WEFT_FAILED;
}

/* No key has a dot, so two ranks' keys never run together [M-DISTINCT]. */
static file_name value_file(uint32_t rank, const char *key) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%u.%s", rank, key);
    return name;
}

static file_name fence_file(uint32_t rank, uint32_t fence) {
    file_name name;
    snprintf(name.text, sizeof name.text, "%u.fence.%u", rank, fence);
    return name;
}

/* Only the owner may read it, since a value holds a secret. */
static weft_result write_file(const weft_modex *modex, file_name name, weft_bytes content) {
    const int fd = openat(modex->directory, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) { return failure(modex->host, name.text); }
    errno = ENOSPC; /* For a short write, which sets none. */
    const int whole = write(fd, content.data, content.size) == (ssize_t)content.size;
    return close(fd) == 0 && whole ? WEFT_OK : failure(modex->host, name.text);
}

static weft_result folder_open(const weft_host *host, weft_modex **opened, weft_job_info *info) {
    const char *job = host->values[PARAMETER_JOB].text;
    if (*job == '\0') {
        host->explain(host, "folderrun did not start this process");
        return WEFT_DECLINED; /* The host turns to the next modex. WEFT_FAILED would stop the job. */
    }
    weft_modex *modex = calloc(1, sizeof *modex);
    if (modex == NULL) { return failure(host, "calloc"); }
    modex->host = host;
    modex->directory = open(job, O_DIRECTORY | O_CLOEXEC);
    if (modex->directory < 0) {
        failure(host, job);
        free(modex);
        return WEFT_FAILED;
    }
    info->name = job;
    info->rank = modex->rank = (uint32_t)host->values[PARAMETER_RANK].number;
    info->ranks = modex->ranks = (uint32_t)host->values[PARAMETER_RANKS].number;
    info->fd = -1; /* The host polls. With a socket to your launcher here, it sleeps [M-WAKE]. */
    *opened = modex;
    return WEFT_OK;
}

static void folder_close(weft_modex *modex) {
    close(modex->directory);
    free(modex);
}

static weft_result folder_put(weft_modex *modex, const char *key, weft_bytes value) {
    return write_file(modex, value_file(modex->rank, key), value);
}

/* It never waits, so that a rank in a fence still answers its peers. */
static weft_result folder_progress(weft_modex *modex) {
    for (; modex->entered < modex->ranks; ++modex->entered) {
        const file_name name = fence_file(modex->entered, modex->fences);
        if (faccessat(modex->directory, name.text, F_OK, 0) < 0) {
            return errno == ENOENT ? WEFT_BUSY : failure(modex->host, name.text);
        }
    }
    return WEFT_OK;
}

static weft_result folder_fence(weft_modex *modex) {
    modex->entered = 0;
    const weft_result result =
        write_file(modex, fence_file(modex->rank, ++modex->fences), (weft_bytes){"", 0});
    return result == WEFT_OK ? folder_progress(modex) : result;
}

static weft_result folder_get(weft_modex *modex, uint32_t rank, const char *key, weft_bytes *value) {
    const file_name name = value_file(rank, key);
    const int fd = openat(modex->directory, name.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) { return errno == ENOENT ? WEFT_DECLINED : failure(modex->host, name.text); }
    const ssize_t size = read(fd, modex->value, sizeof modex->value);
    close(fd);
    if (size < 0) { return failure(modex->host, name.text); }
    *value = (weft_bytes){modex->value, (size_t)size};
    return WEFT_OK;
}

static const weft_parameter parameters[] = {
    {.name = "JOB",
     .type = WEFT_PARAMETER_TEXT,
     .default_value = "",
     .help = "An empty directory that all ranks see"},
    {.name = "RANK",
     .type = WEFT_PARAMETER_INTEGER,
     .default_value = "0",
     .help = "This process's rank",
     .maximum = INT32_MAX - 1},
    {.name = "RANKS",
     .type = WEFT_PARAMETER_INTEGER,
     .default_value = "1",
     .help = "The size of the job",
     .minimum = 1,
     .maximum = INT32_MAX},
};

static const weft_modex_ops ops = {
    .size = sizeof ops,
    .open = folder_open,
    .close = folder_close,
    .put = folder_put,
    .fence = folder_fence,
    .progress = folder_progress,
    .get = folder_get,
};

const weft_plugin weft_plugin_v1 = {
    .size = sizeof weft_plugin_v1,
    .kind = WEFT_KIND_MODEX,
    .name = "folder",
    .version = "1.0.0",
    .protocol = 1,
    .priority = 70,
    .parameter_count = sizeof parameters / sizeof *parameters,
    .parameters = parameters,
    .ops = &ops,
};
