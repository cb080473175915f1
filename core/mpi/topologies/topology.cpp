// Cartesian, graph and distributed graph topologies. Ranks are never reordered.
#include "topology.hpp"

#include "base/arguments.hpp"
#include "dims.hpp"

namespace weft::mpi {
namespace {

using Ints = std::vector<int>;

Ints read_ints(const int *array, int count, const char *argument) {
    if (count < 0) { fail(MPI_ERR_ARG, "the length of %s is %d", argument, count); }
    return count == 0 ? Ints() : Ints(not_null(array, argument), array + count);
}

Ints read_ranks(const Comm &comm, const int *array, int count, const char *argument) {
    const Ints ranks = read_ints(array, count, argument);
    for (const int rank : ranks) {
        if (rank != MPI_PROC_NULL) { comm.valid_peer(rank, argument); }
    }
    return ranks;
}

void write_ints(const Ints &values, int capacity, int *array) {
    const size_t count =
        std::min<size_t>(values.size(), not_negative(capacity, "the length of an array"));
    if (count > 0) { std::copy_n(values.begin(), count, not_null(array, "an array for the result")); }
}

const Topology &topology_of(MPI_Comm comm, int kind) {
    const Topology &topology = Topology::of(Comm::of(comm));
    if (topology.kind != kind) { fail(MPI_ERR_TOPOLOGY, "comm has another kind of topology"); }
    return topology;
}

/// This rank in a topology of the first `nodes` ranks.
int mapped_rank(const Comm &comm, int64_t nodes) {
    if (nodes > comm.size) {
        fail(MPI_ERR_ARG, "the topology has more nodes than comm's %d", comm.size);
    }
    return comm.rank < nodes ? comm.rank : MPI_UNDEFINED;
}

Ref<Comm> first_ranks(const Comm &comm, int64_t nodes) {
    if (nodes != comm.size) {
        return comm.split(mapped_rank(comm, nodes) == MPI_UNDEFINED ? MPI_UNDEFINED : 0, 0);
    }
    weft_comm *copy = nullptr;
    check(weft_comm_dup(comm.native, &copy));
    return comm.derive(copy);
}

MPI_Comm attach(const Ref<Comm> &comm, int kind, Topology topology) {
    topology.kind = kind;
    if (comm) { comm->topology = std::make_shared<Topology>(std::move(topology)); }
    return hand_out(comm);
}

void Topo_test(MPI_Comm handle, Out<int> kind) {
    const Comm &comm = Comm::of(handle);
    *kind = comm.topology ? comm.topology->kind : MPI_UNDEFINED;
}

// ---- Grids, in row-major order ----

int64_t grid_size(const Ints &dims) {
    int64_t nodes = 1;
    for (const int length : dims) {
        nodes = std::min<int64_t>(nodes * not_negative(length, "a dimension", MPI_ERR_DIMS), INT_MAX);
    }
    return nodes;
}

Ints coordinates(const Topology &grid, int rank) {
    Ints coords(grid.dims.size());
    for (size_t d = coords.size(); d-- > 0; rank /= grid.dims[d]) { coords[d] = rank % grid.dims[d]; }
    return coords;
}

/// A coordinate brought into the grid, or -1 if it is past an edge.
int wrap(const Topology &grid, size_t d, int64_t coord) {
    const int length = grid.dims[d];
    if (grid.periods[d]) { return (coord % length + length) % length; }
    return coord >= 0 && coord < length ? coord : -1;
}

int shifted(const Topology &grid, int rank, size_t d, int64_t distance) {
    int stride = 1;
    for (size_t inner = d + 1; inner < grid.dims.size(); ++inner) { stride *= grid.dims[inner]; }
    const int from = rank / stride % grid.dims[d], to = wrap(grid, d, from + distance);
    return to < 0 ? MPI_PROC_NULL : rank + (to - from) * stride;
}

MPI_Comm attach_grid(const Ref<Comm> &comm, Topology grid) {
    for (size_t d = 0; comm && d < grid.dims.size(); ++d) {
        for (const int distance : {-1, 1}) {
            grid.sources.push_back(shifted(grid, comm->rank, d, distance));
        }
    }
    grid.dests = grid.sources;
    return attach(comm, MPI_CART, std::move(grid));
}

void Dims_create(int nodes, int ndims, int *dims) {
    if (nodes < 1) { fail(MPI_ERR_ARG, "nnodes is %d", nodes); }
    int open = 0, rest = nodes;
    for (const int length : read_ints(dims, not_negative(ndims, "ndims", MPI_ERR_DIMS), "dims")) {
        if (length < 0 || (length > 0 && rest % length != 0)) {
            fail(MPI_ERR_DIMS, "dims do not divide %d nodes", nodes);
        }
        open += length == 0;
        rest /= std::max(length, 1);
    }
    if (open == 0 && rest != 1) { fail(MPI_ERR_DIMS, "dims do not multiply to %d nodes", nodes); }
    for (const int factor : balanced_factors(rest, open)) {
        *std::find(dims, dims + ndims, 0) = factor;
    }
}

void Cart_create(MPI_Comm comm, int ndims, const int *dims, const int *periods, int,
                 Out<MPI_Comm> result) {
    Topology grid;
    grid.dims = read_ints(dims, not_negative(ndims, "ndims", MPI_ERR_DIMS), "dims");
    for (const int periodic : read_ints(periods, ndims, "periods")) {
        grid.periods.push_back(periodic != 0);
    }
    *result = attach_grid(first_ranks(Comm::intra(comm), grid_size(grid.dims)), grid);
}

void Cart_map(MPI_Comm comm, int ndims, const int *dims, const int *, Out<int> rank) {
    *rank = mapped_rank(Comm::intra(comm), grid_size(read_ints(dims, ndims, "dims")));
}

void Cart_sub(MPI_Comm handle, const int *keep, Out<MPI_Comm> result) {
    const Topology &grid = topology_of(handle, MPI_CART);
    const Comm &comm = Comm::of(handle);
    const Ints coords = coordinates(grid, comm.rank);
    Topology slice;
    int color = 0;
    for (size_t d = 0; d < coords.size(); ++d) {
        if (not_null(keep, "remain_dims")[d]) {
            slice.dims.push_back(grid.dims[d]);
            slice.periods.push_back(grid.periods[d]);
        } else {
            color = color * grid.dims[d] + coords[d];
        }
    }
    *result = attach_grid(comm.split(color, 0), slice);
}

void Cartdim_get(MPI_Comm comm, Out<int> ndims) { *ndims = topology_of(comm, MPI_CART).dims.size(); }

void Cart_coords(MPI_Comm comm, int rank, int capacity, int *coords) {
    write_ints(coordinates(topology_of(comm, MPI_CART), Comm::of(comm).valid_peer(rank, "rank")),
               capacity, coords);
}

void Cart_get(MPI_Comm comm, int capacity, int *dims, int *periods, int *coords) {
    const Topology &grid = topology_of(comm, MPI_CART);
    write_ints(grid.dims, capacity, dims);
    write_ints(grid.periods, capacity, periods);
    Cart_coords(comm, Comm::of(comm).rank, capacity, coords);
}

void Cart_rank(MPI_Comm comm, const int *coords, Out<int> rank) {
    const Topology &grid = topology_of(comm, MPI_CART);
    *rank = 0;
    for (size_t d = 0; d < grid.dims.size(); ++d) {
        const int coord = wrap(grid, d, not_null(coords, "coords")[d]);
        if (coord < 0) { fail(MPI_ERR_ARG, "coords[%zu] is %d, outside the grid", d, coords[d]); }
        *rank = *rank * grid.dims[d] + coord;
    }
}

void Cart_shift(MPI_Comm comm, int direction, int64_t distance, Out<int> source, Out<int> dest) {
    const Topology &grid = topology_of(comm, MPI_CART);
    if (static_cast<size_t>(direction) >= grid.dims.size()) {
        fail(MPI_ERR_DIMS, "direction is %d, in %zu dimensions", direction, grid.dims.size());
    }
    *source = shifted(grid, Comm::of(comm).rank, direction, -distance);
    *dest = shifted(grid, Comm::of(comm).rank, direction, distance);
}

// ---- Graphs that every rank knows ----

Ints neighbors_of(const Topology &graph, int rank) {
    return {graph.edges.begin() + (rank > 0 ? graph.ends[rank - 1] : 0),
            graph.edges.begin() + graph.ends[rank]};
}

void Graph_create(MPI_Comm handle, int nodes, const int *ends, const int *edges, int,
                  Out<MPI_Comm> result) {
    Topology graph;
    graph.ends = read_ints(ends, nodes, "index");
    if (nodes > 0 && (ends[0] < 0 || !std::is_sorted(ends, ends + nodes))) {
        fail(MPI_ERR_ARG, "index must rise from 0");
    }
    graph.edges = read_ints(edges, nodes > 0 ? ends[nodes - 1] : 0, "edges");
    for (const int node : graph.edges) {
        if (node < 0 || node >= nodes) {
            fail(MPI_ERR_ARG, "an edge leads to node %d of %d", node, nodes);
        }
    }
    const Ref<Comm> comm = first_ranks(Comm::intra(handle), nodes);
    if (comm) { graph.sources = graph.dests = neighbors_of(graph, comm->rank); }
    *result = attach(comm, MPI_GRAPH, std::move(graph));
}

void Graph_map(MPI_Comm comm, int nodes, const int *, const int *, Out<int> rank) {
    *rank = mapped_rank(Comm::intra(comm), not_negative(nodes, "nnodes"));
}

void Graphdims_get(MPI_Comm comm, Out<int> nodes, Out<int> edges) {
    *nodes = topology_of(comm, MPI_GRAPH).ends.size();
    *edges = topology_of(comm, MPI_GRAPH).edges.size();
}

void Graph_get(MPI_Comm comm, int max_nodes, int max_edges, int *ends, int *edges) {
    write_ints(topology_of(comm, MPI_GRAPH).ends, max_nodes, ends);
    write_ints(topology_of(comm, MPI_GRAPH).edges, max_edges, edges);
}

void Graph_neighbors_count(MPI_Comm comm, int rank, Out<int> count) {
    *count = neighbors_of(topology_of(comm, MPI_GRAPH), Comm::of(comm).valid_peer(rank, "rank")).size();
}

void Graph_neighbors(MPI_Comm comm, int rank, int capacity, int *neighbors) {
    write_ints(neighbors_of(topology_of(comm, MPI_GRAPH), Comm::of(comm).valid_peer(rank, "rank")),
               capacity, neighbors);
}

// ---- Distributed graphs ----

void Dist_graph_create_adjacent(MPI_Comm handle, int indegree, const int *sources,
                                const int *source_weights, int outdegree, const int *dests,
                                const int *dest_weights, MPI_Info, int, Out<MPI_Comm> result) {
    const Comm &comm = Comm::intra(handle);
    Topology graph;
    graph.sources = read_ranks(comm, sources, indegree, "sources");
    graph.dests = read_ranks(comm, dests, outdegree, "destinations");
    if (source_weights != MPI_UNWEIGHTED) {
        graph.source_weights = read_ints(source_weights, indegree, "sourceweights");
    }
    if (dest_weights != MPI_UNWEIGHTED) {
        graph.dest_weights = read_ints(dest_weights, outdegree, "destweights");
    }
    graph.weighted = source_weights != MPI_UNWEIGHTED && dest_weights != MPI_UNWEIGHTED;
    *result = attach(first_ranks(comm, comm.size), MPI_DIST_GRAPH, std::move(graph));
}

/// An edge, as one of its ends sees it.
struct EdgeEnd {
    int outgoing, peer, weight;
};

/// Gives each rank its list, and returns those that all ranks had for this one.
std::vector<EdgeEnd> deliver(const Comm &comm, const std::vector<std::vector<EdgeEnd>> &lists) {
    std::vector<EdgeEnd> sent;
    std::vector<weft_block> out, in(comm.size);
    for (const auto &list : lists) {
        out.push_back(
            {static_cast<int64_t>(sent.size() * sizeof(EdgeEnd)), list.size() * sizeof(EdgeEnd)});
        sent.insert(sent.end(), list.begin(), list.end());
    }
    check(weft_alltoall(comm.native, out.data(), sizeof(weft_block), in.data(), sizeof(weft_block),
                        nullptr));
    int64_t total = 0;
    for (weft_block &block : in) { block.offset = std::exchange(total, total + block.size); }
    std::vector<EdgeEnd> received(total / sizeof(EdgeEnd));
    check(weft_alltoallv(comm.native, sent.data(), out.data(), received.data(), in.data(), nullptr));
    return received;
}

void Dist_graph_create(MPI_Comm handle, int n, const int *sources, const int *degrees, const int *dests,
                       const int *weights, MPI_Info, int, Out<MPI_Comm> result) {
    const Comm &comm = Comm::intra(handle);
    Topology graph;
    graph.weighted = weights != MPI_UNWEIGHTED;
    std::vector<std::vector<EdgeEnd>> lists(comm.size);
    for (int i = 0, edge = 0; i < not_negative(n, "n"); ++i) {
        const int source = comm.valid_peer(not_null(sources, "sources")[i], "a source");
        for (int left = not_negative(not_null(degrees, "degrees")[i], "a degree"); left > 0;
             --left, ++edge) {
            const int dest = comm.valid_peer(not_null(dests, "destinations")[edge], "a destination");
            const int weight = graph.weighted ? not_null(weights, "weights")[edge] : 1;
            lists[source].push_back({true, dest, weight});
            lists[dest].push_back({false, source, weight});
        }
    }
    for (const EdgeEnd &end : deliver(comm, lists)) {
        (end.outgoing ? graph.dests : graph.sources).push_back(end.peer);
        (end.outgoing ? graph.dest_weights : graph.source_weights).push_back(end.weight);
    }
    *result = attach(first_ranks(comm, comm.size), MPI_DIST_GRAPH, std::move(graph));
}

void Dist_graph_neighbors_count(MPI_Comm comm, Out<int> indegree, Out<int> outdegree,
                                Out<int> weighted) {
    const Topology &graph = topology_of(comm, MPI_DIST_GRAPH);
    *indegree = graph.sources.size();
    *outdegree = graph.dests.size();
    *weighted = graph.weighted;
}

void Dist_graph_neighbors(MPI_Comm comm, int max_in, int *sources, int *source_weights, int max_out,
                          int *dests, int *dest_weights) {
    const Topology &graph = topology_of(comm, MPI_DIST_GRAPH);
    write_ints(graph.sources, max_in, sources);
    write_ints(graph.dests, max_out, dests);
    if (graph.weighted && source_weights != MPI_UNWEIGHTED) {
        write_ints(graph.source_weights, max_in, source_weights);
    }
    if (graph.weighted && dest_weights != MPI_UNWEIGHTED) {
        write_ints(graph.dest_weights, max_out, dest_weights);
    }
}

} // namespace
} // namespace weft::mpi

#include "topologies/topology.inc"
