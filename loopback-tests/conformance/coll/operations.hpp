// The collective operations, by their number in the ABI.
#pragma once

#include <array>

namespace conform {

inline constexpr std::array operation_names{"barrier",        "bcast",      "reduce",   "allreduce",
                                            "gather",         "gatherv",    "scatter",  "scatterv",
                                            "allgather",      "allgatherv", "alltoall", "alltoallv",
                                            "reduce_scatter", "scan",       "exscan"};

} // namespace conform
