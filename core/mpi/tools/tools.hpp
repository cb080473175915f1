// What the parts of the tools interface share. Its functions return their errors, and call no handler.
#pragma once

#include "base/arguments.hpp"
#include "base/object.hpp"

#include <span>

namespace weft::mpi {

/// Held through each call. It fails outside MPI_T_init_thread and MPI_T_finalize.
class ToolCall {
public:
    ToolCall();

private:
    Lock lock_;
};

struct Counter {
    weft_counter native;
    int variable_class;
    const char *name;
    const char *help;
};

std::span<const Counter> counters();
int setting_count();

/// Frees every session.
void clear_performance_variables();

inline int valid_index(int index, size_t count) {
    if (static_cast<size_t>(index) >= count) {
        fail(MPI_T_ERR_INVALID_INDEX, "the index is %d", index);
    }
    return index;
}

template <class T> T &needed(T *pointer) {
    if (!pointer) { fail(MPI_T_ERR_INVALID, "an argument is NULL"); }
    return *pointer;
}

/// For the results that a tool need not ask for.
template <class T> void give(T *place, std::type_identity_t<T> value) {
    if (place) { *place = value; }
}

/// The interface's convention: a length of 0, or no buffer, asks for the length that would do.
inline void give_text(char *buffer, int *length, std::string_view text) {
    if (!length) { return; }
    *length =
        1 + (buffer && *length > 0 ? copy_text(text, buffer, *length) : static_cast<int>(text.size()));
}

} // namespace weft::mpi
