/* The cases of `compare` that set something up first: datatypes, persistent requests and topologies. */
#include <mpi.h>
#include <stddef.h>

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

#include "mpi_cases.h"

/* ---- Derived datatypes, passed round a ring. Each picks runs of doubles at a stride. ---- */

enum { COLUMNS = 16, LONGEST_EDGE = 256, FIELDS = 3 };

static MPI_Datatype shape;
static struct {
    int runs, length, stride;
} picked;

static void column(int count) {
    picked.runs = count, picked.length = 1, picked.stride = COLUMNS;
    MPI_Type_vector(count, 1, COLUMNS, MPI_DOUBLE, &shape);
    MPI_Type_commit(&shape);
}

/* The face across the middle dimension, whose rows are contiguous. */
static void face(int count) {
    int edge = 1;
    while ((edge + 1) * (edge + 1) <= count && edge < LONGEST_EDGE) { ++edge; }
    picked.runs = picked.length = edge, picked.stride = edge * edge;
    MPI_Type_create_subarray(3, (int[]){edge, edge, edge}, (int[]){edge, 1, edge}, (int[]){0, 0, 0},
                             MPI_ORDER_C, MPI_DOUBLE, &shape);
    MPI_Type_commit(&shape);
}

static void structs(int count) {
    typedef struct {
        double place[FIELDS];
        int number;
    } Particle;
    picked.length = FIELDS, picked.stride = sizeof(Particle) / sizeof(double);
    picked.runs = (count + picked.stride - 1) / picked.stride;
    MPI_Datatype one = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, (int[]){FIELDS, 1}, (MPI_Aint[]){0, offsetof(Particle, number)},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &one);
    MPI_Type_contiguous(picked.runs, one, &shape);
    MPI_Type_free(&one);
    MPI_Type_commit(&shape);
}

static void swap_shapes(int count, long turns) {
    (void)count;
    for (long turn = 0; turn < turns; ++turn) {
        MPI_Sendrecv(outgoing, 1, shape, (rank + 1) % ranks, 0, incoming, 1, shape, behind(), 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void check_shape(int count) {
    (void)count;
    for (size_t run = 0; run < (size_t)picked.runs; ++run) {
        expect_from(behind(), incoming, run * picked.stride, run * picked.stride + picked.length);
    }
    MPI_Type_free(&shape);
}

/* ---- Persistent requests ---- */

enum { SETTLING_STARTS = 32 };

static MPI_Request requests[2];
static int request_count;

static void restart(int count, long turns) {
    (void)count;
    MPI_Status statuses[2];
    for (long turn = 0; turn < turns; ++turn) {
        MPI_Startall(request_count, requests);
        MPI_Waitall(request_count, requests, statuses);
    }
}

static void plan_swap(int count) {
    MPI_Recv_init(incoming, count, MPI_DOUBLE, behind(), 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(outgoing, count, MPI_DOUBLE, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
    request_count = 2;
}

static void plan_allreduce(int count) {
    MPI_Allreduce_init(outgoing, incoming, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[0]);
    request_count = 1;
    // An MPI may set itself up in a new request's first starts, which is not what is timed here.
    restart(count, 1 + SETTLING_STARTS / (1 + count / 4096));
}

static void check_planned_swap(int count) {
    expect_from(behind(), incoming, 0, count);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void check_planned_allreduce(int count) {
    check_allreduce(count);
    MPI_Request_free(&requests[0]);
}

/* ---- Neighbours on a periodic line ---- */

static MPI_Comm ring;

static void make_ring(int count) {
    (void)count;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){1}, 0, &ring);
}

static void neighbours(int count, long turns) {
    for (long turn = 0; turn < turns; ++turn) {
        MPI_Neighbor_allgather(outgoing, count, MPI_DOUBLE, incoming, count, MPI_DOUBLE, ring);
    }
}

static void check_neighbours(int count) {
    expect_from(behind(), incoming, 0, count);
    expect_from((rank + 1) % ranks, incoming + count, 0, count);
    MPI_Comm_free(&ring);
}

const Case pattern_cases[] = {
    {"column", swap_shapes, check_shape, 1, column, COLUMNS},
    {"face", swap_shapes, check_shape, 1, face, LONGEST_EDGE},
    {"structs", swap_shapes, check_shape, 1, structs, FIELDS + 1},
    {"persistent-swap", restart, check_planned_swap, 1, plan_swap, 1},
    {"persistent-allreduce", restart, check_planned_allreduce, 1, plan_allreduce, 1},
    {"neighbours", neighbours, check_neighbours, 1, make_ring, 2},
    {0},
};
