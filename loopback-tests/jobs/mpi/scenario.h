/* Scenarios are MPI programs for any number of ranks from two up. They use nothing of Weft's, so the
 * same binary runs on other libraries too, except for the suite weft_only, which needs more than they
 * all offer. */
#ifndef SCENARIO_H
#define SCENARIO_H

#define _GNU_SOURCE
#include <mpi.h>

#include <stdlib.h>
#include <string.h>

extern int rank, size, left, right;
extern char *program;

enum { patience_ms = 30000 };

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

/* Not const in the standard's prototypes, but never written. */
#define INTS(...) ((int[]){__VA_ARGS__})

void add_scenario(const char *suite, const char *name, void (*run)(void));
void check(int holds, const char *what, const char *file, int line);
int class_of(int code);
int says(int code, const char *words); /* Whether its text has them. */
int count_of(const MPI_Status *status, MPI_Datatype type);
int has_hint(MPI_Info info, const char *key, const char *value);

/* One rank stays outside MPI until another tells it, through a file in HOME, to go on. */
void compute_until_told(void);
void tell_peer(void);

/* An int, a gap, an int: the smallest datatype that is not contiguous. Its extent is three ints. */
MPI_Datatype gapped_type(void);

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_INTS(array, ...) CHECK(memcmp(array, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)) == 0)
#define RAISES(error, call) CHECK(class_of(call) == (error))

#define SCENARIO(suite, name)                                                                          \
    static void name(void);                                                                            \
    __attribute__((constructor)) static void add_##name(void) { add_scenario(#suite, #name, name); }   \
    static void name(void)

#endif
