#pragma once

#include "info/info.hpp"

namespace weft::mpi {

/// What mpi_minimum_memory_alignment asks for, raised to a multiple of what Weft gives anyway.
int64_t wanted_alignment(const Hints &hints);

} // namespace weft::mpi
