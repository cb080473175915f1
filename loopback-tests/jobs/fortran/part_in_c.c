#include <mpi.h>

/* An attribute that Fortran set, plus the tag in Fortran's status. */
int read_in_c(MPI_Fint comm, int key, const MPI_F08_status *given) {
    MPI_Aint *value = 0;
    int found = 0;
    MPI_Status status;
    MPI_Comm_get_attr(MPI_Comm_f2c(comm), key, (void *)&value, &found);
    MPI_Status_f082c(given, &status);
    return found && given != MPI_F08_STATUS_IGNORE ? (int)*value + status.MPI_TAG : -1;
}
