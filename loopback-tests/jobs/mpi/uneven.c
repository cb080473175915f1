/* Rank 1 is late for a ring, and the last rank for an allreduce. The argument is the number of rounds.
 */
#include <mpi.h>

#include <stdlib.h>
#include <threads.h>

static void work(int milliseconds) {
    thrd_sleep(&(struct timespec){.tv_nsec = milliseconds * 1000000L}, NULL);
}

int main(int argc, char **argv) {
    static double values[1000];
    int rank = 0, size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < atoi(argv[1]); ++round) {
        if (rank == 1) { work(100); }
        MPI_Sendrecv_replace(values, 100, MPI_DOUBLE, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == size - 1) { work(400); }
        MPI_Allreduce(MPI_IN_PLACE, values, 1000, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
