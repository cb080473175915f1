// Error handlers, for any kind of object. A class `T` has them if it is an Object with `find`, `of`,
// and a member `Ref<Errhandler> errhandler`. The templates serve its functions in the table.
#pragma once

#include "base/arguments.hpp"
#include "base/object.hpp"

#include <functional>
#include <list>

namespace weft::mpi {

struct Errhandler : Object<Errhandler, MPI_Errhandler, Kind::errhandler> {
    /// The program's function, behind whatever its language needs. Empty in the predefined handlers.
    std::function<void(uintptr_t object, int code)> function;
    void (*given)() =
        nullptr; ///< As the program gave it, for a binding that then asks to call it itself.
    Kind serves{};

    static Errhandler &of(MPI_Errhandler handle);

    /// The same, for a handler that is to be set on an object of this kind.
    static Errhandler &of(MPI_Errhandler handle, Kind object_kind);
};

/// Those whose handles are not in the table.
std::list<Errhandler *> &predefined_handlers();

/// The handler in an object's `errhandler`, which is MPI_ERRORS_ARE_FATAL while that is null.
Ref<Errhandler> handler_in(const Ref<Errhandler> &slot);
void call_handler(const Ref<Errhandler> &slot, uintptr_t object, int code);

/// For an error that belongs to no valid object.
void raise_without_owner(int code);

// A kind whose null handle has a handler, as that of files does, specializes these two.

template <class T> Ref<Errhandler> &handler_slot(typename T::Handle handle) {
    return T::of(handle).errhandler;
}

template <class T> void raise_on(uintptr_t handle, int code) {
    const T *object = T::find(from_bits<typename T::Handle>(handle));
    if (!object) { return raise_without_owner(code); }
    call_handler(object->errhandler, handle, code);
}

/// For a function that is given the handler of the object that it makes, and raises its own errors
/// there.
template <> void raise_on<Errhandler>(uintptr_t handle, int code);

void raising_on(MPI_Errhandler handler, auto make) {
    try {
        make();
    } catch (const Error &error) { throw Error{error.code, Owner::of<Errhandler>(handler)}; }
}

template <class T>
void create_errhandler(void (*function)(typename T::Handle *, int *, ...), Out<MPI_Errhandler> result) {
    not_null(function, "the handler's function");
    const Ref<Errhandler> handler = new Errhandler;
    handler->serves = T::kind;
    handler->given = reinterpret_cast<void (*)()>(function);
    handler->function = [function](uintptr_t object, int code) {
        auto handle = from_bits<typename T::Handle>(object);
        function(&handle, &code);
    };
    *result = handler->hand_out();
}

template <class T> void set_errhandler(typename T::Handle object, MPI_Errhandler handler) {
    const Lock lock(shared_state);
    handler_slot<T>(object) = &Errhandler::of(handler, T::kind);
}

template <class T> void get_errhandler(typename T::Handle object, Out<MPI_Errhandler> handler) {
    *handler = handler_in(handler_slot<T>(object))->hand_out();
}

template <class T> void call_errhandler(typename T::Handle object, int code) {
    call_handler(handler_slot<T>(object), bits(object), code);
}

/// The value of MPI_LASTUSEDCODE.
inline constinit int last_error_code = MPI_ERR_LASTCODE;

} // namespace weft::mpi
