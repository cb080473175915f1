/* The variables that binaries of the MPICH ABI import, and the Fortran libraries of MPICH and Intel
 * MPI. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

#pragma GCC visibility push(default)
#include <mpi.h>

static int unweighted, no_weights;
int *const MPI_UNWEIGHTED = &unweighted;
int *const MPI_WEIGHTS_EMPTY = &no_weights;

static int all_handles;
MPI_T_pvar_handle const MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)&all_handles;

int MPIR_Dup_fn(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep) {
    (void)comm, (void)key, (void)state;
    *(void **)copy = value;
    *keep = 1;
    return MPI_SUCCESS;
}

/* ---- Fortran ---- */

int MPIR_fortran_true = 1, MPIR_fortran_false;
int MPII_F_TRUE = 1, MPII_F_FALSE;

int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
/* MPICH 4.0's library has these too, and may come first, but leaves them to be set. */
void *MPIR_C_MPI_UNWEIGHTED, *MPIR_C_MPI_WEIGHTS_EMPTY;
__attribute__((constructor)) static void set_weights(void) {
    MPIR_C_MPI_UNWEIGHTED = &unweighted;
    MPIR_C_MPI_WEIGHTS_EMPTY = &no_weights;
}

MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ[1];
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

/* The common blocks of Intel's mpif.h, and where its library looks for their members. */
int mpipriv1_[7], mpipriv2_[6], mpifcmb5_, mpifcmb9_, mpifcmba_;
char mpiprivc_[2];
void *MPIR_F_MPI_BOTTOM = &mpipriv1_[0], *MPIR_F_MPI_IN_PLACE = &mpipriv1_[1];
MPI_Fint *MPI_F_STATUS_IGNORE = &mpipriv1_[2];
MPI_Fint *MPI_F_STATUSES_IGNORE = &mpipriv2_[0], *MPI_F_ERRCODES_IGNORE = &mpipriv2_[5];
void *MPIR_F_MPI_UNWEIGHTED = &mpifcmb5_, *MPIR_F_MPI_WEIGHTS_EMPTY = &mpifcmb9_;
void *MPIR_F_MPI_BUFFER_AUTOMATIC = &mpifcmba_;
void *MPI_F_ARGVS_NULL = &mpiprivc_[0];

/* Intel's library calls this to set those. MPICH's has a function of this name itself, which ours must
 * not hide when it comes first in the linker's order. */
void mpirinitf_(void) {
    Dl_info caller;
    if (!dladdr(__builtin_return_address(0), &caller)) { return; }
    void *library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) { return; }
    const union {
        void *address;
        void (*call)(void);
    } own = {dlsym(library, "mpirinitf_")};
    Dl_info holder;
    if (own.address && dladdr(own.address, &holder) && holder.dli_fbase == caller.dli_fbase) {
        own.call();
    }
    dlclose(library);
}

void *impi_malloc(size_t size) { return malloc(size); }
void *impi_realloc(void *memory, size_t size) { return realloc(memory, size); }
void impi_free(void *memory) { free(memory); }
