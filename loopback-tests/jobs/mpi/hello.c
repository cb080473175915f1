/* Prints which MPI library it runs on. It is valid C and C++. */
#include <mpi.h>

#include <stdio.h>

int main(int argc, char **argv) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank = 0, one = 1, ranks = 0, length = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Get_library_version(version, &length);
    if (rank == 0) { printf("%d ranks on %s\n", ranks, version); }
    return MPI_Finalize();
}
