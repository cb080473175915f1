/* Part of mpi.h: the types of the extensions that Weft shares with MPICH. */
#ifndef WEFT_MPI_EXTENSIONS_H
#define WEFT_MPI_EXTENSIONS_H

typedef void MPIX_Destructor_function(void *state);
typedef void MPIX_User_function_x(void *in, void *inout, MPI_Count count, MPI_Datatype type,
                                  void *state);
typedef void MPIX_Comm_errhandler_function_x(MPI_Comm, int code, void *state);
typedef void MPIX_File_errhandler_function_x(MPI_File, int code, void *state);
typedef void MPIX_Session_errhandler_function_x(MPI_Session, int code, void *state);
typedef void MPIX_Win_errhandler_function_x(MPI_Win, int code, void *state);

#if defined(__GNUC__)
#define WEFT_MPI_REMOVED(successor) __attribute__((__deprecated__("MPI-3 removed it; use " successor)))
#else
#define WEFT_MPI_REMOVED(successor)
#endif

#endif
