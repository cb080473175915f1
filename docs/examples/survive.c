/* Sums a series in steps, loses ranks on the way, and still gets the right answer.
 *
 *   weftrun --keep-going -n 8 survive SEED
 *
 * A step counts once the ranks agree that it went well for all. Otherwise the survivors shrink the
 * communicator, and share that step's work anew. */
#define _DEFAULT_SOURCE
#include <mpi.h>

#include <mpi-ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

enum { STEPS = 100, TERMS = 20000 };

static long my_part(int step, MPI_Comm comm) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    long sum = 0;
    for (int term = rank; term < TERMS; term += size) { sum += (long)step * TERMS + term; }
    return sum;
}

/* The same on every survivor, whoever dies meanwhile. */
static int take_step(int step, MPI_Comm comm, long *sum) {
    const long part = my_part(step, comm);
    int well = MPI_Allreduce(&part, sum, 1, MPI_LONG, MPI_SUM, comm) == MPI_SUCCESS;
    if (!well) { MPIX_Comm_revoke(comm); } /* So that nobody goes on waiting for this rank. */
    return MPIX_Comm_agree(comm, &well) == MPI_SUCCESS && well;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    /* About half of the ranks set an alarm that kills them, close together so that deaths overlap. */
    const long seed = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    srandom(seed * size + rank);
    int last_step = rank != size - 1 && random() % 2 ? (int)(seed % 50 + random() % 4) : -1;
    const struct itimerval soon = {.it_value.tv_usec = 1 + random() % 1000};

    long total = 0;
    for (int step = 0; step < STEPS;) {
        if (step == last_step) {
            setitimer(ITIMER_REAL, &soon, NULL);
            last_step = -1;
        }
        long sum;
        if (take_step(step, comm, &sum)) {
            total += sum;
            ++step;
            continue;
        }
        MPI_Comm survivors;
        if (MPIX_Comm_shrink(comm, &survivors) != MPI_SUCCESS) { return 1; }
        MPI_Comm_free(&comm);
        comm = survivors;
    }

    MPI_Comm_size(comm, &size);
    MPI_Comm_free(&comm);
    const int error = MPI_Finalize();
    printf("rank %d of %d survivors has the sum %ld\n", rank, size, total);
    return error;
}
