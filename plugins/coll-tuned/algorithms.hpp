// The algorithms that this plugin adds to the kit's. They need at least two ranks.
#pragma once

#include <weft/kit/coll_comm.hpp>

namespace weft::tuned {

using kit::Comm;
using kit::Task;

Task binomial_gather(Comm comm);
Task binomial_scatter(Comm comm);
Task scatter_allgather_bcast(Comm comm);
Task bruck_allgather(Comm comm);
Task pairwise_allgather(Comm comm);
Task bruck_alltoall(Comm comm);
Task ring_alltoall(Comm comm);

// These keep rank order.
Task recursive_doubling_allreduce(Comm comm, size_t segment);
Task rabenseifner_allreduce(Comm comm, size_t segment);
Task scatter_gather_reduce(Comm comm, size_t segment);

// These need a commutative operator.
Task ring_allreduce(Comm comm, size_t segment);
Task recursive_halving_reduce_scatter(Comm comm, size_t segment);
Task pairwise_reduce_scatter(Comm comm, size_t segment);

} // namespace weft::tuned
