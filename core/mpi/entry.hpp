// Turns the tables of mpi.h into entry points. After this header,
//
//     WEFT_MPI_AS(Send_c, code, const void *data, MPI_Count count, ..., MPI_Comm comm)
//
// defines PMPI_Send_c and its weak alias MPI_Send_c. They pass their arguments to `code`, and raise
// what it throws on `comm`. Implicit conversions let one `code` serve the int and the _c form.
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

template <class Function> struct Only;
template <class T> struct Only<void(T)> {
    using Parameter = T;
};

consteval bool declares_comm(std::string_view parameter) {
    return parameter.starts_with("MPI_Comm ") && parameter.find('*') == std::string_view::npos;
}

} // namespace weft::mpi

// NOLINTBEGIN(bugprone-macro-parentheses)
// EACH(f, a, b) is f(a, x, b) f(b, xx): each parameter, a name for it, and the parameters after it.
#define WEFT_EACH(f, ...) WEFT_SCAN(WEFT_SCAN(WEFT_SCAN(WEFT_STEP(f, x, __VA_ARGS__))))
#define WEFT_STEP(f, name, first, ...)                                                                 \
    f(first, name, __VA_ARGS__) __VA_OPT__(WEFT_NEXT WEFT_LATER(f, name##x, __VA_ARGS__))
#define WEFT_NEXT() WEFT_STEP
#define WEFT_LATER ()
#define WEFT_SCAN(...) WEFT_SAME(WEFT_SAME(WEFT_SAME(WEFT_SAME(__VA_ARGS__))))
#define WEFT_SAME(...) __VA_ARGS__

#define WEFT_PARAMETER(parameter, name, ...) Only<void(parameter)>::Parameter name __VA_OPT__(, )
#define WEFT_ARGUMENT(parameter, name, ...) name __VA_OPT__(, )
#define WEFT_IF_COMM(parameter, name, ...)                                                             \
    declares_comm(#parameter) ? from_bits<MPI_Comm>((uintptr_t)name):

/// The head of a function's definition, for those that the tables cannot express.
#define WEFT_EXPORT(result, name, ...)                                                                 \
    extern "C" __attribute__((visibility("default"), weak, alias("PMPI_" #name))) result(MPI_##name)(  \
        __VA_ARGS__);                                                                                  \
    extern "C" __attribute__((visibility("default"))) result(PMPI_##name)(__VA_ARGS__)

#define WEFT_GUARDED(name, call, comm)                                                                 \
    {                                                                                                  \
        try {                                                                                          \
            call;                                                                                      \
            return MPI_SUCCESS;                                                                        \
        } catch (...) { return raise_current("MPI_" #name, comm); }                                    \
    }

#undef WEFT_MPI_AS
#define WEFT_MPI_AS(name, code, ...)                                                                   \
    WEFT_EXPORT(int, name, WEFT_EACH(WEFT_PARAMETER, __VA_ARGS__))                                     \
    WEFT_GUARDED(name, code(WEFT_EACH(WEFT_ARGUMENT, __VA_ARGS__)),                                    \
                 WEFT_EACH(WEFT_IF_COMM, __VA_ARGS__) MPI_COMM_NULL)
// NOLINTEND(bugprone-macro-parentheses)
