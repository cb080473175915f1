// What the code behind an entry point takes in place of raw pointers. Implicit conversions check them,
// and let one function serve the int and the _c form.
#pragma once

#include "error.hpp"

#include <algorithm>
#include <climits>
#include <string_view>

namespace weft::mpi {

/// A pointer argument that must not be NULL.
template <class T> class Out {
public:
    Out(T *pointer) : pointer_(not_null(pointer, "a pointer argument")) {}
    T &operator*() const { return *pointer_; }

private:
    T *pointer_;
};

/// An int * or MPI_Count * argument. A value that does not fit becomes MPI_UNDEFINED.
class CountOut {
public:
    template <class T>
    CountOut(T *pointer)
        : pointer_(not_null(pointer, "a pointer argument")), wide_(sizeof(T) > sizeof(int)) {}

    MPI_Count get() const {
        return wide_ ? *static_cast<MPI_Count *>(pointer_) : *static_cast<int *>(pointer_);
    }
    bool fits(MPI_Count value) const { return wide_ || value == static_cast<int>(value); }

    void set(MPI_Count value) const {
        if (wide_) {
            *static_cast<MPI_Count *>(pointer_) = value;
        } else {
            *static_cast<int *>(pointer_) = fits(value) ? static_cast<int>(value) : MPI_UNDEFINED;
        }
    }

private:
    void *pointer_;
    bool wide_;
};

/// An array argument of int, MPI_Aint or MPI_Count.
class Counts {
public:
    template <class T> Counts(const T *array) : array_(array), wide_(sizeof(T) > sizeof(int)) {}

    MPI_Count operator[](size_t i) const {
        not_null(array_, "an array of counts or displacements");
        return wide_ ? static_cast<const MPI_Count *>(array_)[i] : static_cast<const int *>(array_)[i];
    }

private:
    const void *array_;
    bool wide_;
};

/// Copies what fits in `capacity` bytes with a closing zero, and returns its length.
inline int copy_text(std::string_view text, char *out, size_t capacity) {
    const size_t length = text.copy(not_null(out, "a string for the result"), capacity - 1);
    out[length] = '\0';
    return static_cast<int>(length);
}

} // namespace weft::mpi
