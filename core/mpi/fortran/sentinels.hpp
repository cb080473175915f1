// Fortran's special arguments, which are known by their addresses. Each is a common block, under the
// name that Open MPI gives it, so that one binding serves both ABIs.
#pragma once

#include "abi/abi.hpp"

extern "C" {
#pragma GCC visibility push(default)
extern int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_buffer_automatic_;
extern int mpi_fortran_errcodes_ignore_, mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
extern char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
extern int mpi_fortran_status_ignore_[sizeof(MPI_Status) / sizeof(int)];
extern int mpi_fortran_statuses_ignore_[sizeof(MPI_Status) / sizeof(int)];
#pragma GCC visibility pop
}
