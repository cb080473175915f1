// Errors are thrown where they are found. The entry point hands them to an error handler.
#pragma once

#include "abi.hpp"

namespace weft::mpi {

struct Error {
    int code;      ///< Always an error class, since programs compare codes with classes.
    MPI_Comm comm; ///< Whose handler to call, if not that of the function's communicator.
};

/// Records the cause for MPI_Error_string and the fatal handler, and throws.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(int code, const char *format, ...);

/// The same for an error of Weft's, with the cause that Weft gave.
[[noreturn, gnu::cold]] void fail_native(weft_error error, MPI_Comm comm = MPI_COMM_NULL);

/// Records the cause of an error of Weft's, and returns its class.
[[gnu::cold]] int translate(weft_error error);

/// Calls the handler for the exception that is being handled, and returns the error code.
[[gnu::cold]] int raise_current(const char *function, MPI_Comm comm);

inline void check(weft_error error) {
    if (error != WEFT_SUCCESS) [[unlikely]] { fail_native(error); }
}

/// For what a program's callback returned.
inline void check_callback(int code, const char *callback) {
    if (code != MPI_SUCCESS) { fail(code, "the %s callback returned %d", callback, code); }
}

template <class T> T *not_null(T *pointer, const char *argument) {
    if (!pointer) [[unlikely]] { fail(MPI_ERR_ARG, "%s is NULL", argument); }
    return pointer;
}

template <class T> T not_negative(T value, const char *argument, int code = MPI_ERR_ARG) {
    if (value < 0) [[unlikely]] { fail(code, "%s is %lld", argument, static_cast<long long>(value)); }
    return value;
}

} // namespace weft::mpi
