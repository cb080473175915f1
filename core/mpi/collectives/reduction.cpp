// The collectives that combine data. `form` is whatever follows the communicator: see Form.
#include "collective.hpp"

namespace weft::mpi {
namespace {

using ReduceCall = weft_error (*)(weft_comm *, const void *send, void *receive, uint64_t count,
                                  const weft_op *, int root, weft_request **);

template <auto function>
weft_error without_root(weft_comm *comm, const void *send, void *receive, uint64_t count,
                        const weft_op *op, int, weft_request **request) {
    return function(comm, send, receive, count, op, request);
}

struct Operands {
    const void *send;
    void *receive;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
    bool sends = true, receives = true;

    [[gnu::always_inline]] bool is_in_place(const Comm &comm) const {
        return sends && receives && in_place(comm, send);
    }
};

[[gnu::noinline]] void perform_reduction(Comm &comm, Form form, const Operands &given, int root,
                                         ReduceCall call) {
    Datatype &type = Datatype::usable(given.type);
    Plan plan;
    plan.reduction = std::make_shared<Reduction>(Op::of(given.op), type);
    plan.send.in_place = given.is_in_place(comm);
    if (given.sends && !plan.send.in_place) { plan.send = Buffer(given.send, given.count, type); }
    if (given.receives) { plan.receive = Buffer(given.receive, given.count, type); }
    plan.call = [=, op = plan.reduction->native(), count = plan.reduction->elements(given.count)](
                    weft_comm *native, Packed send, Packed receive, weft_request **request) {
        return call(native, send.data, receive.data, count, op, root, request);
    };
    plan.reads_receive = call == without_root<weft_exscan> && comm.rank == 0;
    perform(comm, form, std::move(plan));
}

template <ReduceCall call>
[[gnu::always_inline]] inline void reduce(Comm &comm, Form form, Operands given, int root = 0) {
    const bool replaces = given.is_in_place(comm);
    const weft_op *op = Op::of(given.op).direct(Datatype::of(given.type));
    if (not_negative(given.count, "count", MPI_ERR_COUNT) > 0 && given.receives &&
        (given.receive == MPI_IN_PLACE || (given.sends && given.send && given.send == given.receive)))
        [[unlikely]] {
        fail(MPI_ERR_BUFFER,
             "recvbuf is MPI_IN_PLACE or the same as sendbuf; pass MPI_IN_PLACE as sendbuf");
    }
    const bool ordinary = (!given.sends || replaces || is_ordinary(given.send)) &&
                          (!given.receives || is_ordinary(given.receive));
    constexpr int64_t widest_element = 32;
    const bool fits = given.count <= address_space / widest_element;
    if (form.persistent || !op || !ordinary || !fits) [[unlikely]] {
        return perform_reduction(comm, form, Operands(given), root, call);
    }
    call_directly(comm, form, [&](weft_request **request) {
        return call(comm.native, replaces ? WEFT_IN_PLACE : given.send,
                    given.receives ? given.receive : nullptr, given.count, op, root, request);
    });
}

void Reduce(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op, int root,
            MPI_Comm handle, auto... form) {
    Comm &comm = Comm::of(handle);
    const Role role(comm, root);
    Operands given = {.send = send, .receive = recv, .count = count, .type = type, .op = op};
    if (role.root == WEFT_ROOT_ELSEWHERE) { // This rank's arguments mean nothing.
        given = {.send = nullptr, .receive = nullptr, .count = 0, .type = MPI_INT, .op = MPI_SUM};
    }
    given.sends = role.is_member;
    given.receives = role.is_root;
    reduce<weft_reduce>(comm, Form(form...), given, role.root);
}

[[gnu::always_inline]] inline void Allreduce(const void *send, void *recv, MPI_Count count,
                                             MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                                             auto... form) {
    reduce<without_root<weft_allreduce>>(
        Comm::of(comm), Form(form...),
        {.send = send, .receive = recv, .count = count, .type = type, .op = op});
}

void Scan(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
          auto... form) {
    reduce<without_root<weft_scan>>(
        Comm::intra(comm), Form(form...),
        {.send = send, .receive = recv, .count = count, .type = type, .op = op});
}

void Exscan(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op,
            MPI_Comm handle, auto... form) {
    Comm &comm = Comm::intra(handle);
    Operands given = {.send = send, .receive = recv, .count = count, .type = type, .op = op};
    // Rank 0 gets nothing, and may have no buffer for it.
    given.receives = comm.rank > 0 || send == MPI_IN_PLACE;
    reduce<without_root<weft_exscan>>(comm, Form(form...), given);
}

void perform_reduce_scatter(const void *send, void *recv, std::vector<uint64_t> counts,
                            MPI_Datatype handle, MPI_Op op, Comm &comm, Form form) {
    Datatype &type = Datatype::usable(handle);
    Plan plan;
    plan.reduction = std::make_shared<Reduction>(Op::of(op), type);
    const int64_t own = counts[comm.rank];
    int64_t total = 0;
    for (uint64_t &count : counts) {
        total = checked_sum(total, not_negative<int64_t>(count, "a count", MPI_ERR_COUNT));
        count = plan.reduction->elements(count);
    }
    plan.send.in_place = in_place(comm, send);
    if (!plan.send.in_place) { plan.send = Buffer(send, total, type); }
    plan.receive = Buffer(recv, plan.send.in_place ? total : own, type);
    plan.call = [counts = std::move(counts), op = plan.reduction->native()](
                    weft_comm *native, Packed out, Packed in, weft_request **request) {
        return weft_reduce_scatter(native, out.data, in.data, counts.data(), op, request);
    };
    perform(comm, form, std::move(plan));
}

/// `count_of(rank)` is the length of a rank's piece.
void reduce_scatter(const void *send, void *recv, auto count_of, MPI_Datatype type, MPI_Op handle,
                    Comm &comm, Form form) {
    PerPeer<uint64_t> counts(comm.size);
    bool fits = true;
    for (int i = 0; i < comm.size; ++i) {
        counts[i] = count_of(i);
        fits &= counts[i] <= INT32_MAX;
    }
    const weft_op *op = Op::of(handle).direct(Datatype::of(type));
    const bool ordinary = send && recv && is_ordinary(send) && is_ordinary(recv);
    if (form.persistent || !op || !ordinary || !fits) [[unlikely]] {
        return perform_reduce_scatter(send, recv, {counts.data(), counts.data() + comm.size}, type,
                                      handle, comm, form);
    }
    call_directly(comm, form, [&](weft_request **request) {
        return weft_reduce_scatter(comm.native, send, recv, counts.data(), op, request);
    });
}

void Reduce_scatter(const void *send, void *recv, Counts counts, MPI_Datatype type, MPI_Op op,
                    MPI_Comm handle, auto... form) {
    const auto count_of = [&](int rank) { return counts[rank]; };
    reduce_scatter(send, recv, count_of, type, op, Comm::of(handle), Form(form...));
}

void Reduce_scatter_block(const void *send, void *recv, MPI_Count count, MPI_Datatype type, MPI_Op op,
                          MPI_Comm handle, auto... form) {
    reduce_scatter(send, recv, [&](int) { return count; }, type, op, Comm::of(handle), Form(form...));
}

void Reduce_local(const void *in, void *inout, MPI_Count count, MPI_Datatype type, MPI_Op handle) {
    const Buffer a(in, count, type), b(inout, count, type);
    Op &op = Op::of(handle);
    const Reduction reduction(op, *a.type);
    if (!op.predefined() || op.direct(*a.type)) { return reduction.apply(a.address, b.address, count); }
    const Bytes packed_a = allocate(a.size), packed_b = allocate(b.size);
    a.pack_to(packed_a.get());
    b.pack_to(packed_b.get());
    check(weft_reduce_local(packed_a.get(), packed_b.get(), reduction.elements(count),
                            reduction.native()));
    b.unpack_from(packed_b.get());
}

} // namespace
} // namespace weft::mpi

#include "collectives/reduction.inc"
