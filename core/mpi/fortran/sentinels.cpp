// They are in the C library, where a program with parts in C looks for the statuses.
#include "sentinels.hpp"

// gfortran aligns a common block for vectors.
#define BLOCK [[gnu::aligned(32)]]

extern "C" {
#pragma GCC visibility push(default)
BLOCK int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_buffer_automatic_;
BLOCK int mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
BLOCK char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
BLOCK int mpi_fortran_status_ignore_[sizeof(MPI_Status) / sizeof(int)];
BLOCK int mpi_fortran_statuses_ignore_[sizeof(MPI_Status) / sizeof(int)];

MPI_Fint *MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_;
MPI_Fint *MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
MPI_F08_status *MPI_F08_STATUS_IGNORE = reinterpret_cast<MPI_F08_status *>(mpi_fortran_status_ignore_);
MPI_F08_status *MPI_F08_STATUSES_IGNORE =
    reinterpret_cast<MPI_F08_status *>(mpi_fortran_statuses_ignore_);
#pragma GCC visibility pop
}
