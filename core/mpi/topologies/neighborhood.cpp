// Neighbourhood collectives: one message along each edge, on a private communicator.
#include "collectives/collective.hpp"
#include "point_to_point/transfer.hpp"
#include "topology.hpp"

namespace weft::mpi {
namespace {

/// Calls `receive` and then `send` with each edge's index, rank and tag. In a short periodic dimension
/// both neighbours are one rank, so tags tell the directions apart.
void for_each_edge(const Topology &topology, auto receive, auto send) {
    const bool grid = topology.kind == MPI_CART;
    for (int i = 0; i < std::ssize(topology.sources); ++i) {
        if (topology.sources[i] != MPI_PROC_NULL) { receive(i, topology.sources[i], grid ? i ^ 1 : 0); }
    }
    for (int i = 0; i < std::ssize(topology.dests); ++i) {
        if (topology.dests[i] != MPI_PROC_NULL) { send(i, topology.dests[i], grid ? i : 0); }
    }
}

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
        for_each_edge(
            *topology_,
            [&](int i, int source, int tag) {
                requests.push_back(start_receive(native(), source, tag, receive_[i]));
            },
            [&](int i, int dest, int tag) {
                requests.push_back(start_send(native(), dest, tag, send_[i]));
            });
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

    weft_comm *native() const {
        if (!comm.neighborhood) {
            comm.neighborhood =
                std::make_unique<PrivateComm>(comm.native, PrivateComm::Key::neighborhood);
        }
        return comm.neighborhood->native();
    }

    void exchange(Form form, Side send, Side receive) const {
        submit(comm, form,
               std::make_unique<NeighborExchange>(comm, native(), form, std::move(send),
                                                  std::move(receive)));
    }

    /// The fast way, for a blocking call with equal parts that Weft can take as they are. False if it
    /// is not one. Unless it is `personal`, all get the same part.
    bool exchange_directly(Form form, Given send, bool personal, Given receive) const {
        const auto whole = [](Given part, int parts) {
            const bool fits = part.count >= 0 && part.count <= INT32_MAX;
            return fits ? Given{part.data, part.count * parts, part.type}.direct() : Direct();
        };
        const Direct given = whole(send, personal ? out : 1), wanted = whole(receive, in);
        if (form.request || in == 0 || out == 0 || !given.valid || !wanted.valid) { return false; }
        const uint64_t each_given = personal ? given.size / out : given.size,
                       each_wanted = wanted.size / in;

        weft_comm *on = native();
        PerPeer<weft_request *> requests(in + out);
        int count = 0;
        try {
            for_each_edge(
                *comm.topology,
                [&](int i, int source, int tag) {
                    check(weft_irecv(on, source, tag,
                                     static_cast<char *>(wanted.data) + i * each_wanted, each_wanted,
                                     &requests[count]));
                    ++count;
                },
                [&](int i, int dest, int tag) {
                    check(weft_isend(on, dest, tag,
                                     static_cast<char *>(given.data) + (personal ? i * each_given : 0),
                                     each_given, &requests[count]));
                    ++count;
                });
        } catch (const Error &) {
            std::for_each_n(requests.data(), count, withdraw);
            throw;
        }
        check(weft_wait_all(count, requests.data(), nullptr));
        return true;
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
    if (n.exchange_directly(Form(form...), {send, send_count, send_type}, false,
                            {recv, recv_count, recv_type})) {
        return;
    }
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
    if (n.exchange_directly(Form(form...), {send, send_count, send_type}, true,
                            {recv, recv_count, recv_type})) {
        return;
    }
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
