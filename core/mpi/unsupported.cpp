// The entry points of weft_mpi_unsupported.h.
#include "entry.hpp"

namespace weft::mpi {
namespace {

// A function that has a parameter of this name hides it.
const MPI_Comm comm = MPI_COMM_NULL;

[[gnu::noinline]] int raise_unsupported(const char *function, MPI_Comm on) {
    try {
        fail(MPI_ERR_UNSUPPORTED_OPERATION, "Weft has no one-sided communication, I/O, sessions, "
                                            "partitioned communication or tools interface");
    } catch (...) { return raise_current(function, on); }
}

} // namespace

#undef WEFT_MPI_AS
#define WEFT_MPI_AS(name, code, ...)                                                                   \
    WEFT_EXPORT(int, name, __VA_ARGS__) { return raise_unsupported("MPI_" #name, comm); }

// The tables name only the parameters that are used here, except for those shared with other kinds.
#pragma GCC diagnostic ignored "-Wunused-parameter"

WEFT_MPI_UNSUPPORTED

} // namespace weft::mpi
