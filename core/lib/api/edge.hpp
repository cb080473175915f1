// The edge of the C API: arguments are checked here, and exceptions stop here.
#pragma once

#include "base/error.hpp"
#include "process/process.hpp"

namespace weft {

/// For a function whose arguments show that the job is there, as a communicator does.
inline Job &job() { return *process->job; }

/// For the others. It throws an Error outside the job.
Job &require_job();

/// For functions that callbacks may call, and that therefore take no lock.
template <class Body> [[gnu::always_inline]] inline weft_error unlocked(Body body) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return WEFT_SUCCESS;
        } else {
            return body();
        }
    } catch (...) { return record_current_exception(); }
}

template <class Body> [[gnu::always_inline]] inline weft_error locked(Body body) noexcept {
    Guard guard(process->engine); // GCC 12 would keep a const one in memory.
    return unlocked(body);
}

[[noreturn, gnu::cold]] void reject_null(const char *what);
[[noreturn, gnu::cold]] void reject_rank(const Comm &comm, const char *role, int rank, int count);
[[noreturn, gnu::cold]] void reject_tag(int tag);

template <class Target> Target &required(Target *pointer, const char *what) {
    if (pointer == nullptr) [[unlikely]] { reject_null(what); }
    return *pointer;
}

inline Comm &required(Comm *comm) { return required(comm, "the communicator"); }

inline void check_buffer(const void *data, uint64_t size, const char *what = "the buffer") {
    if (data == nullptr && size > 0) [[unlikely]] { reject_null(what); }
}

inline void check_rank(const Comm &comm, const char *role, int rank, int count) {
    if (static_cast<unsigned>(rank) >= static_cast<unsigned>(count)) [[unlikely]] {
        reject_rank(comm, role, rank, count);
    }
}

/// Hands a complete request's status to the program.
inline weft_error outcome(const Request &request, weft_status *status) {
    if (status != nullptr) { *status = request.status; }
    if (request.status.error == WEFT_SUCCESS) [[likely]] { return WEFT_SUCCESS; }
    return record(request.error());
}

/// Progress for a call that does not block, until `done` or until nothing more happens.
template <class Done> bool test(Done done) {
    if (done()) { return true; }
    constexpr int most_turns = 64;
    Engine &engine = process->engine;
    bool events = engine.poll();
    const bool idle = !events;
    for (int turn = 0; turn < most_turns && events && !done(); ++turn) { events = engine.turn(); }
    if (done()) { return true; }
    // A loop of tests is a spin like any other.
    if (idle && engine.crowded) { engine.yield(); }
    return false;
}

} // namespace weft
