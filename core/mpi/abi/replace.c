/* A module for LD_AUDIT, which the dynamic linker asks about every library that it looks for. It
 * answers with Weft's when that is another MPI. Unlike LD_LIBRARY_PATH this wins over DT_RPATH, and
 * unlike LD_PRELOAD it loads nothing into shells, and gives each program the ABI that it was built for.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Paths are from this module's folder. Compiler wrappers link libmpifort into C programs too, which
 * need nothing from it. Debian's libmpichfort only calls the C library, and so is left alone. */
static const struct {
    const char *theirs, *ours;
} replacements[] = {
    {"libmpi_abi.so.1", "../libmpi_abi.so.1"},
    {"libmpi.so.12", "mpich/libmpi.so.12"},
    {"libmpich.so.12", "mpich/libmpi.so.12"},
    {"libmpifort.so.12", "mpich/libmpi.so.12"},
};

static _Noreturn void refuse(const char *reason) {
    /* Rank 0 speaks for all, and its exit ends the job. The others wait for that first. */
    const char *rank = getenv("PMI_RANK");
    if (rank && strcmp(rank, "0") != 0) { sleep(5); }
    dprintf(STDERR_FILENO, "weft: %s %s; rebuild it with weftcc\n", program_invocation_name, reason);
    _exit(1);
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    static char path[PATH_MAX];
    (void)cookie;
    if (stage != LA_SER_ORIG) { return (char *)name; }

    const char *file = basename(name);
    if (strcmp(file, "libmpi.so.40") == 0 || strcmp(file, "libmpi.so.20") == 0) {
        refuse("was built for Open MPI, whose ABI Weft does not have");
    }
    for (size_t i = 0; i < sizeof replacements / sizeof *replacements; ++i) {
        Dl_info self;
        if (strcmp(file, replacements[i].theirs) != 0 || !dladdr(path, &self)) { continue; }
        const int folder = (int)(basename(self.dli_fname) - self.dli_fname);
        snprintf(path, sizeof path, "%.*s%s", folder, self.dli_fname, replacements[i].ours);
        if (access(path, R_OK) != 0) {
            refuse("has the MPICH ABI, but Weft was built without MPICH's header");
        }
        return path;
    }
    return (char *)name;
}
