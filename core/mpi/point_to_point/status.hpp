// From the statuses of Weft to those of MPI.
#pragma once

#include "abi/abi.hpp"

namespace weft::mpi {

inline constexpr weft_status empty_status = {
    .source = MPI_ANY_SOURCE, .tag = MPI_ANY_TAG, .error = WEFT_SUCCESS, .cancelled = 0, .size = 0};
inline constexpr weft_status proc_null_status = {
    .source = MPI_PROC_NULL, .tag = MPI_ANY_TAG, .error = WEFT_SUCCESS, .cancelled = 0, .size = 0};

inline bool wanted(const MPI_Status *status) { return status && status != MPI_STATUS_IGNORE; }

/// MPI_ERROR is left alone, as the standard asks.
inline void set_status(MPI_Status *status, const weft_status &from) {
    if (!wanted(status)) { return; }
    status->MPI_SOURCE = from.source;
    status->MPI_TAG = from.tag;
    set_hidden(*status, from.size, from.cancelled);
}

} // namespace weft::mpi
