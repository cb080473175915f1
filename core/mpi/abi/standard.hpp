// The MPI-5 standard ABI. Each ABI's header defines the names that this one does.
#pragma once

#include <cstdint>
#include <cstring>

#pragma GCC visibility push(default)
#include "include/mpi.h"
#pragma GCC visibility pop

namespace weft::mpi {

/// What MPI_Abi_get_version gives.
inline constexpr int abi_version = MPI_ABI_VERSION, abi_subversion = MPI_ABI_SUBVERSION;

inline constexpr const char *abi_name = "the standard ABI";

/// A number that few predefined handles of a kind share.
inline uint8_t slot_of(MPI_Datatype handle) { return reinterpret_cast<uintptr_t>(handle); }
inline uint8_t slot_of(MPI_Op handle) { return reinterpret_cast<uintptr_t>(handle); }

// The hidden part of a status: the size in bytes, and whether the request was cancelled.

inline bool was_cancelled(const MPI_Status &status) { return status.MPI_internal[2]; }

inline uint64_t status_size(const MPI_Status &status) {
    uint64_t size;
    memcpy(&size, status.MPI_internal, sizeof size);
    return size;
}

inline void set_hidden(MPI_Status &status, uint64_t size, bool cancelled) {
    memcpy(status.MPI_internal, &size, sizeof size);
    status.MPI_internal[2] = cancelled;
}

} // namespace weft::mpi
