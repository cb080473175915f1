// The functions that take a program's procedures or values. Each has the name of its code in the
// tables.
#pragma once

#include "arguments.hpp"
#include "base/bindings.hpp"

namespace weft::mpi::fortran {

using Procedure = void();

/// All arguments are passed by reference, whatever their types.
template <class... Arguments> void call(Procedure *procedure, Arguments *...arguments) {
    reinterpret_cast<void (*)(Arguments *...)>(procedure)(arguments...);
}

struct Comm {
    using Handle = MPI_Comm;
    static constexpr auto create_handler = PMPIX_Comm_create_errhandler_x;
    static constexpr auto create_key = PMPI_Comm_create_keyval;
    static constexpr auto set = PMPII_Comm_set_attr;
    static constexpr auto get = PMPII_Comm_get_attr;
};

struct Datatype {
    using Handle = MPI_Datatype;
    static constexpr auto create_key = PMPI_Type_create_keyval;
    static constexpr auto set = PMPII_Type_set_attr;
    static constexpr auto get = PMPII_Type_get_attr;
};

struct Win {
    using Handle = MPI_Win;
    static constexpr auto create_handler = PMPIX_Win_create_errhandler_x;
    static constexpr auto create_key = PMPI_Win_create_keyval;
    static constexpr auto set = PMPII_Win_set_attr;
    static constexpr auto get = PMPII_Win_get_attr;
};

struct File {
    using Handle = MPI_File;
    static constexpr auto create_handler = PMPIX_File_create_errhandler_x;
};

struct Session {
    using Handle = MPI_Session;
    static constexpr auto create_handler = PMPIX_Session_create_errhandler_x;
};

template <class T> int create_errhandler(Procedure *procedure, MPI_Errhandler *handler) {
    const auto proxy = [](T::Handle object, int code, void *state) {
        int integer = to_integer(object);
        call(reinterpret_cast<Procedure *>(state), &integer, &code);
    };
    return T::create_handler(proxy, nullptr, reinterpret_cast<void *>(procedure), handler);
}

// `Value` is MPI_Aint, or int in the oldest functions.

template <class Value>
constexpr int form_of =
    static_cast<int>(std::is_same_v<Value, int> ? ValueForm::integer : ValueForm::address);

template <class Value> void *as_pointer(Value value) { return from_bits<void *>(intptr_t{value}); }

template <class Value>
int copy_proxy(Procedure *procedure, int object, int key, void *kept_state, ValueForm, void *value,
               void **copy, int *keep) {
    auto state = static_cast<Value>(bits(kept_state)), in = static_cast<Value>(bits(value)), out = in;
    int code = MPI_SUCCESS;
    call(procedure, &object, &key, &state, &in, &out, keep, &code);
    *copy = as_pointer(out);
    return code;
}

template <class Value>
int delete_proxy(Procedure *procedure, int object, int key, ValueForm, void *value, void *kept_state) {
    auto state = static_cast<Value>(bits(kept_state)), in = static_cast<Value>(bits(value));
    int code = MPI_SUCCESS;
    call(procedure, &object, &key, &in, &state, &code);
    return code;
}

template <class T, class Value>
int create_key(Procedure *on_copy, Procedure *on_delete, int *key, const Value *state) {
    using Handle = T::Handle;
    const int code = T::create_key(
        reinterpret_cast<int (*)(Handle, int, void *, void *, void *, int *)>(on_copy),
        reinterpret_cast<int (*)(Handle, int, void *, void *)>(on_delete), key, as_pointer(*state));
    if (code != MPI_SUCCESS) { return code; }
    return PMPII_Keyval_set_proxy(*key, reinterpret_cast<void *>(&copy_proxy<Value>),
                                  reinterpret_cast<void *>(&delete_proxy<Value>));
}

template <class T, class Value> int set_attribute(typename T::Handle object, int key, Value value) {
    return T::set(object, key, as_pointer(value), form_of<Value>);
}

template <class T, class Value>
int get_attribute(typename T::Handle object, int key, Value *result, int *found) {
    void *value = nullptr;
    const int code = T::get(object, key, static_cast<void *>(&value), found, form_of<Value>);
    if (code == MPI_SUCCESS && *found) { *result = static_cast<Value>(bits(value)); }
    return code;
}

int Op_create(Procedure *procedure, int commutative, MPI_Op *op);
int Op_create_c(Procedure *procedure, int commutative, MPI_Op *op);
int Grequest_start(Procedure *on_query, Procedure *on_free, Procedure *on_cancel, MPI_Aint *state,
                   MPI_Request *request);
int Register_datarep(const char *name, Procedure *read, Procedure *write, Procedure *extent,
                     const MPI_Aint *state);
int Register_datarep_c(const char *name, Procedure *read, Procedure *write, Procedure *extent,
                       const MPI_Aint *state);

} // namespace weft::mpi::fortran
