// What Open MPI 4's library of C++ classes imports besides MPI's functions. That library stays the
// program's own, since its header has half of its code.
#include "collectives/op.hpp"
#include "communicators/comm.hpp"
#include "io/file.hpp"
#include "one_sided/win.hpp"

#include <tuple>

#include <sys/mman.h>

namespace weft::mpi {
namespace {

/// It reads a few fields through communicators and files, whose handles here are not addresses. Zeros
/// say that a communicator has no topology, and leave errors to ompi_errhandler_invoke.
void make_handles_readable() {
    for (const Kind kind : {Kind::comm, Kind::file}) {
        std::ignore = mmap(from_bits<void *>(first_handle(kind)), HandleTable::limit, PROT_READ,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    }
}

/// It stores functions in handlers' objects, at places that depend on the build. Nothing else writes
/// there.
template <class Function> Function *first_function_in(const void *object) {
    const auto *word = static_cast<const uintptr_t *>(object);
    const auto *found =
        std::find_if(word, word + 1024 / sizeof *word, [](uintptr_t value) { return value != 0; });
    return reinterpret_cast<Function *>(*found);
}

template <class T> int make_key(void *on_copy, void *on_delete, int *key, void *state) {
    using Handle = T::Handle;
    create_key<T>(reinterpret_cast<int (*)(Handle, int, void *, void *, void *, int *)>(on_copy),
                  reinterpret_cast<int (*)(Handle, int, void *, void *)>(on_delete), key, state);
    return MPI_SUCCESS;
}

/// Such a handler is not in the table of handles, and lasts for ever.
Errhandler &add_handler(void *object) {
    Errhandler *handler = (new Errhandler)->predefine(static_cast<MPI_Errhandler>(object));
    const Lock lock(shared_state);
    predefined_handlers().push_back(handler);
    return *handler;
}

[[gnu::constructor]] void add_throwing_handler() {
    add_handler(&ompi_mpi_errors_throw_exceptions).function = [](uintptr_t object, int code) {
        first_function_in<void(uintptr_t *, int *, ...)> (&ompi_mpi_errors_throw_exceptions)(&object,
                                                                                             &code);
    };
}

} // namespace

extern "C" {
#pragma GCC visibility push(default)

/// An empty list of Open MPI's, to which it adds the state of data representations.
void *ompi_registered_datareps[8] = {
    nullptr, nullptr, nullptr, nullptr, &ompi_registered_datareps[2], &ompi_registered_datareps[2]};

/// It looks in this table only for negative error codes.
int ompi_errcode_intern_lastused;
void *ompi_errcodes_intern[16];

int ompi_attr_create_keyval(int kind, void *on_copy, void *on_delete, int *key, void *state, int,
                            void *) {
    enum { comm = 1, datatype };
    make_handles_readable();
    const auto make = kind == comm       ? make_key<Comm>
                      : kind == datatype ? make_key<Datatype>
                                         : make_key<Win>;
    return make(on_copy, on_delete, key, state);
}

void *ompi_errhandler_create(int, void *function, int) {
    void *object = calloc(1, 1024);
    add_handler(object).function = [=](uintptr_t handle, int code) {
        first_function_in<void(uintptr_t *, int *, const char *, void *)>(object)(&handle, &code, "",
                                                                                  function);
    };
    return object;
}

int ompi_errhandler_invoke(void *, void *object, int, int code, const char *) {
    raise_on<Comm>(bits(object), code);
    return code;
}

/// The function that `handle` was made with takes the program's as a fifth argument.
void ompi_op_set_cxx_callback(MPI_Op handle, void *function) {
    Op &op = Op::of(handle);
    auto *call = reinterpret_cast<void (*)(void *, void *, int *, MPI_Datatype *, void *)>(op.given);
    op.function = [=](void *in, void *inout, int count, MPI_Datatype type) {
        call(in, inout, &count, &type, function);
    };
}

#pragma GCC visibility pop
} // extern "C"
} // namespace weft::mpi
