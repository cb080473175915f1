// What the library tells of its ABI, and of the Fortran that it expects.
#include "base/arguments.hpp"
#include "info/info.hpp"

#include <cstring>

namespace weft::mpi {
namespace {

void Abi_get_version(Out<int> version, Out<int> subversion) {
    *version = abi_version;
    *subversion = abi_subversion;
}

void Abi_get_info(Out<MPI_Info> info) {
    Hints hints;
    hints.set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
    hints.set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
    hints.set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
    *info = hints.hand_out();
}

void Abi_get_fortran_info(Out<MPI_Info> info) {
    Hints hints;
    for (const std::string type : {"logical", "integer", "real"}) {
        hints.set("mpi_" + type + "_size", "4");
    }
    hints.set("mpi_double_precision_size", "8");
    for (const std::string type :
         {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2",
          "integer4", "integer8", "integer16", "real2", "real4", "real8", "real16", "complex4",
          "complex8", "complex16", "complex32", "double_complex"}) {
        hints.set("mpi_" + type + "_supported", "true");
    }
    *info = hints.hand_out();
}

void Abi_get_fortran_booleans(int size, void *yes, void *no, Out<int> is_set) {
    if (size < 1 || size > 16 || (size & (size - 1))) { fail(MPI_ERR_ARG, "logical_size is %d", size); }
    memset(not_null(no, "logical_false"), 0, size);
    memset(not_null(yes, "logical_true"), 0, size);
    static_cast<char *>(yes)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1] = 1;
    *is_set = 1;
}

void Abi_set_fortran_info(MPI_Info) {
    fail_always(MPI_ERR_ABI, "Fortran's types are fixed as gfortran's");
}
void Abi_set_fortran_booleans(int, void *, void *) { Abi_set_fortran_info(MPI_INFO_NULL); }

} // namespace
} // namespace weft::mpi

#include "bindings/abi_queries.inc"
