/* Part of mpi.h: the functions that Weft does not implement. There are none. */
