// Reductions on the Fortran types that weft_type lacks.
#pragma once

#include <weft/weft.h>

namespace weft::mpi {

enum class Wide { integer16, real2, real16, complex4, complex32 };

/// Null if the operator is not defined for the type. It lasts for ever.
const weft_op *wide_reduction(weft_operator op, Wide type);

} // namespace weft::mpi
