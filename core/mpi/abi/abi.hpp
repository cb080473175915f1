// Selects the ABI. Everything that includes this is compiled once for each.
#pragma once

#include <weft/weft.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(WEFT_STANDARD_ABI)
#include "standard.hpp"
#elif defined(WEFT_MPICH_ABI)
#include "mpich.hpp"
#elif defined(WEFT_OPENMPI_ABI)
#include "openmpi.hpp"
#else
#error "The engine is compiled once for all ABIs, and cannot use mpi.h"
#endif

namespace weft::mpi {

/// A handle is an int or a pointer, and a predefined one need not be a constant expression.
template <class Handle> uintptr_t bits(Handle handle) {
    if constexpr (std::is_same_v<Handle, int>) { return (unsigned)(uintptr_t)handle; }
    return (uintptr_t)handle;
}

template <class Handle> Handle from_bits(uintptr_t value) { return (Handle)value; }

/// What a handle is in Fortran. Except for Open MPI's predefined ones, that is its own value.
template <class Handle> int to_integer(Handle handle) {
#ifdef WEFT_OPENMPI_ABI
    const std::span<const Handle> known = predefined_handles<Handle>();
    const auto found = std::ranges::find(known, handle);
    if (found != known.end()) { return found - known.begin(); }
#endif
    return static_cast<int>(bits(handle));
}

template <class Handle> Handle from_integer(int value) {
#ifdef WEFT_OPENMPI_ABI
    const std::span<const Handle> known = predefined_handles<Handle>();
    if (bits(value) < known.size()) { return known[value]; }
#endif
    return from_bits<Handle>(bits(value));
}

} // namespace weft::mpi
