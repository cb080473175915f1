/* A module for LD_AUDIT, which the dynamic linker asks about every library that it looks for. It
 * answers with Weft's when that is another MPI. Unlike LD_LIBRARY_PATH this wins over DT_RPATH, and
 * unlike LD_PRELOAD it loads nothing into shells, and gives each program the ABI that it was built for.
 *
 * The other MPIs' libraries of C++ classes and Fortran modules only call what is replaced, and so are
 * left alone. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *stem, *version;
    const char *ours;    /* From this module's folder. */
    const char *package; /* What Weft needs to build it. */
} Replacement;

static const Replacement replacements[] = {
    {"libmpi.so", ".12", "mpich/libmpi.so.12", "libmpich-dev"},
    {"libmpich.so", ".12", "mpich/libmpi.so.12", "libmpich-dev"},
    {"libmpi.so", ".40", "openmpi/libmpi.so.40", "libopenmpi-dev"},
    {"libmpi_mpifh.so", ".40", "openmpi/libmpi.so.40", "libopenmpi-dev"},
    {"libmpi_abi.so", ".1", "../libmpi_abi.so.1", "all of its parts"},
};
enum { replacement_count = sizeof replacements / sizeof *replacements };

/* What follows `start` in `text`, if that is nothing or more of a version. */
static const char *after(const char *text, const char *start) {
    const size_t length = strlen(start);
    const bool matches =
        strncmp(text, start, length) == 0 && (text[length] == '.' || text[length] == '\0');
    return matches ? text + length : NULL;
}

static const Replacement *replacement_for(const char *file) {
    for (const Replacement *entry = replacements; entry < replacements + replacement_count; ++entry) {
        const char *version = after(file, entry->stem);
        if (version && after(version, entry->version)) { return entry; }
    }
    return NULL;
}

/* The version in the name of an MPI's library, which may be empty; null for any other file. */
static const char *version_in(const char *file) {
    const char *version = NULL;
    for (int i = 0; i < replacement_count && !version; ++i) {
        version = after(file, replacements[i].stem);
    }
    return version;
}

static char *beside_us(const char *file) {
    static char path[PATH_MAX];
    Dl_info self = {.dli_fname = ""};
    dladdr(path, &self);
    snprintf(path, sizeof path, "%.*s%s", (int)(basename(self.dli_fname) - self.dli_fname),
             self.dli_fname, file);
    return path;
}

/* Whether any of its symbols has a name that only Fortran gives. */
static bool uses_fortran(const struct link_map *object) {
    const char *names = NULL;
    size_t size = 0;
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_STRTAB) { names = (const char *)entry->d_un.d_ptr; }
        if (entry->d_tag == DT_STRSZ) { size = entry->d_un.d_val; }
    }
    return names && memmem(names, size, "\0mpi_", 5);
}

static _Noreturn void refuse(const struct link_map *asker, const char *file, const char *reason,
                             const char *remedy) {
    /* Rank 0 speaks for all, and its exit ends the job. The others wait for that first. */
    const char *rank = getenv("PMI_RANK");
    if (rank && strcmp(rank, "0") != 0) { sleep(5); }
    dprintf(STDERR_FILENO, "weft: %s needs %s, %s%s\n",
            *asker->l_name ? asker->l_name : program_invocation_name, file, reason, remedy);
    _exit(1);
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    const struct link_map *asker = (const struct link_map *)*cookie;
    const char *file = basename(name);

    /* A library that is replaced late in a search keeps the other's $ORIGIN. */
    if (stage == LA_SER_ORIG && strcmp(name, "libweft.so.1") == 0) {
        return beside_us("../libweft.so.1");
    }

    /* Compiler wrappers link these into C programs too, which run without them. */
    const bool optional =
        strcmp(file, "libmpifort.so.12") == 0 || strcmp(file, "libmpichfort.so.12") == 0;
    if (optional && stage == LA_SER_DEFAULT && access(name, F_OK) != 0 && !uses_fortran(asker)) {
        return beside_us("mpich/libmpi.so.12");
    }

    const char *version = version_in(file);
    if (!version) { return (char *)name; }

    /* A program that opens a name without a version means the file that it is a link to. */
    char target[PATH_MAX];
    if (!*version) {
        if (file == name || !realpath(name, target)) { return (char *)name; }
        file = basename(target);
        version = version_in(file);
        if (!version || !*version) { return (char *)name; }
    }

    const Replacement *replacement = replacement_for(file);
    if (!replacement) {
        refuse(asker, file, "whose ABI Weft does not have; ", "rebuild it with weftcc");
    }
    char *path = beside_us(replacement->ours);
    if (access(path, R_OK) != 0) {
        refuse(asker, file, "but Weft was built without ", replacement->package);
    }
    return path;
}
