// Error classes, their texts, and handlers.
#include "base/arguments.hpp"
#include "communicators/comm.hpp"
#include "extensions/recovery.hpp"

#include <cstdarg>
#include <cstdio>
#include <map>
#include <set>
#include <stdexcept>

#include <dlfcn.h>

namespace weft::mpi {
namespace {

struct ErrorClass {
    int code;
    const char *name;
};

#define NAMED(name) {MPI_ERR_##name, "MPI_ERR_" #name}
// clang-format off
constexpr ErrorClass error_classes[] = {
    {MPI_SUCCESS, "MPI_SUCCESS"}, NAMED(ABI), NAMED(ACCESS), NAMED(AMODE), NAMED(ARG), NAMED(ASSERT),
    NAMED(BAD_FILE), NAMED(BASE), NAMED(BUFFER), NAMED(COMM), NAMED(CONVERSION), NAMED(COUNT),
    NAMED(DIMS), NAMED(DISP), NAMED(DUP_DATAREP), NAMED(ERRHANDLER), NAMED(FILE), NAMED(FILE_EXISTS),
    NAMED(FILE_IN_USE), NAMED(GROUP), NAMED(INFO), NAMED(INFO_KEY), NAMED(INFO_NOKEY),
    NAMED(INFO_VALUE), NAMED(INTERN), NAMED(IN_STATUS), NAMED(IO), NAMED(KEYVAL), NAMED(LASTCODE),
    NAMED(LOCKTYPE), NAMED(NAME), NAMED(NOT_SAME), NAMED(NO_MEM), NAMED(NO_SPACE), NAMED(NO_SUCH_FILE),
    NAMED(OP), NAMED(OTHER), NAMED(PENDING), NAMED(PORT), NAMED(PROC_ABORTED), NAMED(QUOTA),
    NAMED(RANK), NAMED(READ_ONLY), NAMED(REQUEST), NAMED(RMA_ATTACH), NAMED(RMA_CONFLICT),
    NAMED(RMA_FLAVOR), NAMED(RMA_RANGE), NAMED(RMA_SHARED), NAMED(RMA_SYNC), NAMED(ROOT),
    NAMED(SERVICE), NAMED(SESSION), NAMED(SIZE), NAMED(SPAWN), NAMED(TAG), NAMED(TOPOLOGY),
    NAMED(TRUNCATE), NAMED(TYPE), NAMED(UNKNOWN), NAMED(UNSUPPORTED_DATAREP),
    NAMED(UNSUPPORTED_OPERATION), NAMED(VALUE_TOO_LARGE), NAMED(WIN),
    {MPIX_ERR_PROC_FAILED, "MPIX_ERR_PROC_FAILED"}, {MPIX_ERR_REVOKED, "MPIX_ERR_REVOKED"},
    {MPIX_ERR_PROC_FAILED_PENDING, "MPIX_ERR_PROC_FAILED_PENDING"}};
// clang-format on
#undef NAMED

const char *class_name(int code) {
    for (const ErrorClass &known : error_classes) {
        if (known.code == code) { return known.name; }
    }
    return nullptr;
}

constinit thread_local Cause latest{};

void record(int code, const char *cause) {
    latest.code = code;
    latest.in_status = false;
    latest.function = nullptr;
    snprintf(latest.text, sizeof latest.text, "%s", cause);
}

struct AddedCode {
    int error_class;
    std::string text;
};

std::map<int, AddedCode> &added_codes() {
    static auto &codes = *new std::map<int, AddedCode>;
    return codes;
}

AddedCode &added_code(int code) {
    const auto found = added_codes().find(code);
    if (found == added_codes().end()) {
        fail(MPI_ERR_ARG, "errorcode %d is not one that was added", code);
    }
    return found->second;
}

std::string error_text(int code) {
    std::string text;
    if (const char *name = class_name(code)) {
        text = name;
    } else {
        const Lock lock(shared_state);
        const auto found = added_codes().find(code);
        if (found != added_codes().end()) { return found->second.text; }
        text = "error code " + std::to_string(code);
    }
    const bool is_latest = code == latest.code || (code == MPI_ERR_IN_STATUS && latest.in_status);
    if (is_latest && latest.function) { text = text + " in " + latest.function + ": " + latest.text; }
    return text;
}

void Errhandler_free(Out<MPI_Errhandler> handler) {
    Errhandler::of(*handler).take_back(MPI_ERR_ERRHANDLER);
    *handler = MPI_ERRHANDLER_NULL;
}

void Error_class(int code, Out<int> error_class) {
    const Lock lock(shared_state);
    *error_class = code >= 0 && code <= MPI_ERR_LASTCODE ? code : added_code(code).error_class;
}

void Error_string(int code, char *text, Out<int> length) {
    *length = copy_text(error_text(code), text, MPI_MAX_ERROR_STRING);
}

void Add_error_class(Out<int> error_class) {
    const Lock lock(shared_state);
    *error_class = ++last_error_code;
    added_codes()[*error_class].error_class = *error_class;
}

void Add_error_code(int error_class, Out<int> code) {
    const Lock lock(shared_state);
    if (!class_name(error_class)) { added_code(error_class); }
    *code = ++last_error_code;
    added_codes()[*code].error_class = error_class;
}

void Add_error_string(int code, const char *text) {
    const Lock lock(shared_state);
    added_code(code).text = not_null(text, "string");
}

void Remove_error_string(int code) { Add_error_string(code, ""); }

void Remove_error_code(int code) {
    const Lock lock(shared_state);
    if (!added_code(code).text.empty()) { fail(MPI_ERR_OTHER, "%d still has a string", code); }
    for (const auto &[other, added] : added_codes()) {
        if (other != code && added.error_class == code) {
            fail(MPI_ERR_OTHER, "class %d still has code %d", code, other);
        }
    }
    added_codes().erase(code);
    last_error_code = added_codes().empty() ? MPI_ERR_LASTCODE : added_codes().rbegin()->first;
}

/// MPICH's header has two classes for it. The standard's is for a program that knows no other.
int class_of_death() {
#ifdef WEFT_MPICH_ABI
    if (!program_recovers()) { return MPI_ERR_PROC_ABORTED; }
#endif
    return MPIX_ERR_PROC_FAILED;
}

int class_of(weft_error error) {
    switch (error) {
    case WEFT_ERR_ARGUMENT: return MPI_ERR_ARG;
    case WEFT_ERR_PEER: return class_of_death();
    case WEFT_ERR_REVOKED: return MPIX_ERR_REVOKED;
    case WEFT_ERR_TRUNCATED: return MPI_ERR_TRUNCATE;
    case WEFT_ERR_MISMATCH: return MPI_ERR_NOT_SAME;
    case WEFT_ERR_UNSUPPORTED: return MPI_ERR_UNSUPPORTED_OPERATION;
    case WEFT_ERR_RESOURCE: return MPI_ERR_NO_MEM;
    case WEFT_ERR_SPAWN: return MPI_ERR_SPAWN;
    case WEFT_ERR_PORT: return MPI_ERR_PORT;
    case WEFT_ERR_RANGE: return MPI_ERR_RMA_RANGE;
    default: return MPI_ERR_OTHER;
    }
}

/// The other ABI whose predefined handles look like this, if there is one.
const char *foreign_abi(uintptr_t handle) {
    const char *abi = nullptr;
    Dl_info object{};
    if (handle >= 0x20 && handle < 0x300) {
        abi = "the standard ABI";
    } else if (dladdr(from_bits<void *>(handle), &object)) {
        if (object.dli_sname && std::string_view(object.dli_sname).starts_with("ompi_")) {
            abi = "Open MPI's ABI";
        }
    } else if (const uint32_t low = handle;
               low < first_handle(Kind::comm) && (low & 0x03ff0000) == 0 && low >> 26 != 0) {
        abi = "MPICH's ABI"; // The kind is in the highest six bits.
    }
    return abi && std::string_view(abi) != abi_name ? abi : nullptr;
}

/// A program that gets errors returned often drops them.
void warn_once(const char *function) {
    static auto &warned = *new std::set<const char *>;
    const Lock lock(shared_state);
    if (warned.insert(function).second) {
        fprintf(stderr, "weft: warning: %s cannot work: %s\n", function, latest.text);
    }
}

} // namespace

std::list<Errhandler *> &predefined_handlers() {
    static auto &handlers = *new std::list{
#ifdef MPIR_ERRORS_THROW_EXCEPTIONS
        // It returns, and MPICH's C++ classes then throw.
        (new Errhandler)->predefine(MPIR_ERRORS_THROW_EXCEPTIONS),
#endif
        (new Errhandler)->predefine(MPI_ERRORS_ARE_FATAL),
        (new Errhandler)->predefine(MPI_ERRORS_ABORT), (new Errhandler)->predefine(MPI_ERRORS_RETURN)};
    return handlers;
}

Errhandler &Errhandler::of(MPI_Errhandler handle) {
    for (Errhandler *handler : predefined_handlers()) {
        if (handler->handle == handle) { return *handler; }
    }
    if (Errhandler *handler = find(handle)) { return *handler; }
    fail_handle(MPI_ERR_ERRHANDLER, "an error handler", bits(handle), bits(MPI_ERRHANDLER_NULL));
}

Errhandler &Errhandler::of(MPI_Errhandler handle, Kind object_kind) {
    Errhandler &handler = of(handle);
    if (!handler.predefined() && handler.serves != object_kind) {
        fail(MPI_ERR_ERRHANDLER, "errhandler was created for another kind of object");
    }
    return handler;
}

Ref<Errhandler> handler_in(const Ref<Errhandler> &slot) {
    const Lock lock(shared_state);
    return slot ? slot : Ref(&Errhandler::of(MPI_ERRORS_ARE_FATAL));
}

void call_handler(const Ref<Errhandler> &slot, uintptr_t object, int code) {
    const Ref<Errhandler> handler = handler_in(slot);
    if (handler->function) {
        handler->function(object, code);
    } else if (handler->handle == MPI_ERRORS_ARE_FATAL || handler->handle == MPI_ERRORS_ABORT) {
        weft_abort(code > 0 && code < 128 ? code : 1, error_text(code).c_str());
    }
}

template <> void raise_on<Errhandler>(uintptr_t handle, int code) {
    if (handle == bits(MPI_ERRORS_RETURN)) { return; }
    const Ref<Errhandler> handler = Errhandler::find(from_bits<MPI_Errhandler>(handle));
    if (!handler && handle != bits(MPI_ERRORS_ARE_FATAL) && handle != bits(MPI_ERRORS_ABORT)) {
        return raise_without_owner(code);
    }
    const bool of_session = handler && handler->serves == Kind::session;
    call_handler(handler, of_session ? bits(MPI_SESSION_NULL) : bits(MPI_COMM_NULL), code);
}

// Such an error belongs to self since MPI-4, and to world before that.
void raise_without_owner(int code) {
    if (!world) { return call_handler({}, 0, code); }
    const Comm *comm = self->errhandler ? self : world;
    call_handler(comm->errhandler, bits(comm->handle), code);
}

Cause &latest_cause() { return latest; }

void fail(int code, const char *format, ...) {
    char cause[sizeof latest.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    record(code, cause);
    throw Error{code};
}

void fail_always(int code, const char *reason) {
    record(code, reason);
    throw Error{.code = code, .never_works = true};
}

void fail_handle(int code, const char *what, uintptr_t handle, uintptr_t null) {
    if (!world) { fail(MPI_ERR_OTHER, "it was called before MPI_Init or after MPI_Finalize"); }
    if (handle == null) { fail(code, "it needs %s, not the null handle", what); }
    if (const char *abi = foreign_abi(handle)) {
        fail(code,
             "handle %#zx is one of %s, but this library has %s; all parts of a program must be built "
             "for one",
             static_cast<size_t>(handle), abi, abi_name);
    }
    fail(code, "handle %#zx is not %s, or was freed", static_cast<size_t>(handle), what);
}

int translate(weft_error error) {
    record(class_of(error), weft_error_message());
    return latest.code;
}

void fail_native(weft_error error, Owner owner) { throw Error{translate(error), owner}; }

Error current_error(const char *function) {
    Error error = {MPI_ERR_NO_MEM};
    try {
        throw;
    } catch (const Error &thrown) { error = thrown; } catch (const std::overflow_error &overflow) {
        error.code = MPI_ERR_VALUE_TOO_LARGE;
        record(error.code, overflow.what());
    } catch (const std::bad_alloc &) {
        record(error.code, "out of memory or of handles");
    } catch (const std::length_error &) { record(error.code, "out of memory"); }
    latest.code = error.code;
    latest.in_status = error.in_status;
    latest.function = function;
    return error;
}

int raise_current(const char *function, Owner owner) {
    const Error error = current_error(function);
    if (error.never_works) { warn_once(function); }
    if (error.owner != Owner()) { owner = error.owner; }
    if (owner.raise) {
        owner.raise(owner.handle, error.code);
    } else if (world) {
        raise_on<Comm>(owner.handle, error.code);
    } else {
        raise_without_owner(error.code);
    }
    return error.in_status ? MPI_ERR_IN_STATUS : error.code;
}

} // namespace weft::mpi

#include "environment/error.inc"
