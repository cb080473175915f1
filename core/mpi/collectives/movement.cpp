// The collectives that only move data. `form` is whatever follows the communicator: see Form.
#include "collective.hpp"

namespace weft::mpi {
namespace {

/// The (address, count, datatype) of a call, before it is known whether this rank uses them.
struct Given {
    const void *data;
    MPI_Count count;
    MPI_Datatype type;
};

/// One of equal parts. A side that is unused or in place has no buffer.
[[gnu::always_inline]] inline Direct direct_part(Given given, int parts, bool is_in_place) {
    if (parts > 0 && !is_in_place) {
        return {given.data, static_cast<uint64_t>(given.count), given.type};
    }
    Direct none;
    none.data = is_in_place ? WEFT_IN_PLACE : nullptr;
    none.valid = true;
    return none;
}

Side equal_side(Given given, int parts, bool is_in_place) {
    Side side;
    if (parts > 0 && !is_in_place) { side = Side::equal(given.data, given.count, given.type, parts); }
    side.in_place = is_in_place;
    return side;
}

/// The two sides of a collective with equal parts.
struct Shape {
    Given send;
    int send_parts;
    bool send_in_place;
    Given receive;
    int receive_parts;
    bool receive_in_place;
};

using EqualCall = weft_error (*)(weft_comm *, const void *send, uint64_t send_size, void *receive,
                                 uint64_t receive_size, int root, weft_request **);

[[gnu::noinline]] void perform_equal(Comm &comm, Form form, const Shape &shape, int root,
                                     EqualCall call) {
    Plan plan = {equal_side(shape.send, shape.send_parts, shape.send_in_place),
                 equal_side(shape.receive, shape.receive_parts, shape.receive_in_place)};
    const auto each = [](const Side &side, int parts) {
        return side.parts.empty() ? 0 : side.parts[0].size / parts;
    };
    plan.call = [=, send_size = each(plan.send, shape.send_parts),
                 receive_size = each(plan.receive, shape.receive_parts)](
                    weft_comm *native, Packed send, Packed receive, weft_request **request) {
        return call(native, send.data, send_size, receive.data, receive_size, root, request);
    };
    perform(comm, form, std::move(plan));
}

template <EqualCall call>
[[gnu::always_inline]] inline void move_equal(Comm &comm, Form form, const Shape &shape, int root = 0) {
    const Direct send = direct_part(shape.send, shape.send_parts, shape.send_in_place);
    const Direct receive = direct_part(shape.receive, shape.receive_parts, shape.receive_in_place);
    if (form.persistent || !send.valid || !receive.valid) [[unlikely]] {
        return perform_equal(comm, form, Shape(shape), root, call);
    }
    call_directly(comm, form, [&](weft_request **request) {
        return call(comm.native, send.data, send.size, receive.data, receive.size, root, request);
    });
}

// Weft's collectives as EqualCall. In a gather or scatter, the side that is in use gives the size.

weft_error call_barrier(weft_comm *comm, const void *, uint64_t, void *, uint64_t, int,
                        weft_request **request) {
    return weft_barrier(comm, request);
}

weft_error call_bcast(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                      uint64_t receive_size, int root, weft_request **request) {
    return weft_bcast(comm, send_size > 0 ? const_cast<void *>(send) : receive,
                      send_size + receive_size, root, request);
}

weft_error call_gather(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                       uint64_t receive_size, int root, weft_request **request) {
    if (receive_size > 0 && send_size > receive_size) {
        fail(MPI_ERR_TRUNCATE, "the root sends more than it receives");
    }
    return weft_gather(comm, send, receive, send_size > 0 ? send_size : receive_size, root, request);
}

weft_error call_scatter(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                        uint64_t receive_size, int root, weft_request **request) {
    if (receive_size > 0 && send_size > receive_size) {
        fail(MPI_ERR_TRUNCATE, "the root sends more than it receives");
    }
    return weft_scatter(comm, send, receive, send_size > 0 ? send_size : receive_size, root, request);
}

template <auto function>
weft_error call_unrooted(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                         uint64_t receive_size, int, weft_request **request) {
    return function(comm, send, send_size, receive, receive_size, request);
}

[[gnu::always_inline]] inline void Barrier(MPI_Comm handle, auto... form) {
    move_equal<call_barrier>(Comm::of(handle), Form(form...), {});
}

[[gnu::always_inline]] inline void Bcast(void *data, MPI_Count count, MPI_Datatype type, int root,
                                         MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    const Form how(form...);
    const Direct buffer(data, count, type);
    if (!how.persistent && buffer.valid) [[likely]] {
        return call_directly(comm, how, [&](weft_request **request) {
            return weft_bcast(comm.native, buffer.data, buffer.size, role.root, request);
        });
    }
    const Given given = {data, count, type};
    perform_equal(comm, how,
                  {given, role.is_root, false, given, !role.is_root && role.is_member, false},
                  role.root, call_bcast);
}

void Gather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
            MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    move_equal<call_gather>(comm, Form(form...),
                            {{send, send_count, send_type},
                             role.is_member,
                             role.is_member && in_place(comm, send, role.is_root),
                             {recv, recv_count, recv_type},
                             role.is_root ? comm.peers : 0,
                             role.is_root && in_place(comm, recv, false)},
                            role.root);
}

void Scatter(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
             MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    move_equal<call_scatter>(comm, Form(form...),
                             {{send, send_count, send_type},
                              role.is_root ? comm.peers : 0,
                              role.is_root && in_place(comm, send, false),
                              {recv, recv_count, recv_type},
                              role.is_member,
                              role.is_member && in_place(comm, recv, role.is_root)},
                             role.root);
}

void Allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
               MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    move_equal<call_unrooted<weft_allgather>>(comm, Form(form...),
                                              {{send, send_count, send_type},
                                               1,
                                               in_place(comm, send),
                                               {recv, recv_count, recv_type},
                                               comm.peers,
                                               in_place(comm, recv, false)});
}

[[gnu::always_inline]] inline void Alltoall(const void *send, MPI_Count send_count,
                                            MPI_Datatype send_type, void *recv, MPI_Count recv_count,
                                            MPI_Datatype recv_type, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    move_equal<call_unrooted<weft_alltoall>>(comm, Form(form...),
                                             {{send, send_count, send_type},
                                              comm.peers,
                                              in_place(comm, send),
                                              {recv, recv_count, recv_type},
                                              comm.peers,
                                              in_place(comm, recv, false)});
}

// ---- Parts of their own sizes ----

uint64_t own_size(Packed side) { return side.blocks ? side.blocks->size : 0; }

void gatherv(Given send, void *recv, Counts counts, Counts offsets, MPI_Datatype type, int root,
             Comm &comm, Form form) {
    const Role role(comm, root);
    perform(
        comm, form,
        {equal_side(send, role.is_member, role.is_member && in_place(comm, send.data, role.is_root)),
         Side::v(recv, counts, offsets, type, role.is_root ? comm.peers : 0),
         [root = role.root](weft_comm *native, Packed out, Packed in, weft_request **request) {
             return weft_gatherv(native, out.data, own_size(out), in.data, in.blocks, root, request);
         }});
}

void scatterv(const void *send, Counts counts, Counts offsets, MPI_Datatype type, Given recv, int root,
              Comm &comm, Form form) {
    const Role role(comm, root);
    perform(
        comm, form,
        {Side::v(send, counts, offsets, type, role.is_root ? comm.peers : 0),
         equal_side(recv, role.is_member, role.is_member && in_place(comm, recv.data, role.is_root)),
         [root = role.root](weft_comm *native, Packed out, Packed in, weft_request **request) {
             return weft_scatterv(native, out.data, out.blocks, in.data, own_size(in), root, request);
         }});
}

void allgatherv(Given send, void *recv, Counts counts, Counts offsets, MPI_Datatype type, Comm &comm,
                Form form) {
    perform(comm, form,
            {equal_side(send, 1, in_place(comm, send.data)),
             Side::v(recv, counts, offsets, type, comm.peers),
             [](weft_comm *native, Packed out, Packed in, weft_request **request) {
                 return weft_allgatherv(native, out.data, own_size(out), in.data, in.blocks, request);
             }});
}

/// `make` is Side::v or Side::w.
void alltoallv(auto make, const void *send, Counts send_counts, Counts send_offsets, auto send_types,
               void *recv, Counts recv_counts, Counts recv_offsets, auto recv_types, Comm &comm,
               Form form) {
    perform(comm, form,
            {in_place(comm, send) ? equal_side({}, 0, true)
                                  : make(send, send_counts, send_offsets, send_types, comm.peers),
             make(recv, recv_counts, recv_offsets, recv_types, comm.peers),
             [](weft_comm *native, Packed out, Packed in, weft_request **request) {
                 return weft_alltoallv(native, out.data, out.blocks, in.data, in.blocks, request);
             }});
}

void Gatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv, Counts counts,
             Counts offsets, MPI_Datatype recv_type, int root, MPI_Comm comm, auto... form) {
    gatherv({send, send_count, send_type}, recv, counts, offsets, recv_type, root, Comm::of(comm),
            Form(form...));
}

void Scatterv(const void *send, Counts counts, Counts offsets, MPI_Datatype send_type, void *recv,
              MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm comm, auto... form) {
    scatterv(send, counts, offsets, send_type, {recv, recv_count, recv_type}, root, Comm::of(comm),
             Form(form...));
}

void Allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
                Counts counts, Counts offsets, MPI_Datatype recv_type, MPI_Comm comm, auto... form) {
    allgatherv({send, send_count, send_type}, recv, counts, offsets, recv_type, Comm::of(comm),
               Form(form...));
}

void Alltoallv(const void *send, Counts send_counts, Counts send_offsets, MPI_Datatype send_type,
               void *recv, Counts recv_counts, Counts recv_offsets, MPI_Datatype recv_type,
               MPI_Comm comm, auto... form) {
    alltoallv(Side::v, send, send_counts, send_offsets, send_type, recv, recv_counts, recv_offsets,
              recv_type, Comm::of(comm), Form(form...));
}

void Alltoallw(const void *send, Counts send_counts, Counts send_offsets,
               const MPI_Datatype *send_types, void *recv, Counts recv_counts, Counts recv_offsets,
               const MPI_Datatype *recv_types, MPI_Comm comm, auto... form) {
    alltoallv(Side::w, send, send_counts, send_offsets, send_types, recv, recv_counts, recv_offsets,
              recv_types, Comm::of(comm), Form(form...));
}

} // namespace
} // namespace weft::mpi

#include "collectives/movement.inc"
