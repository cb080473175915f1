// The functions that the tables mark as unsupported.
#include "error.hpp"

namespace weft::mpi {
namespace {

[[gnu::noinline]] int raise_unsupported(const char *function, MPI_Comm comm) {
    try {
        fail(MPI_ERR_UNSUPPORTED_OPERATION, "Weft does not implement this function");
    } catch (...) { return raise_current(function, comm); }
}

} // namespace
} // namespace weft::mpi

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#include "base/unsupported.inc"
#pragma GCC diagnostic pop
