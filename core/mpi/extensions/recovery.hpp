#pragma once

namespace weft::mpi {

/// Whether the program, or a library of its own, imports a function of failure mitigation. Only such a
/// program knows the draft's error classes, and what to do with a request that a death has left
/// pending.
[[gnu::cold]] bool program_recovers();

} // namespace weft::mpi
