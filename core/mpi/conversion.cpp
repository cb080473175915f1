// Handles and statuses as integers. Every handle's value already fits one.
#include "entry.hpp"

#include <cstring>

namespace weft::mpi {
namespace {

void copy_status(const void *from, void *to) {
    memcpy(not_null(to, "status"), not_null(from, "status"), sizeof(MPI_Status));
}

} // namespace

#undef WEFT_MPI_CONVERT
#define WEFT_MPI_CONVERT(result, name, parameter)                                                      \
    WEFT_EXPORT(result, name, parameter value) { return from_bits<result>(bits(value)); }

WEFT_MPI_HANDLES

} // namespace weft::mpi
