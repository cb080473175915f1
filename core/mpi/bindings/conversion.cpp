// Handles and statuses as integers. Every handle's value already fits one.
#include "base/arguments.hpp"

#include <cstring>

namespace weft::mpi {
namespace {

void copy_status(const void *from, void *to) {
    memcpy(not_null(to, "status"), not_null(from, "status"), sizeof(MPI_Status));
}

int to_integer(auto handle) { return static_cast<int>(bits(handle)); }
template <class Handle> Handle from_integer(int value) { return from_bits<Handle>(bits(value)); }

} // namespace
} // namespace weft::mpi

#include "bindings/conversion.inc"
