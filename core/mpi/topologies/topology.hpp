#pragma once

#include "communicators/comm.hpp"

namespace weft::mpi {

struct Topology {
    int kind = MPI_UNDEFINED;
    std::vector<int> sources, dests;               ///< This rank's neighbours, in every kind.
    std::vector<int> dims, periods;                ///< MPI_CART
    std::vector<int> ends, edges;                  ///< MPI_GRAPH
    std::vector<int> source_weights, dest_weights; ///< MPI_DIST_GRAPH
    bool weighted = false;

    static const Topology &of(const Comm &comm) {
        if (!comm.topology) { fail(MPI_ERR_TOPOLOGY, "comm has no topology"); }
        return *comm.topology;
    }
};

} // namespace weft::mpi
