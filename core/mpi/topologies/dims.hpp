#pragma once

#include <vector>

namespace weft::mpi {

/// `count` factors of `product`, falling, with the least difference between the first and the last.
/// Among equals, the small factors are as large as can be.
std::vector<int> balanced_factors(int product, int count);

} // namespace weft::mpi
