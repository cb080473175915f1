/* The one-sided cases of `compare`. Rank 0 works on the memory of rank 1, which waits inside MPI. Each
 * operation is followed by a flush, or by a fence. */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "mpi_cases.h"

static MPI_Win window;
static double *exposed;
static double *created; /* The same, if it is this program's to free. */
static long operations;

/* Each kind of access finds a state from which its result can be checked. */
static void begin(int count) {
    for (int i = 0; i < count; ++i) { exposed[i] = datum(rank, i); }
    operations = 0;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void allocate(int count) {
    MPI_Win_allocate(count * (MPI_Aint)sizeof(double), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed,
                     &window);
    begin(count);
}

static void create(int count) {
    exposed = created = aligned_alloc(4096, (count * sizeof(double) / 4096 + 1) * 4096);
    MPI_Win_create(exposed, count * (MPI_Aint)sizeof(double), 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                   &window);
    begin(count);
}

static void end(void) {
    MPI_Win_free(&window);
    free(created);
    created = NULL;
}

static inline void passively(void (*access)(int), int count, long turns) {
    operations += turns;
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        for (long turn = 0; turn < turns; ++turn) {
            access(count);
            MPI_Win_flush(1, window);
        }
        MPI_Win_unlock(1, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void put_once(int count) {
    MPI_Put(outgoing, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, window);
}
static void get_once(int count) {
    MPI_Get(incoming, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, window);
}

static void fetch_once(int count) {
    static const int64_t one = 1;
    (void)count;
    MPI_Fetch_and_op(&one, incoming, MPI_INT64_T, 1, 0, MPI_SUM, window);
}

static void accumulate_once(int count) {
    MPI_Accumulate(outgoing, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, MPI_SUM, window);
}

static void put(int count, long turns) { passively(put_once, count, turns); }
static void get(int count, long turns) { passively(get_once, count, turns); }
static void fetch_add(int count, long turns) { passively(fetch_once, count, turns); }
static void accumulate(int count, long turns) { passively(accumulate_once, count, turns); }

static void fenced_put(int count, long turns) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    for (long turn = 0; turn < turns; ++turn) {
        if (rank == 0) { put_once(count); }
        MPI_Win_fence(turn + 1 < turns ? 0 : MPI_MODE_NOSUCCEED, window);
    }
}

static void check_put(int count) {
    expect_from(0, exposed, 0, count);
    end();
}

static void check_get(int count) {
    expect_from(1, incoming, 0, rank == 0 ? count : 0);
    end();
}

static void check_fetch_add(int count) {
    const double first = datum(1, 0);
    int64_t before = 0;
    int64_t after = 0;
    memcpy(&before, &first, sizeof before);
    memcpy(&after, rank == 0 ? incoming : exposed, count * sizeof(double));
    expect(after - before == operations - (rank == 0));
    end();
}

static void check_accumulate(int count) {
    for (int i = 0; rank == 1 && i < count; ++i) {
        expect(exposed[i] == datum(1, i) + (double)operations * datum(0, i));
    }
    end();
}

const Case window_cases[] = {
    {"allocated-put", put, check_put, 1, allocate, 1},
    {"allocated-get", get, check_get, 1, allocate, 1},
    {"allocated-fetch-add", fetch_add, check_fetch_add, 1, allocate, 1},
    {"allocated-accumulate", accumulate, check_accumulate, 1, allocate, 1},
    {"allocated-fenced-put", fenced_put, check_put, 1, allocate, 1},
    {"created-put", put, check_put, 1, create, 1},
    {"created-get", get, check_get, 1, create, 1},
    {"created-fetch-add", fetch_add, check_fetch_add, 1, create, 1},
    {"created-accumulate", accumulate, check_accumulate, 1, create, 1},
    {"created-fenced-put", fenced_put, check_put, 1, create, 1},
    {0},
};
