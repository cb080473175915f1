// Lets the library of another language call the program's functions in its own way.
#include "collectives/op.hpp"
#include "communicators/comm.hpp"
#include "one_sided/win.hpp"
#include "point_to_point/request.hpp"

namespace weft::mpi {
namespace {

/// A proxy gets the program's function, and the object as an integer.
void Keyval_set_proxy(int handle, void *copy_proxy, void *delete_proxy) {
    Key *key = Key::find(handle);
    if (!key) { return; } // It could not be made, which has been reported.
    const auto given = key->given;
    if (given.on_copy) {
        auto *proxy =
            reinterpret_cast<int (*)(void (*)(), int, int, void *, ValueForm, void *, void **, int *)>(
                copy_proxy);
        key->on_copy = [=](uintptr_t object, Attribute &copy, int *keep) {
            return proxy(given.on_copy, given.integer_of(object), handle, given.state, copy.form,
                         copy.value, &copy.value, keep);
        };
    }
    if (given.on_delete) {
        auto *proxy =
            reinterpret_cast<int (*)(void (*)(), int, int, ValueForm, void *, void *)>(delete_proxy);
        key->on_delete = [=](uintptr_t object, const Attribute &attribute) {
            return proxy(given.on_delete, given.integer_of(object), handle, attribute.form,
                         attribute.value, given.state);
        };
    }
}

/// Stands in for the operation of a plain request, which is already under way.
struct Observed : Operation {
    weft_request *start(weft_status &) override { return nullptr; }
};

void Request_observe(MPI_Request handle, void *observer, void *state) {
    Request &request = Request::of(handle);
    if (!request.operation) { request.operation = new Observed; }
    request.operation->observers.emplace_back(
        [=](Event event) { reinterpret_cast<void (*)(void *, Event)>(observer)(state, event); });
}

#ifdef WEFT_MPICH_ABI
void Op_set_cxx(MPI_Op handle, void *proxy) {
    Op &op = Op::of(handle);
    op.function = [proxy, given = op.given](void *in, void *inout, int count, MPI_Datatype type) {
        reinterpret_cast<void (*)(void *, void *, int, MPI_Datatype, void (*)())>(proxy)(
            in, inout, count, type, given);
    };
}

/// Such a function is called as C's are.
void Op_set_f08(MPI_Op handle) { Op::of(handle); }

void Errhandler_set_cxx(MPI_Errhandler handle, void *proxy) {
    Errhandler &handler = Errhandler::of(handle);
    const int kind = handler.serves == Kind::comm ? 0 : handler.serves == Kind::file ? 1 : 2;
    handler.function = [proxy, kind, given = handler.given](int object, int code) {
        reinterpret_cast<void (*)(int, int *, int *, void (*)())>(proxy)(kind, &object, &code, given);
    };
}

int Err_create_code(int, int, const char *, int, int error_class) { return error_class; }
void Err_return_comm(void *, const char *function, int code) { fail(code, "%s failed", function); }
#endif

} // namespace
} // namespace weft::mpi

#include "bindings/languages.inc"
