/* What the cases of `compare` share. */
#ifndef MPI_CASES_H
#define MPI_CASES_H

#include <stddef.h>

/* A case makes `turns` turns with `count` doubles, and has a check of what the last one left. */
typedef struct {
    const char *name;
    void (*run)(int count, long turns);
    void (*check)(int count);
    int per_turn; /* The time of a turn is divided by this. */
    void (*prepare)(int count);
    int blocks; /* Each buffer holds so many times `count`. */
} Case;

enum { EACH_RANK = -1 }; /* For `blocks`. */

/* A case without a name ends each. */
extern const Case collective_cases[];
extern const Case pattern_cases[];
extern const Case window_cases[];
extern const Case file_cases[];

extern int rank;
extern int ranks;
extern double *outgoing; /* Holds datum(rank, index). */
extern double *incoming; /* Holds zeros. */

double datum(int owner, size_t index);
void write_outgoing(size_t count);
int behind(void); /* This rank's neighbour in a ring. */
void expect(int condition);
void expect_from(int owner, const double *data, size_t first, size_t end);
void check_allreduce(int count);

#endif
