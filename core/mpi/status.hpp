// The hidden part of a status: the size in bytes, and whether the request was cancelled.
#pragma once

#include "abi.hpp"

#include <cstring>

namespace weft::mpi {

#ifdef WEFT_MPICH_ABI

inline bool was_cancelled(const MPI_Status &status) { return status.count_hi_and_cancelled & 1; }

inline uint64_t status_size(const MPI_Status &status) {
    return static_cast<uint32_t>(status.count_lo) |
           uint64_t{static_cast<uint32_t>(status.count_hi_and_cancelled) >> 1} << 32;
}

inline void set_hidden(MPI_Status &status, uint64_t size, bool cancelled) {
    status.count_lo = static_cast<int>(size);
    status.count_hi_and_cancelled = static_cast<int>(size >> 32 << 1 | cancelled);
}

#else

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

#endif

inline constexpr weft_status empty_status = {MPI_ANY_SOURCE, MPI_ANY_TAG, WEFT_SUCCESS, 0, 0};
inline constexpr weft_status proc_null_status = {MPI_PROC_NULL, MPI_ANY_TAG, WEFT_SUCCESS, 0, 0};

inline bool wanted(const MPI_Status *status) { return status && status != MPI_STATUS_IGNORE; }

/// MPI_ERROR is left alone, as the standard asks.
inline void set_status(MPI_Status *status, const weft_status &from) {
    if (!wanted(status)) { return; }
    status->MPI_SOURCE = from.source;
    status->MPI_TAG = from.tag;
    set_hidden(*status, from.size, from.cancelled);
}

} // namespace weft::mpi
