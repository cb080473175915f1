// Values that a program caches on communicators and datatypes.
#pragma once

#include "object.hpp"

namespace weft::mpi {

struct Key : Object<Key, int, Kind::key> {
    using Callback = void (*)(); ///< Its true type depends on `kind`.

    Kind kind{};
    Callback on_copy = nullptr;
    Callback on_delete = nullptr;
    void *state = nullptr;
};

struct Attribute {
    Ref<Key> key;
    void *value = nullptr;
};

/// Runs the copy callbacks. `T` is Comm or Datatype.
template <class T> void copy_attributes(T &from, T &to);

/// Runs the delete callbacks, the latest attribute's first.
template <class T> void delete_attributes(T &object);

/// The value of MPI_LASTUSEDCODE.
inline int last_error_code = MPI_ERR_LASTCODE;

} // namespace weft::mpi
