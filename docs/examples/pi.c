/* An MPI program: each rank integrates a share of 4 / (1 + x^2) from 0 to 1.
 *
 *     weftcc pi.c -o pi && weftrun -n 2 ./pi */
#include <mpi.h>
#include <stdio.h>

enum { STEPS = 1000000 };

int main(int argc, char **argv) {
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    double area = 0;
    for (int step = rank; step < STEPS; step += size) {
        const double x = (step + 0.5) / STEPS;
        area += 4 / (1 + x * x) / STEPS;
    }
    MPI_Allreduce(MPI_IN_PLACE, &area, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) { printf("pi is %.10f, by %d ranks\n", area, size); }
    return MPI_Finalize();
}
