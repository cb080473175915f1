// Errors are thrown where they are found. The entry point hands them to an error handler.
#pragma once

#include "abi/abi.hpp"

#include <optional>

namespace weft::mpi {

/// Calls the error handler of the `T` that has this handle. See errhandler.hpp.
template <class T> void raise_on(uintptr_t handle, int code);

/// The object whose handler gets an error. It is looked up only then, so it may be invalid or freed.
struct Owner {
    uintptr_t handle = 0;
    void (*raise)(uintptr_t handle, int code) = nullptr; ///< Null for a communicator.

    Owner() = default;
    Owner(MPI_Comm comm) : handle(bits(comm)) {}

    /// A window, a file or a session.
    template <class T> static Owner of(typename T::Handle handle) {
        Owner owner;
        owner.handle = bits(handle);
        owner.raise = raise_on<T>;
        return owner;
    }

    bool operator==(const Owner &) const = default;
};

struct Error {
    int code;               ///< Always an error class, since programs compare codes with classes.
    Owner owner{};          ///< If it is not the one that the function's table gives.
    bool in_status = false; ///< The handler gets `code`, but the function returns MPI_ERR_IN_STATUS.
    bool never_works = false;
};

/// What MPI_Error_string and the fatal handler tell of an error.
struct Cause {
    int code;
    bool in_status;
    const char *function; ///< Null until the error reaches an entry point.
    char text[1024];
};

/// That of this thread's latest error. Who puts an error off saves it, and puts it back.
Cause &latest_cause();

/// Records the cause for MPI_Error_string and the fatal handler, and throws.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(int code, const char *format, ...);

/// The same for a function that exists only so that programs load. The first call also warns.
[[noreturn, gnu::cold]] void fail_always(int code, const char *reason);

/// The same for an error of Weft's, with the cause that Weft gave.
[[noreturn, gnu::cold]] void fail_native(weft_error error, Owner owner = {});

/// Records the cause of an error of Weft's, and returns its class.
[[gnu::cold]] int translate(weft_error error);

/// The exception that is being handled, with its cause recorded.
[[gnu::cold]] Error current_error(const char *function);

/// Calls the handler for the exception that is being handled, and returns the error code.
[[gnu::cold]] int raise_current(const char *function, Owner owner);

/// Runs a step, and gives what went wrong in it, if anything did.
std::optional<Cause> failure_of(const auto &step) {
    try {
        step();
        return {};
    } catch (...) {
        current_error(nullptr);
        return latest_cause();
    }
}

/// Throws an error that was put off.
[[noreturn]] inline void fail_again(const Cause &cause) {
    latest_cause() = cause;
    throw Error{cause.code};
}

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
