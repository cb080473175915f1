/* Programs written for Open MPI include this for the MPIX_ names, which mpi.h has here. */
#include "mpi.h"
