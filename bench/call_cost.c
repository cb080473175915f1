/* Prints the nanoseconds of one MPI call, when a rank sends itself messages. Any MPI's compiler builds
 * it. */
#include <mpi.h>

#include <stdio.h>

enum { batches = 50, rounds = 20000, calls_in_round = 3 };

int main(int argc, char **argv) {
    double sent = 0, got = 0, least = 1e9;
    MPI_Init(&argc, &argv);
    for (int batch = 0; batch < batches; ++batch) {
        const double start = MPI_Wtime();
        for (int round = 0; round < rounds; ++round) {
            MPI_Request request;
            MPI_Irecv(&got, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
            MPI_Send(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        const double seconds = MPI_Wtime() - start;
        if (seconds < least) { least = seconds; }
    }
    printf("%.1f\n", least * 1e9 / rounds / calls_in_round);
    return MPI_Finalize();
}
