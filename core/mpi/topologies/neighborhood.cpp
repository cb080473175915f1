// Neighbourhood collectives: one message along each edge, on a private communicator.
#include "collectives/collective.hpp"
#include "point_to_point/transfer.hpp"
#include "topology.hpp"

namespace weft::mpi {
namespace {

class NeighborExchange : public CollectiveOperation {
public:
    NeighborExchange(const Comm &comm, weft_comm *on, Form form, Side send, Side receive)
        : CollectiveOperation(on, form), topology_(comm.topology), send_(std::move(send.parts)),
          receive_(std::move(receive.parts)) {
        for (const Buffer &part : send_) { types_.emplace_back(part.type); }
        for (const Buffer &part : receive_) { types_.emplace_back(part.type); }
    }

    weft_request *start(weft_status &) override {
        std::vector<weft_request *> requests;
        try {
            post(requests);
            return join(requests);
        } catch (const Error &) {
            std::for_each(requests.begin(), requests.end(), withdraw);
            throw;
        }
    }

    Steps steps() const override { return Steps::none; }

private:
    void post(std::vector<weft_request *> &requests) {
        // In a short periodic dimension both neighbours are one rank, so tags tell the directions
        // apart.
        const bool grid = topology_->kind == MPI_CART;
        for (size_t i = 0; i < receive_.size(); ++i) {
            const int source = topology_->sources[i];
            if (source != MPI_PROC_NULL) {
                requests.push_back(start_receive(native(), source, grid ? i ^ 1 : 0, receive_[i]));
            }
        }
        for (size_t i = 0; i < send_.size(); ++i) {
            const int dest = topology_->dests[i];
            if (dest != MPI_PROC_NULL) {
                requests.push_back(start_send(native(), dest, grid ? i : 0, send_[i]));
            }
        }
    }

    std::shared_ptr<const Topology> topology_;
    std::vector<Buffer> send_, receive_;
    std::vector<Ref<Datatype>> types_;
};

struct Neighbors {
    Comm &comm;
    int in, out;

    explicit Neighbors(MPI_Comm handle)
        : comm(Comm::of(handle)), in(Topology::of(comm).sources.size()),
          out(Topology::of(comm).dests.size()) {}

    void exchange(Form form, Side send, Side receive) const {
        if (!comm.neighborhood) {
            comm.neighborhood =
                std::make_unique<PrivateComm>(comm.native, PrivateComm::Key::neighborhood);
        }
        submit(comm, form,
               std::make_unique<NeighborExchange>(comm, comm.neighborhood->native(), form,
                                                  std::move(send), std::move(receive)));
    }
};

/// The same buffer for each peer.
Side repeated(const void *data, MPI_Count count, MPI_Datatype type, int peers) {
    Side side;
    if (peers > 0) { side.parts.assign(peers, Buffer(data, count, type)); }
    return side;
}

void Neighbor_allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                        MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm comm, auto... form) {
    const Neighbors n(comm);
    n.exchange(Form(form...), repeated(send, send_count, send_type, n.out),
               Side::spaced(recv, recv_count, recv_type, n.in));
}

void Neighbor_allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                         Counts counts, Counts offsets, MPI_Datatype recv_type, MPI_Comm comm,
                         auto... form) {
    const Neighbors n(comm);
    n.exchange(Form(form...), repeated(send, send_count, send_type, n.out),
               Side::v(recv, counts, offsets, recv_type, n.in));
}

void Neighbor_alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                       MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm comm, auto... form) {
    const Neighbors n(comm);
    n.exchange(Form(form...), Side::spaced(send, send_count, send_type, n.out),
               Side::spaced(recv, recv_count, recv_type, n.in));
}

void Neighbor_alltoallv(const void *send, Counts send_counts, Counts send_offsets,
                        MPI_Datatype send_type, void *recv, Counts recv_counts, Counts recv_offsets,
                        MPI_Datatype recv_type, MPI_Comm comm, auto... form) {
    const Neighbors n(comm);
    n.exchange(Form(form...), Side::v(send, send_counts, send_offsets, send_type, n.out),
               Side::v(recv, recv_counts, recv_offsets, recv_type, n.in));
}

void Neighbor_alltoallw(const void *send, Counts send_counts, Counts send_offsets,
                        const MPI_Datatype *send_types, void *recv, Counts recv_counts,
                        Counts recv_offsets, const MPI_Datatype *recv_types, MPI_Comm comm,
                        auto... form) {
    const Neighbors n(comm);
    n.exchange(Form(form...), Side::w(send, send_counts, send_offsets, send_types, n.out),
               Side::w(recv, recv_counts, recv_offsets, recv_types, n.in));
}

} // namespace
} // namespace weft::mpi

#include "topologies/neighborhood.inc"
