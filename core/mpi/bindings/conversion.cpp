// Handles and statuses as integers.
#include "base/arguments.hpp"

#include <cstring>

namespace weft::mpi {
namespace {

void copy_status(const void *from, void *to) {
    memcpy(not_null(to, "status"), not_null(from, "status"), sizeof(MPI_Status));
}

} // namespace
} // namespace weft::mpi

#include "bindings/conversion.inc"
