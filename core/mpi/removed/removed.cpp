// Those of the removed functions that are not just older names.
#include "datatypes/datatype.hpp"

namespace weft::mpi {
namespace {

void Type_extent(MPI_Datatype type, Out<MPI_Aint> extent) { *extent = Datatype::of(type).extent; }
void Type_lb(MPI_Datatype type, Out<MPI_Aint> bound) { *bound = Datatype::of(type).layout->lb; }
void Type_ub(MPI_Datatype type, Out<MPI_Aint> bound) { *bound = Datatype::of(type).layout->ub; }

} // namespace
} // namespace weft::mpi

#include "removed/removed.inc"
