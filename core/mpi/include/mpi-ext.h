/* Programs written for Open MPI include this for the MPIX_ names, which mpi.h has here. */
#include "mpi.h"

/* Programs test this before they use failure mitigation. */
#define OMPI_HAVE_MPI_EXT_FTMPI 1
