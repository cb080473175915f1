#pragma once

#include "datatype.hpp"

namespace weft::mpi {

/// The datatype that a constructor's call would have made from other datatypes.
Ref<Datatype> remake(const Contents &contents,
                     const std::function<Ref<Datatype>(Datatype &old)> &replace);

} // namespace weft::mpi
