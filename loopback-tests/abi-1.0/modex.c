/* A modex as a vendor might have written it for ABI 1.0: values and fences are files in one folder. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/plugin/modex.h>

enum { FOLDER, RANK, RANKS };

struct weft_modex {
    const weft_host *host;
    uint32_t rank;
    uint32_t ranks;
    unsigned fences;
    char path[4096];
    char value[WEFT_MAX_MODEX_VALUE];
};

static const char *path_of(weft_modex *modex, uint32_t rank, const char *key) {
    snprintf(modex->path, sizeof modex->path, "%s/%u.%s", modex->host->values[FOLDER].text, rank, key);
    return modex->path;
}

static weft_result files_open(const weft_host *host, weft_modex **opened, weft_job_info *info) {
    if (*host->values[FOLDER].text == '\0') {
        host->explain(host, "no folder is set");
        return WEFT_DECLINED;
    }
    weft_modex *modex = *opened = calloc(1, sizeof *modex);
    if (modex == NULL) {
        host->explain(host, "out of memory");
        return WEFT_FAILED;
    }
    modex->host = host;
    info->name = host->values[FOLDER].text;
    info->rank = modex->rank = (uint32_t)host->values[RANK].number;
    info->ranks = modex->ranks = (uint32_t)host->values[RANKS].number;
    info->fd = -1;
    return WEFT_OK;
}

static void files_close(weft_modex *modex) { free(modex); }

static weft_result files_put(weft_modex *modex, const char *key, weft_bytes value) {
    FILE *file = fopen(path_of(modex, modex->rank, key), "wb");
    const int written = file != NULL && fwrite(value.data, 1, value.size, file) == value.size;
    if (file != NULL && fclose(file) == 0 && written) { return WEFT_OK; }
    modex->host->explain(modex->host, "cannot write %s: %s", modex->path, strerror(errno));
    return WEFT_FAILED;
}

/* The capital keeps it apart from the host's keys. */
static void name_fence(const weft_modex *modex, char key[32]) {
    snprintf(key, 32, "F%u", modex->fences);
}

static weft_result files_progress(weft_modex *modex) {
    char key[32];
    name_fence(modex, key);
    for (uint32_t rank = 0; rank < modex->ranks; ++rank) {
        if (access(path_of(modex, rank, key), F_OK) != 0) { return WEFT_BUSY; }
    }
    return WEFT_OK;
}

static weft_result files_fence(weft_modex *modex) {
    char key[32];
    ++modex->fences;
    name_fence(modex, key);
    return files_put(modex, key, (weft_bytes){"", 0}) == WEFT_OK ? files_progress(modex) : WEFT_FAILED;
}

static weft_result files_get(weft_modex *modex, uint32_t rank, const char *key, weft_bytes *value) {
    FILE *file = fopen(path_of(modex, rank, key), "rb");
    if (file == NULL) { return WEFT_DECLINED; }
    *value = (weft_bytes){modex->value, fread(modex->value, 1, sizeof modex->value, file)};
    fclose(file);
    return WEFT_OK;
}

static const weft_parameter parameters[] = {
    {"FOLDER", WEFT_PARAMETER_TEXT, "", "An empty folder that all ranks see", 0, 0, NULL},
    {"RANK", WEFT_PARAMETER_INTEGER, "0", "This process's rank", 0, 1023, NULL},
    {"RANKS", WEFT_PARAMETER_INTEGER, "1", "The size of the job", 1, 1024, NULL},
};

static const weft_modex_ops ops = {.size = sizeof ops,
                                   .open = files_open,
                                   .close = files_close,
                                   .put = files_put,
                                   .fence = files_fence,
                                   .progress = files_progress,
                                   .get = files_get};

const weft_plugin weft_plugin_v1 = {.size = sizeof weft_plugin_v1,
                                    .kind = WEFT_KIND_MODEX,
                                    .name = "files",
                                    .version = "1",
                                    .protocol = 1,
                                    .priority = 100,
                                    .parameter_count = sizeof parameters / sizeof *parameters,
                                    .parameters = parameters,
                                    .ops = &ops};
