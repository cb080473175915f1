// The collectives that move parts of their own sizes. `form` is whatever follows the communicator: see
// Form.
#include "collective.hpp"

namespace weft::mpi {
namespace {

/// The side with this rank's part alone.
Side single(const Comm &comm, Given part, bool may_be_in_place) {
    if (may_be_in_place && in_place(comm, part.data)) { return Side::in_its_place(); }
    return Buffer(part.data, part.count, part.type);
}

uint64_t single_size(Packed side) { return side.blocks ? side.blocks->size : 0; }

/// As any message may, the part that a rank sends itself may be shorter than its place.
void fit_own_part(const Comm &comm, Plan &plan, int sent, int received) {
    if (comm.inter || plan.send.in_place || plan.receive.in_place) { return; }
    plan.receive.parts[received].shorten(plan.send.parts[sent].size);
}

/// Whether a call needs no Plan. If `all` has a place for this rank's `own` part, the two must be
/// alike.
bool is_direct(const Comm &comm, Form form, const Direct &own, DirectParts &all, bool has_place) {
    return !form.persistent && !comm.inter && own.valid && all.valid &&
           (!has_place || all.blocks[comm.rank].size == own.size);
}

void Gatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv, Counts counts,
             Counts offsets, MPI_Datatype recv_type, int root, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    const Direct own = Given{send, send_count, send_type}.direct();
    DirectParts all(recv, counts, offsets, recv_type, role.is_root ? comm.peers : 0);
    if (is_direct(comm, Form(form...), own, all, role.is_root)) [[likely]] {
        return call_directly(comm, Form(form...), [&](weft_request **request) {
            return weft_gatherv(comm.native, own.data, own.size, all.data, all.blocks.data(), role.root,
                                request);
        });
    }
    Plan plan;
    if (role.is_member) { plan.send = single(comm, {send, send_count, send_type}, role.is_root); }
    if (role.is_root) {
        plan.receive = Side::v(recv, counts, offsets, recv_type, comm.peers);
        fit_own_part(comm, plan, 0, comm.rank);
    }
    plan.call = [role](weft_comm *native, Packed out, Packed in, weft_request **request) {
        return weft_gatherv(native, out.data, single_size(out), in.data, in.blocks, role.root, request);
    };
    perform(comm, Form(form...), std::move(plan));
}

void Scatterv(const void *send, Counts counts, Counts offsets, MPI_Datatype send_type, void *recv,
              MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    const Direct own = Given{recv, recv_count, recv_type}.direct();
    DirectParts all(send, counts, offsets, send_type, role.is_root ? comm.peers : 0);
    if (is_direct(comm, Form(form...), own, all, role.is_root)) [[likely]] {
        return call_directly(comm, Form(form...), [&](weft_request **request) {
            return weft_scatterv(comm.native, all.data, all.blocks.data(), own.data, own.size,
                                 role.root, request);
        });
    }
    Plan plan;
    if (role.is_member) { plan.receive = single(comm, {recv, recv_count, recv_type}, role.is_root); }
    if (role.is_root) {
        plan.send = Side::v(send, counts, offsets, send_type, comm.peers);
        fit_own_part(comm, plan, comm.rank, 0);
    }
    plan.call = [role](weft_comm *native, Packed out, Packed in, weft_request **request) {
        return weft_scatterv(native, out.data, out.blocks, in.data, single_size(in), role.root,
                             request);
    };
    perform(comm, Form(form...), std::move(plan));
}

// Ranks pass on each other's parts, so all must give the same sizes, and none is made to fit.
void Allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                Counts counts, Counts offsets, MPI_Datatype recv_type, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const bool stays = in_place(comm, send);
    const Direct own =
        stays ? Direct::without_data(WEFT_IN_PLACE) : Given{send, send_count, send_type}.direct();
    DirectParts all(recv, counts, offsets, recv_type, comm.peers);
    if (is_direct(comm, Form(form...), own, all, !stays)) [[likely]] {
        return call_directly(comm, Form(form...), [&](weft_request **request) {
            return weft_allgatherv(comm.native, own.data, own.size, all.data, all.blocks.data(),
                                   request);
        });
    }
    Plan plan = {.send = single(comm, {send, send_count, send_type}, true),
                 .receive = Side::v(recv, counts, offsets, recv_type, comm.peers)};
    plan.call = [](weft_comm *native, Packed out, Packed in, weft_request **request) {
        return weft_allgatherv(native, out.data, single_size(out), in.data, in.blocks, request);
    };
    perform(comm, Form(form...), std::move(plan));
}

/// `make` is Side::v or Side::w.
template <auto make>
void alltoallv(const void *send, Counts send_counts, Counts send_offsets, auto send_types, void *recv,
               Counts recv_counts, Counts recv_offsets, auto recv_types, MPI_Comm handle,
               auto... form) {
    Comm &comm = Comm::of(handle);
    if constexpr (std::is_same_v<decltype(send_types), MPI_Datatype>) {
        DirectParts out(send, send_counts, send_offsets, send_types, comm.peers);
        DirectParts in(recv, recv_counts, recv_offsets, recv_types, comm.peers);
        if (out.valid && !comm.inter) { out.size = out.blocks[comm.rank].size; }
        if (is_direct(comm, Form(form...), out, in, true)) [[likely]] {
            return call_directly(comm, Form(form...), [&](weft_request **request) {
                return weft_alltoallv(comm.native, out.data, out.blocks.data(), in.data,
                                      in.blocks.data(), request);
            });
        }
    }
    Plan plan = {.send = in_place(comm, send)
                             ? Side::in_its_place()
                             : make(send, send_counts, send_offsets, send_types, comm.peers),
                 .receive = make(recv, recv_counts, recv_offsets, recv_types, comm.peers)};
    fit_own_part(comm, plan, comm.rank, comm.rank);
    plan.call = [](weft_comm *native, Packed out, Packed in, weft_request **request) {
        return weft_alltoallv(native, out.data, out.blocks, in.data, in.blocks, request);
    };
    perform(comm, Form(form...), std::move(plan));
}

} // namespace
} // namespace weft::mpi

#include "collectives/varying.inc"
