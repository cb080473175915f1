// The collectives that move equal parts. `form` is whatever follows the communicator: see Form.
#include "collective.hpp"

namespace weft::mpi {
namespace {

/// What a rank sends or receives in a collective whose parts are equal. A side that the rank does not
/// use, or that is in place, has no parts.
struct EqualSide {
    Given part{};
    int parts = 0;
    bool in_place = false;

    [[gnu::always_inline]] Direct direct() const {
        if (parts > 0) { return part.direct(); }
        return Direct::without_data(in_place ? WEFT_IN_PLACE : nullptr);
    }

    Side general() const {
        if (parts > 0) { return Side::equal(part.data, part.count, part.type, parts); }
        return in_place ? Side::in_its_place() : Side();
    }

    /// The bytes of one part, given `general()`.
    int64_t part_size(const Side &whole) const { return parts > 0 ? whole.parts[0].size / parts : 0; }
};

/// A side with a part for each peer.
[[gnu::always_inline]] inline EqualSide for_each_peer(const Comm &comm, Given part) {
    return {.part = part, .parts = comm.peers};
}

/// A side with this rank's part alone.
[[gnu::always_inline]] inline EqualSide own_part(Given part) { return {.part = part, .parts = 1}; }

/// The same side, unless the program gave MPI_IN_PLACE for it.
[[gnu::always_inline]] inline EqualSide or_in_place(const Comm &comm, EqualSide side) {
    return in_place(comm, side.part.data) ? EqualSide{.in_place = true} : side;
}

/// The side with a rank's own part, in a gather or a scatter.
[[gnu::always_inline]] inline EqualSide rooted_part(const Comm &comm, Role role, Given part) {
    if (!role.is_member) { return {}; }
    return role.is_root ? or_in_place(comm, own_part(part)) : own_part(part);
}

struct Shape {
    EqualSide send{}, receive{};
    int root = 0;

    [[gnu::always_inline]] bool sends_to_itself(const Comm &comm) const {
        return send.parts > 0 && receive.parts > 0 && !comm.inter;
    }
};

using EqualCall = weft_error (*)(weft_comm *, const void *send, uint64_t send_size, void *receive,
                                 uint64_t receive_size, int root, weft_request **);

[[gnu::noinline]] void perform_equal(Comm &comm, Form form, const Shape &shape, EqualCall call) {
    Plan plan = {.send = shape.send.general(), .receive = shape.receive.general()};
    const int64_t send_size = shape.send.part_size(plan.send);
    int64_t receive_size = shape.receive.part_size(plan.receive);
    if (shape.sends_to_itself(comm) && send_size != receive_size) {
        // What this rank sends is all that tells how long the others' parts are.
        const Given &part = shape.receive.part;
        plan.receive = Side::spaced(part.data, part.count, part.type, shape.receive.parts);
        for (Buffer &place : plan.receive.parts) { place.shorten(send_size); }
        plan.receive.needs_copy = true;
        receive_size = send_size;
    }
    plan.call = [=, root = shape.root](weft_comm *native, Packed send, Packed receive,
                                       weft_request **request) {
        return call(native, send.data, send_size, receive.data, receive_size, root, request);
    };
    perform(comm, form, std::move(plan));
}

template <EqualCall call>
[[gnu::always_inline]] inline void move_equal(Comm &comm, Form form, const Shape &shape) {
    const Direct send = shape.send.direct(), receive = shape.receive.direct();
    const bool uneven = shape.sends_to_itself(comm) && send.size != receive.size;
    if (form.persistent || !send.valid || !receive.valid || uneven) [[unlikely]] {
        return perform_equal(comm, form, Shape(shape),
                             call); // A copy, so that only this path stores it.
    }
    call_directly(comm, form, [&](weft_request **request) {
        return call(comm.native, send.data, send.size, receive.data, receive.size, shape.root, request);
    });
}

// Weft's collectives as EqualCall. In a rooted one, the sizes are equal or one side is unused.

weft_error call_barrier(weft_comm *comm, const void *, uint64_t, void *, uint64_t, int,
                        weft_request **request) {
    return weft_barrier(comm, request);
}

weft_error call_bcast(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                      uint64_t receive_size, int root, weft_request **request) {
    void *data = send_size > 0 ? const_cast<void *>(send) : receive;
    return weft_bcast(comm, data, std::max(send_size, receive_size), root, request);
}

template <auto function>
weft_error call_rooted(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                       uint64_t receive_size, int root, weft_request **request) {
    assert(send_size == receive_size || send_size == 0 || receive_size == 0);
    return function(comm, send, receive, std::max(send_size, receive_size), root, request);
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
    const Given given = {data, count, type};
    if (const Direct buffer = given.direct(); !how.persistent && buffer.valid) [[likely]] {
        return call_directly(comm, how, [&](weft_request **request) {
            return weft_bcast(comm.native, buffer.data, buffer.size, role.root, request);
        });
    }
    Shape shape = {.root = role.root};
    if (role.is_root) {
        shape.send = own_part(given);
    } else if (role.is_member) {
        shape.receive = own_part(given);
    }
    perform_equal(comm, how, shape, call_bcast);
}

void Gather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
            MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    Shape shape = {.send = rooted_part(comm, role, {send, send_count, send_type}), .root = role.root};
    if (role.is_root) { shape.receive = for_each_peer(comm, {recv, recv_count, recv_type}); }
    move_equal<call_rooted<weft_gather>>(comm, Form(form...), shape);
}

void Scatter(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
             MPI_Count recv_count, MPI_Datatype recv_type, int root, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    Shape shape = {.receive = rooted_part(comm, role, {recv, recv_count, recv_type}),
                   .root = role.root};
    if (role.is_root) { shape.send = for_each_peer(comm, {send, send_count, send_type}); }
    move_equal<call_rooted<weft_scatter>>(comm, Form(form...), shape);
}

void Allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *recv,
               MPI_Count recv_count, MPI_Datatype recv_type, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Shape shape = {.send = or_in_place(comm, own_part({send, send_count, send_type})),
                         .receive = for_each_peer(comm, {recv, recv_count, recv_type})};
    move_equal<call_unrooted<weft_allgather>>(comm, Form(form...), shape);
}

[[gnu::always_inline]] inline void Alltoall(const void *send, MPI_Count send_count,
                                            MPI_Datatype send_type, void *recv, MPI_Count recv_count,
                                            MPI_Datatype recv_type, MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Shape shape = {.send = or_in_place(comm, for_each_peer(comm, {send, send_count, send_type})),
                         .receive = for_each_peer(comm, {recv, recv_count, recv_type})};
    move_equal<call_unrooted<weft_alltoall>>(comm, Form(form...), shape);
}

} // namespace
} // namespace weft::mpi

#include "collectives/movement.inc"
