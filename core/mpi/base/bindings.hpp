// What the C library and the binding of another language agree on.
#pragma once

namespace weft::mpi {

/// What an attribute's value is in the language that sets or gets it. The numbers are those of MPICH.
enum class ValueForm { pointer = 0, address = 1, integer = 3 };

/// What a binding is told of, if a request works on its copy of a buffer.
enum class Event { started, completed, freed };

} // namespace weft::mpi
