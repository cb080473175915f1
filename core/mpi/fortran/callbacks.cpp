#include "callbacks.hpp"

namespace weft::mpi::fortran {
namespace {

template <class Value> void copy_same(const Value *value, Value *copy, int *keep, int *code) {
    *copy = *value;
    *keep = 1;
    *code = MPI_SUCCESS;
}

} // namespace

// The predefined callbacks.
extern "C" {
#pragma GCC visibility push(default)

void mpi_null_copy_fn_(int *, int *, void *, void *, void *, int *keep, int *code) {
    *keep = 0;
    *code = MPI_SUCCESS;
}
void mpi_null_delete_fn_(int *, int *, void *, void *, int *code) { *code = MPI_SUCCESS; }
void mpi_dup_fn_(int *, int *, void *, int *value, int *copy, int *keep, int *code) {
    copy_same(value, copy, keep, code);
}
void mpi_comm_dup_fn_(int *, int *, void *, MPI_Aint *value, MPI_Aint *copy, int *keep, int *code) {
    copy_same(value, copy, keep, code);
}

/// It is known by its address, and never called.
void mpi_conversion_fn_null_() {}

[[gnu::alias("mpi_null_copy_fn_")]] decltype(mpi_null_copy_fn_) mpi_comm_null_copy_fn_,
    mpi_type_null_copy_fn_, mpi_win_null_copy_fn_;
[[gnu::alias("mpi_null_delete_fn_")]] decltype(mpi_null_delete_fn_) mpi_comm_null_delete_fn_,
    mpi_type_null_delete_fn_, mpi_win_null_delete_fn_;
[[gnu::alias("mpi_comm_dup_fn_")]] decltype(mpi_comm_dup_fn_) mpi_type_dup_fn_, mpi_win_dup_fn_;
[[gnu::alias("mpi_conversion_fn_null_")]] Procedure mpi_conversion_fn_null_c_;

#pragma GCC visibility pop
}

namespace {

template <class Count> int create_op(Procedure *procedure, int commutative, MPI_Op *op) {
    const auto proxy = [](void *in, void *inout, MPI_Count length, MPI_Datatype type, void *state) {
        auto count = static_cast<Count>(length);
        int integer = to_integer(type);
        call(reinterpret_cast<Procedure *>(state), in, inout, &count, &integer);
    };
    return PMPIX_Op_create_x(proxy, nullptr, commutative, reinterpret_cast<void *>(procedure), op);
}

/// It lasts for ever, as a registered representation does.
struct Representation {
    Procedure *read, *write, *extent;
    MPI_Aint state;
};

template <class Count, Procedure *Representation::*conversion>
int convert(void *buffer, MPI_Datatype type, MPI_Count length, void *stored, MPI_Offset position,
            void *state) {
    Representation &representation = *static_cast<Representation *>(state);
    auto count = static_cast<Count>(length);
    int integer = to_integer(type), code = MPI_SUCCESS;
    call(representation.*conversion, buffer, &integer, &count, stored, &position, &representation.state,
         &code);
    return code;
}

int extent_of(MPI_Datatype type, MPI_Aint *extent, void *state) {
    Representation &representation = *static_cast<Representation *>(state);
    int integer = to_integer(type), code = MPI_SUCCESS;
    call(representation.extent, &integer, extent, &representation.state, &code);
    return code;
}

template <class Count> int register_representation(const char *name, const Representation &given) {
    const auto converts = [](Procedure *procedure) {
        return procedure != mpi_conversion_fn_null_ && procedure != mpi_conversion_fn_null_c_;
    };
    return PMPI_Register_datarep_c(
        name, converts(given.read) ? convert<Count, &Representation::read> : nullptr,
        converts(given.write) ? convert<Count, &Representation::write> : nullptr, extent_of,
        new Representation(given));
}

} // namespace

int Op_create(Procedure *procedure, int commutative, MPI_Op *op) {
    return create_op<int>(procedure, commutative, op);
}
int Op_create_c(Procedure *procedure, int commutative, MPI_Op *op) {
    return create_op<MPI_Count>(procedure, commutative, op);
}

// The procedures get the program's own variable, as with other MPIs, and programs count on changing it.
int Grequest_start(Procedure *on_query, Procedure *on_free, Procedure *on_cancel, MPI_Aint *state,
                   MPI_Request *request) {
    const int code = PMPI_Grequest_start(reinterpret_cast<MPI_Grequest_query_function *>(on_query),
                                         reinterpret_cast<MPI_Grequest_free_function *>(on_free),
                                         reinterpret_cast<MPI_Grequest_cancel_function *>(on_cancel),
                                         state, request);
    return code == MPI_SUCCESS ? PMPII_Grequest_set_lang_f77(*request) : code;
}

int Register_datarep(const char *name, Procedure *read, Procedure *write, Procedure *extent,
                     const MPI_Aint *state) {
    return register_representation<int>(name, {read, write, extent, *state});
}

int Register_datarep_c(const char *name, Procedure *read, Procedure *write, Procedure *extent,
                       const MPI_Aint *state) {
    return register_representation<MPI_Count>(name, {read, write, extent, *state});
}

} // namespace weft::mpi::fortran
