// Selects the ABI. Everything that includes this is compiled once for each.
#pragma once

#include <weft/weft.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#pragma GCC visibility push(default)
#ifdef WEFT_MPICH_ABI

// Types and values come from MPICH's header. Functions come from our tables, which have MPI-5's too.
#define MPICH_SKIP_MPICXX
#define MPICH_SUPPRESS_PROTOTYPES
#define MPIO_INCLUDE
enum QMPI_Functions_enum : int;
#include <mpi.h>

// What later MPICH headers added to the ABI.
#ifndef MPI_BUFFER_AUTOMATIC
#define MPI_BUFFER_AUTOMATIC ((void *)-2)
#endif
#ifndef MPI_COMM_TYPE_RESOURCE_GUIDED
#define MPI_COMM_TYPE_RESOURCE_GUIDED 4
#endif
#ifndef MPI_ERR_ERRHANDLER
#define MPI_ERR_ERRHANDLER 80
#endif
#ifndef MPI_ERR_ABI
#define MPI_ERR_ABI 81
#endif
#ifndef MPI_LOGICAL1
#undef MPI_INTEGER16
#define MPI_INTEGER16 0x4c001032
#define MPI_REAL2 0x4c000226
#define MPI_COMPLEX4 0x4c00042e
#define MPI_LOGICAL1 0x4c000147
#define MPI_LOGICAL2 0x4c000248
#define MPI_LOGICAL4 0x4c000449
#define MPI_LOGICAL8 0x4c00084a
#define MPI_LOGICAL16 0x4c00104b
#endif

extern "C" {
int MPIR_Dup_fn(MPI_Comm, int, void *, void *, void *, int *);
#include "include/weft_mpi_functions.h"
#include "include/weft_mpi_unsupported.h"
}

#else
#include "include/mpi.h"
#endif
#pragma GCC visibility pop

namespace weft::mpi {

/// A handle is an int in one ABI and a pointer in the other. In both, its value fits an int.
template <class Handle> uintptr_t bits(Handle handle) {
    if constexpr (std::is_same_v<Handle, int>) { return (unsigned)(uintptr_t)handle; }
    return (uintptr_t)handle;
}

template <class Handle> Handle from_bits(uintptr_t value) { return (Handle)value; }

} // namespace weft::mpi
