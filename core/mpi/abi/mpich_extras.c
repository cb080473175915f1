/* What binaries of the MPICH ABI import besides MPI-5's functions: variables, and the functions that
 * MPI-3 removed. */
#pragma GCC visibility push(default)
#include <mpi.h>

static int unweighted, no_weights;
int *const MPI_UNWEIGHTED = &unweighted;
int *const MPI_WEIGHTS_EMPTY = &no_weights;

static int all_handles;
MPI_T_pvar_handle const MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)&all_handles;

static MPI_Fint ignored_status, ignored_statuses;
MPI_Fint *MPI_F_STATUS_IGNORE = &ignored_status;
MPI_Fint *MPI_F_STATUSES_IGNORE = &ignored_statuses;

static MPI_F08_status ignored_f08_status, ignored_f08_statuses;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &ignored_f08_status;
MPI_F08_status *MPI_F08_STATUSES_IGNORE = &ignored_f08_statuses;

int MPIR_Dup_fn(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
    (void)comm, (void)key, (void)state;
    *(void **)copy = value;
    *keep = 1;
    return MPI_SUCCESS;
}

#define REMOVED(name, call, ...)                                                                       \
    int PMPI_##name(__VA_ARGS__) { return call; }                                                      \
    int MPI_##name(__VA_ARGS__) __attribute__((weak, alias("PMPI_" #name)));

static int upper_bound(MPI_Datatype type, MPI_Aint *ub) {
    MPI_Aint lb = 0;
    const int code = PMPI_Type_get_extent(type, &lb, ub);
    if (code == MPI_SUCCESS) { *ub += lb; }
    return code;
}

/* clang-format off */
REMOVED(Address, PMPI_Get_address(location, address), void *location, MPI_Aint *address)
REMOVED(Errhandler_create, PMPI_Comm_create_errhandler(function, handler),
        MPI_Comm_errhandler_function *function, MPI_Errhandler *handler)
REMOVED(Errhandler_get, PMPI_Comm_get_errhandler(comm, handler), MPI_Comm comm, MPI_Errhandler *handler)
REMOVED(Errhandler_set, PMPI_Comm_set_errhandler(comm, handler), MPI_Comm comm, MPI_Errhandler handler)
REMOVED(Type_extent, PMPI_Type_get_extent(type, &(MPI_Aint){0}, extent), MPI_Datatype type, MPI_Aint *extent)
REMOVED(Type_lb, PMPI_Type_get_extent(type, lb, &(MPI_Aint){0}), MPI_Datatype type, MPI_Aint *lb)
REMOVED(Type_ub, upper_bound(type, ub), MPI_Datatype type, MPI_Aint *ub)
REMOVED(Type_hvector, PMPI_Type_create_hvector(count, length, stride, old, type),
        int count, int length, MPI_Aint stride, MPI_Datatype old, MPI_Datatype *type)
REMOVED(Type_hindexed, PMPI_Type_create_hindexed(count, lengths, offsets, old, type),
        int count, int *lengths, MPI_Aint *offsets, MPI_Datatype old, MPI_Datatype *type)
REMOVED(Type_struct, PMPI_Type_create_struct(count, lengths, offsets, olds, type),
        int count, int *lengths, MPI_Aint *offsets, MPI_Datatype *olds, MPI_Datatype *type)
/* clang-format on */
