/* The collective cases of `compare`. A root moves on with each turn, or the calls would overlap. */
#include <mpi.h>
#include <stdlib.h>

#include "mpi_cases.h"

static int root;     /* Of the last turn. */
static int *counts;  /* Of each rank's block, for the calls that take a list; */
static int *offsets; /* and where it lies. */

static void list_blocks(int count) {
    free(counts);
    counts = calloc(2 * (size_t)ranks, sizeof *counts);
    expect(counts != NULL);
    offsets = counts + ranks;
    for (int i = 0; i < ranks; ++i) {
        counts[i] = count;
        offsets[i] = i * count;
    }
}

/* Defines the case `name`, whose turn is `call`. */
#define TURNS(name, call)                                                                              \
    static void name(int count, long turns) {                                                          \
        (void)count;                                                                                   \
        for (long turn = 0; turn < turns; ++turn) {                                                    \
            root = turn == 0 || root + 1 == ranks ? 0 : root + 1;                                      \
            call;                                                                                      \
        }                                                                                              \
    }

#define WORLD MPI_COMM_WORLD
#define REAL MPI_DOUBLE

TURNS(barrier, MPI_Barrier(WORLD))
TURNS(bcast, MPI_Bcast(rank == 0 ? outgoing : incoming, count, REAL, root, WORLD))
TURNS(gather, MPI_Gather(outgoing, count, REAL, incoming, count, REAL, root, WORLD))
TURNS(gatherv, MPI_Gatherv(outgoing, count, REAL, incoming, counts, offsets, REAL, root, WORLD))
TURNS(scatter, MPI_Scatter(outgoing, count, REAL, incoming, count, REAL, root, WORLD))
TURNS(scatterv, MPI_Scatterv(outgoing, counts, offsets, REAL, incoming, count, REAL, root, WORLD))
TURNS(allgather, MPI_Allgather(outgoing, count, REAL, incoming, count, REAL, WORLD))
TURNS(allgatherv, MPI_Allgatherv(outgoing, count, REAL, incoming, counts, offsets, REAL, WORLD))
TURNS(alltoall, MPI_Alltoall(outgoing, count, REAL, incoming, count, REAL, WORLD))
TURNS(alltoallv, MPI_Alltoallv(outgoing, counts, offsets, REAL, incoming, counts, offsets, REAL, WORLD))
TURNS(reduce, MPI_Reduce(outgoing, incoming, count, REAL, MPI_SUM, root, WORLD))
TURNS(allreduce, MPI_Allreduce(outgoing, incoming, count, REAL, MPI_SUM, WORLD))
TURNS(reduce_scatter, MPI_Reduce_scatter_block(outgoing, incoming, count, REAL, MPI_SUM, WORLD))
TURNS(scan, MPI_Scan(outgoing, incoming, count, REAL, MPI_SUM, WORLD))
TURNS(exscan, MPI_Exscan(outgoing, incoming, count, REAL, MPI_SUM, WORLD))

/* `incoming` is the sum over the first `owners` ranks, of their data from index `first` on. */
static void expect_sum(int owners, size_t first, int count) {
    int right = 1;
    for (int i = 0; i < count; ++i) {
        right &= 2 * incoming[i] == owners * (datum(0, first + i) + datum(owners - 1, first + i));
    }
    expect(right);
}

/* `incoming` has a block from each rank, of its data from index `first` on. */
static void expect_blocks(size_t first, int count) {
    for (int i = 0; i < count * ranks; ++i) {
        expect(incoming[i] == datum(i / count, first + i % count));
    }
}

static void check_bcast(int count) { expect_from(0, rank == 0 ? outgoing : incoming, 0, count); }
static void check_gather(int count) { expect_blocks(0, rank == root ? count : 0); }
static void check_allgather(int count) { expect_blocks(0, count); }
static void check_alltoall(int count) { expect_blocks((size_t)rank * count, count); }
static void check_reduce(int count) { expect_sum(ranks, 0, rank == root ? count : 0); }
void check_allreduce(int count) { expect_sum(ranks, 0, count); }
static void check_reduce_scatter(int count) { expect_sum(ranks, (size_t)rank * count, count); }
static void check_scan(int count) { expect_sum(rank + 1, 0, count); }
static void check_exscan(int count) { expect_sum(rank, 0, rank > 0 ? count : 0); }

static void check_scatter(int count) {
    for (int i = 0; i < count; ++i) { expect(incoming[i] == datum(root, (size_t)rank * count + i)); }
}

/* As a program does: it writes what it gives, and reads what it gets. */
static void fresh_allreduce(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        write_outgoing(count);
        allreduce(count, 1);
        check_allreduce(count);
    }
}

static void use_and_free(MPI_Comm comm, int count) {
    MPI_Allreduce(outgoing, incoming, count, REAL, MPI_SUM, comm);
    MPI_Comm_free(&comm);
}

static MPI_Comm duplicate(void) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    return comm;
}

static MPI_Comm reversed(void) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, 0, ranks - rank, &comm);
    return comm;
}

TURNS(dup_and_use, use_and_free(duplicate(), count))
TURNS(split_and_use, use_and_free(reversed(), count))

const Case collective_cases[] = {
    {"barrier", barrier, NULL, 1, NULL, 1},
    {"bcast", bcast, check_bcast, 1, NULL, 1},
    {"gather", gather, check_gather, 1, NULL, EACH_RANK},
    {"gatherv", gatherv, check_gather, 1, list_blocks, EACH_RANK},
    {"scatter", scatter, check_scatter, 1, NULL, EACH_RANK},
    {"scatterv", scatterv, check_scatter, 1, list_blocks, EACH_RANK},
    {"allgather", allgather, check_allgather, 1, NULL, EACH_RANK},
    {"allgatherv", allgatherv, check_allgather, 1, list_blocks, EACH_RANK},
    {"alltoall", alltoall, check_alltoall, 1, NULL, EACH_RANK},
    {"alltoallv", alltoallv, check_alltoall, 1, list_blocks, EACH_RANK},
    {"reduce", reduce, check_reduce, 1, NULL, 1},
    {"allreduce", allreduce, check_allreduce, 1, NULL, 1},
    {"fresh-allreduce", fresh_allreduce, check_allreduce, 1, NULL, 1},
    {"reduce-scatter", reduce_scatter, check_reduce_scatter, 1, NULL, EACH_RANK},
    {"scan", scan, check_scan, 1, NULL, 1},
    {"exscan", exscan, check_exscan, 1, NULL, 1},
    {"dup", dup_and_use, check_allreduce, 1, NULL, 1},
    {"split", split_and_use, check_allreduce, 1, NULL, 1},
    {0},
};
