// Open MPI's predefined objects, and its predefined callbacks. Only their addresses mean anything here,
// but an executable reserves each one's size for its own copy.
#include "abi.hpp"

#include <array>

namespace {

template <class Handle, auto &...objects> std::span<const Handle> handles_of() {
    static const std::array handles{reinterpret_cast<Handle>(&objects)...};
    return handles;
}

int copy_nothing(int *keep) {
    *keep = 0;
    return MPI_SUCCESS;
}

int copy_same(void *value, void *copy, int *keep) {
    *static_cast<void **>(copy) = value;
    *keep = 1;
    return MPI_SUCCESS;
}

} // namespace

#define OBJECTS(Handle, kind, size, ...)                                                               \
    extern "C" {                                                                                       \
    struct ompi_predefined_##kind##_t {                                                                \
        alignas(32) char unused[size];                                                                 \
    } __VA_ARGS__;                                                                                     \
    }                                                                                                  \
    template <> std::span<const Handle> weft::mpi::predefined_handles() {                              \
        return handles_of<Handle, __VA_ARGS__>();                                                      \
    }

#define CALLBACKS(prefix, Handle)                                                                      \
    int prefix##NULL_COPY_FN(Handle, int, void *, void *, void *, int *keep) {                         \
        return copy_nothing(keep);                                                                     \
    }                                                                                                  \
    int prefix##DUP_FN(Handle, int, void *, void *value, void *copy, int *keep) {                      \
        return copy_same(value, copy, keep);                                                           \
    }                                                                                                  \
    int prefix##NULL_DELETE_FN(Handle, int, void *, void *) { return MPI_SUCCESS; }

#pragma GCC visibility push(default)
// clang-format off
OBJECTS(MPI_Comm, communicator, 512, ompi_mpi_comm_world, ompi_mpi_comm_self, ompi_mpi_comm_null)
OBJECTS(MPI_Datatype, datatype, 512, ompi_mpi_datatype_null, ompi_mpi_byte, ompi_mpi_packed,
        ompi_mpi_ub, ompi_mpi_lb, ompi_mpi_character, ompi_mpi_logical, ompi_mpi_integer,
        ompi_mpi_integer1, ompi_mpi_integer2, ompi_mpi_integer4, ompi_mpi_integer8, ompi_mpi_integer16,
        ompi_mpi_real, ompi_mpi_real4, ompi_mpi_real8, ompi_mpi_real16, ompi_mpi_dblprec,
        ompi_mpi_cplex, ompi_mpi_complex8, ompi_mpi_complex16, ompi_mpi_complex32, ompi_mpi_dblcplex,
        ompi_mpi_2real, ompi_mpi_2dblprec, ompi_mpi_2integer, ompi_mpi_2cplex, ompi_mpi_2dblcplex,
        ompi_mpi_real2, ompi_mpi_logical1, ompi_mpi_logical2, ompi_mpi_logical4, ompi_mpi_logical8,
        ompi_mpi_wchar, ompi_mpi_char, ompi_mpi_unsigned_char, ompi_mpi_signed_char, ompi_mpi_short,
        ompi_mpi_unsigned_short, ompi_mpi_int, ompi_mpi_unsigned, ompi_mpi_long, ompi_mpi_unsigned_long,
        ompi_mpi_long_long_int, ompi_mpi_unsigned_long_long, ompi_mpi_float, ompi_mpi_double,
        ompi_mpi_long_double, ompi_mpi_float_int, ompi_mpi_double_int, ompi_mpi_longdbl_int,
        ompi_mpi_long_int, ompi_mpi_2int, ompi_mpi_short_int, ompi_mpi_cxx_bool, ompi_mpi_cxx_cplex,
        ompi_mpi_cxx_dblcplex, ompi_mpi_cxx_ldblcplex, ompi_mpi_int8_t, ompi_mpi_uint8_t,
        ompi_mpi_int16_t, ompi_mpi_uint16_t, ompi_mpi_int32_t, ompi_mpi_uint32_t, ompi_mpi_int64_t,
        ompi_mpi_uint64_t, ompi_mpi_aint, ompi_mpi_offset, ompi_mpi_c_bool, ompi_mpi_c_float_complex,
        ompi_mpi_c_double_complex, ompi_mpi_c_long_double_complex, ompi_mpi_count, ompi_mpi_complex4,
        ompi_mpi_short_float, ompi_mpi_c_short_float_complex, ompi_mpi_cxx_sfltcplex,
        ompi_mpi_logical16, ompi_mpi_ldblcplex, ompi_mpi_c_complex, ompi_mpi_unavailable)
OBJECTS(MPI_Errhandler, errhandler, 1024, ompi_mpi_errhandler_null, ompi_mpi_errors_are_fatal,
        ompi_mpi_errors_return, ompi_mpi_errors_abort, ompi_mpi_errors_throw_exceptions)
OBJECTS(MPI_File, file, 1536, ompi_mpi_file_null)
OBJECTS(MPI_Group, group, 256, ompi_mpi_group_null, ompi_mpi_group_empty)
OBJECTS(MPI_Info, info, 256, ompi_mpi_info_null, ompi_mpi_info_env)
OBJECTS(MPI_Message, message, 256, ompi_message_null, ompi_message_no_proc)
OBJECTS(MPI_Op, op, 2048, ompi_mpi_op_null, ompi_mpi_op_max, ompi_mpi_op_min, ompi_mpi_op_sum,
        ompi_mpi_op_prod, ompi_mpi_op_land, ompi_mpi_op_band, ompi_mpi_op_lor, ompi_mpi_op_bor,
        ompi_mpi_op_lxor, ompi_mpi_op_bxor, ompi_mpi_op_maxloc, ompi_mpi_op_minloc, ompi_mpi_op_replace,
        ompi_mpi_op_no_op)
OBJECTS(MPI_Request, request, 256, ompi_request_null)
OBJECTS(MPI_Session, instance, 512, ompi_mpi_instance_null)
OBJECTS(MPI_Win, win, 512, ompi_mpi_win_null)
// clang-format on

extern "C" {
CALLBACKS(OMPI_C_MPI_, MPI_Comm)
CALLBACKS(OMPI_C_MPI_COMM_, MPI_Comm)
CALLBACKS(OMPI_C_MPI_TYPE_, MPI_Datatype)
CALLBACKS(OMPI_C_MPI_WIN_, MPI_Win)
}
#pragma GCC visibility pop
