/* What the scenarios share. */
#include "scenario.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int rank, size, left, right;

void check(int holds, const char *what, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: rank %d: %s\n", file, line, rank, what);
        exit(99);
    }
}

int class_of(int code) {
    MPI_Error_class(code, &code);
    return code;
}

int says(int code, const char *words) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    return strstr(text, words) != NULL;
}

int count_of(const MPI_Status *status, MPI_Datatype type) {
    int count = 0;
    MPI_Get_count(status, type, &count);
    return count;
}

int has_hint(MPI_Info info, const char *key, const char *value) {
    char text[MPI_MAX_INFO_VAL + 1];
    int found = 0;
    MPI_Info_get(info, key, MPI_MAX_INFO_VAL, text, &found);
    return found && strcmp(text, value) == 0;
}

MPI_Datatype gapped_type(void) {
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static const char *next_event(void) {
    static char path[4096];
    static int events;
    snprintf(path, sizeof path, "%s/event-%d", getenv("HOME"), events++);
    return path;
}

void tell_peer(void) { CHECK(close(creat(next_event(), 0600)) == 0); }

void compute_until_told(void) {
    const char *event = next_event();
    for (int waited = 0; access(event, F_OK) != 0; ++waited) {
        CHECK(waited < patience_ms);
        usleep(1000);
    }
}
