/* A stream of 8 B messages between two ranks, for callgrind to count. No call waits, so the counts of
 * the counted_ functions repeat. Any MPI's compiler builds it. */
#define _POSIX_C_SOURCE 200809L

#include <mpi.h>

#include <time.h>

enum { windows = 200, window = 50 };

static double values[window];
static MPI_Request requests[window];
static MPI_Status statuses[window];

static void counted_sends(void) {
    for (int i = 0; i < window; ++i) {
        MPI_Isend(&values[i], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(window, requests, statuses);
}

static void counted_posts(void) {
    for (int i = 0; i < window; ++i) {
        MPI_Irecv(&values[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
}

static void counted_arrivals(void) { MPI_Waitall(window, requests, statuses); }

/* Lets the other rank get ahead. */
static void nap(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

int main(int argc, char **argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Sendrecv_replace(values, 1, MPI_DOUBLE, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD, statuses);
    for (int i = 0; i < windows; ++i) {
        if (rank == 1) { counted_posts(); }
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            nap(5);
            counted_sends();
        } else {
            nap(20);
            counted_arrivals();
        }
    }
    return MPI_Finalize();
}
