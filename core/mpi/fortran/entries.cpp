// The procedures of Fortran, which the generator writes.
#include "callbacks.hpp"
#include "section.hpp"

namespace weft::mpi::fortran {
namespace {

int Sizeof(ptrdiff_t element_size, int *size) {
    *size = static_cast<int>(element_size);
    return MPI_SUCCESS;
}

/// The call itself is what keeps the compiler from moving accesses.
void F_sync_reg(void *) {}

} // namespace

extern "C" {
#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include "fortran/entries.inc"

// mpif.h, ours and Open MPI's, has a procedure for each type and rank.
#define SIZEOF(name, bytes)                                                                            \
    void pmpi_sizeof_##name##_(void *, int *size, int *ierror) { give(ierror, Sizeof(bytes, size)); }  \
    [[gnu::weak,                                                                                       \
      gnu::alias("pmpi_sizeof_" #name "_")]] decltype(pmpi_sizeof_##name##_) mpi_sizeof_##name##_;
// clang-format off
#define SIZEOF_ANY_RANK(type, n) \
    SIZEOF(type##_scalar, n) SIZEOF(type##_r1, n) SIZEOF(type##_r2, n) SIZEOF(type##_r3, n) \
    SIZEOF(type##_r4, n) SIZEOF(type##_r5, n) SIZEOF(type##_r6, n) SIZEOF(type##_r7, n) \
    SIZEOF(type##_r8, n) SIZEOF(type##_r9, n) SIZEOF(type##_r10, n) SIZEOF(type##_r11, n) \
    SIZEOF(type##_r12, n) SIZEOF(type##_r13, n) SIZEOF(type##_r14, n) SIZEOF(type##_r15, n)
SIZEOF_ANY_RANK(character, 1) SIZEOF_ANY_RANK(logical, 4)
SIZEOF_ANY_RANK(int8, 1) SIZEOF_ANY_RANK(int16, 2) SIZEOF_ANY_RANK(int32, 4) SIZEOF_ANY_RANK(int64, 8)
SIZEOF_ANY_RANK(real32, 4) SIZEOF_ANY_RANK(real64, 8) SIZEOF_ANY_RANK(real128, 16)
SIZEOF_ANY_RANK(complex32, 8) SIZEOF_ANY_RANK(complex64, 16) SIZEOF_ANY_RANK(complex128, 32)
// clang-format on
#pragma GCC visibility pop
}

} // namespace weft::mpi::fortran
