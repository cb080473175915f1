// The ABI of MPICH and Intel MPI. See standard.hpp for what the names mean.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
// Types and values come from MPICH's header. Functions come from our tables, which have MPI-5's too.
#define MPICH_SKIP_MPICXX
#define MPICH_SUPPRESS_PROTOTYPES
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
#include "include/weft_mpi_extensions.h"
#include "include/weft_mpi_functions.h"
}
#pragma GCC visibility pop

namespace weft::mpi {

inline constexpr int abi_version = -1, abi_subversion = -1;

inline constexpr const char *abi_name = "MPICH's ABI";

inline uint8_t slot_of(int handle) {
    const unsigned value = handle;
    return value | (value >> 24 & 0x80);
}

inline bool was_cancelled(const MPI_Status &status) { return status.count_hi_and_cancelled & 1; }

inline uint64_t status_size(const MPI_Status &status) {
    return static_cast<uint32_t>(status.count_lo) |
           uint64_t{static_cast<uint32_t>(status.count_hi_and_cancelled) >> 1} << 32;
}

inline void set_hidden(MPI_Status &status, uint64_t size, bool cancelled) {
    status.count_lo = static_cast<int>(size);
    status.count_hi_and_cancelled = static_cast<int>(size >> 32 << 1 | cancelled);
}

} // namespace weft::mpi
