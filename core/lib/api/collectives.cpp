// The API of collectives and reductions. Plugins get checked arguments, and in place as plain overlap.
#include <algorithm>

#include "api/edge.hpp"
#include "coll/call.hpp"
#include "coll/reduce/op.hpp"

using namespace weft;

namespace {

static_assert(sizeof(weft_block) == sizeof(weft_extent));

const std::byte *offset_by(const void *buffer, int64_t offset) {
    return static_cast<const std::byte *>(buffer) + offset;
}

uint64_t product(uint64_t count, uint64_t each) {
    uint64_t total = 0;
    if (__builtin_mul_overflow(count, each, &total) || total > INT64_MAX) [[unlikely]] {
        throw Error(WEFT_ERR_ARGUMENT, "count {} of {} bytes each is more than memory holds", count,
                    each);
    }
    return total;
}

/// Gathers and checks one call's arguments.
class Arguments : public weft_call {
public:
    Comm &comm;
    bool is_root = false; ///< In a rooted call, it holds the one buffer,
    bool is_leaf = false; ///< or one of the many. On an intracommunicator the root is both.

    bool calls_program = false;

    Arguments(weft_comm *handle, weft_operation which) : weft_call{}, comm(required(handle)) {
        size = sizeof(weft_call);
        operation = which;
    }

    void set_root(int rank) {
        root = rank;
        const bool own_group = comm.remote && (rank == WEFT_ROOT_HERE || rank == WEFT_ROOT_ELSEWHERE);
        if (!own_group) { check_rank(comm, "root", rank, comm.target_count); }
        is_root = rank == (comm.remote ? WEFT_ROOT_HERE : comm.rank);
        is_leaf = !own_group;
    }

    void set_length(uint64_t bytes) { length = receive_length = product(bytes, 1); }

    void set_reduction(const weft_op *op, uint64_t count) {
        reducer = &required(op, "the operation, perhaps one not defined for its type,").reducer;
        calls_program = !op->in_background;
        set_length(product(count, reducer->element));
    }

    /// Whether `buffer` is WEFT_IN_PLACE, which is an error unless it is `allowed`.
    [[nodiscard]] bool in_place(const void *buffer, bool allowed = true) const {
        if (buffer != WEFT_IN_PLACE) [[likely]] { return false; }
        if (allowed && !comm.remote) { return true; }
        throw Error(WEFT_ERR_ARGUMENT, "WEFT_IN_PLACE is not allowed there in {} on {}",
                    operation_name(operation), comm.name);
    }

    void set_send(const void *buffer, uint64_t bytes) {
        if (!in_place(buffer, false)) { check_buffer(send = buffer, bytes, "the send buffer"); }
    }

    void set_receive(void *buffer, uint64_t bytes) {
        if (!in_place(buffer, false)) { check_buffer(receive = buffer, bytes, "the receive buffer"); }
    }

    /// With a null buffer, offsets are addresses.
    const weft_extent *blocks_of(const weft_block *blocks) {
        const auto *extents =
            reinterpret_cast<const weft_extent *>(&required(blocks, "the list of blocks"));
        for (int rank = 0; rank < comm.target_count; ++rank) { product(blocks[rank].size, 1); }
        return extents;
    }

    /// For a buffer of one part for each rank.
    [[nodiscard]] uint64_t all_parts(uint64_t each) const {
        return product(static_cast<uint64_t>(comm.target_count), each);
    }
    [[nodiscard]] int64_t own_part(uint64_t each) const {
        return comm.rank * static_cast<int64_t>(each);
    }

    void check_own_part(uint64_t sent, uint64_t received) const {
        if (comm.remote || sent == received) { return; }
        throw Error(sent > received ? WEFT_ERR_TRUNCATED : WEFT_ERR_ARGUMENT,
                    "in {}, this rank sends itself {} bytes and expects {}", operation_name(operation),
                    sent, received);
    }

    [[gnu::always_inline]] weft_error submit(weft_request **place) {
        if (place != nullptr) { return submit_for_later(*place); }
        const CommReference kept(comm);
        Request request;
        Call call(job().collectives.team_of(comm), *this, request);
        call.submit_and_wait();
        return outcome(request, nullptr);
    }

private:
    weft_error submit_for_later(weft_request *&handle) {
        handle = &process->requests.make();
        Call &call = *new Call(job().collectives.team_of(comm), *this, *handle);
        call.calls_program = calls_program;
        const auto count = static_cast<size_t>(
            operation == WEFT_COLL_REDUCE_SCATTER ? comm.local->size() : comm.target_count);
        call.blocks.reserve((send_blocks != nullptr ? count : 0) +
                            (receive_blocks != nullptr ? count : 0));
        const auto keep = [&](const weft_extent *list) {
            return list != nullptr ? &*call.blocks.insert(call.blocks.end(), list, list + count)
                                   : nullptr;
        };
        call.send_blocks = keep(send_blocks);
        call.receive_blocks = receive_blocks == send_blocks ? call.send_blocks : keep(receive_blocks);
        process->engine.note_started(length);
        call.submit_and_forget();
        return WEFT_SUCCESS;
    }
};

/// Allreduce and the scans.
[[gnu::always_inline]] inline weft_error reduce_everywhere(weft_operation operation, weft_comm *comm,
                                                           const void *send, void *receive,
                                                           uint64_t count, const weft_op *op,
                                                           weft_request **request) {
    return locked([&] {
        Arguments call(comm, operation);
        if (operation != WEFT_COLL_ALLREDUCE && call.comm.remote) {
            throw Error(WEFT_ERR_ARGUMENT, "there is no scan on an intercommunicator");
        }
        call.set_reduction(op, count);
        const bool in_place = call.in_place(send);
        const bool unused = operation == WEFT_COLL_EXSCAN && call.comm.rank == 0 && !in_place;
        call.set_receive(receive, unused ? 0 : call.length);
        call.set_send(in_place ? receive : send, call.length);
        return call.submit(request);
    });
}

/// The sender's side of gatherv and allgatherv, once the receiver's is set.
void send_own_block(Arguments &call, const void *send, uint64_t size) {
    const weft_extent *own = call.comm.remote || call.receive_blocks == nullptr
                                 ? nullptr
                                 : &call.receive_blocks[call.comm.rank];
    if (call.in_place(send, own != nullptr)) {
        call.send = offset_by(call.receive, own->offset);
        return call.set_length(own->length);
    }
    if (own != nullptr) { call.check_own_part(size, own->length); }
    call.set_length(size);
    call.set_send(send, size);
}

/// Allgather and alltoall.
void set_even_parts(Arguments &call, const void *send, uint64_t send_size, void *receive,
                    uint64_t receive_size) {
    const bool in_place = call.in_place(send);
    const bool gathers = call.operation == WEFT_COLL_ALLGATHER;
    call.length = in_place ? receive_size : send_size;
    call.receive_length = receive_size;
    call.check_own_part(call.length, receive_size);
    call.set_receive(receive, call.all_parts(receive_size));
    if (in_place) { send = offset_by(receive, gathers ? call.own_part(receive_size) : 0); }
    call.set_send(send, call.all_parts(call.length));
}

} // namespace

const weft_op *weft_op_builtin(weft_operator op, weft_type type) { return builtin_op(op, type); }

weft_error weft_op_create(weft_op_function function, void *context, size_t element_size,
                          int commutative, weft_op **op) {
    return unlocked([&] {
        required(function, "the function");
        if (element_size == 0) { throw Error(WEFT_ERR_ARGUMENT, "an element has 0 bytes"); }
        weft_op *&result = required(op, "the place for the operation");
        result = new weft_op(user_op(function, context, element_size, commutative != 0));
    });
}

void weft_op_free(weft_op *op) { delete op; }

void weft_op_set_background(weft_op *op) {
    if (op != nullptr) { op->in_background = true; }
}

weft_error weft_reduce_local(const void *in, void *inout, uint64_t count, const weft_op *op) {
    return unlocked([&] {
        const weft_reducer &reducer = required(op, "the operation").reducer;
        check_buffer(in, count);
        check_buffer(inout, count);
        if (count > 0) { reducer.apply(&reducer, in, inout, inout, product(count, reducer.element)); }
    });
}

weft_error weft_barrier(weft_comm *comm, weft_request **request) {
    return locked([&] { return Arguments(comm, WEFT_COLL_BARRIER).submit(request); });
}

weft_error weft_bcast(weft_comm *comm, void *data, uint64_t size, int root, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_BCAST);
        call.set_root(root);
        call.set_length(call.is_root || call.is_leaf ? size : 0);
        call.set_receive(data, call.length);
        return call.submit(request);
    });
}

weft_error weft_gather(weft_comm *comm, const void *send, void *receive, uint64_t size, int root,
                       weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_GATHER);
        call.set_root(root);
        call.set_length(call.is_root || call.is_leaf ? size : 0);
        if (call.is_root) { call.set_receive(receive, call.all_parts(size)); }
        if (call.is_leaf) {
            call.set_send(call.in_place(send, call.is_root) ? offset_by(receive, call.own_part(size))
                                                            : send,
                          size);
        }
        return call.submit(request);
    });
}

weft_error weft_scatter(weft_comm *comm, const void *send, void *receive, uint64_t size, int root,
                        weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_SCATTER);
        call.set_root(root);
        call.set_length(call.is_root || call.is_leaf ? size : 0);
        if (call.is_root) { call.set_send(send, call.all_parts(size)); }
        if (call.is_leaf && call.in_place(receive, call.is_root)) {
            receive = const_cast<std::byte *>(offset_by(send, call.own_part(size)));
        }
        if (call.is_leaf) { call.set_receive(receive, size); }
        return call.submit(request);
    });
}

weft_error weft_allgather(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                          uint64_t receive_size, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_ALLGATHER);
        set_even_parts(call, send, send_size, receive, receive_size);
        return call.submit(request);
    });
}

weft_error weft_alltoall(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                         uint64_t receive_size, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_ALLTOALL);
        set_even_parts(call, send, send_size, receive, receive_size);
        return call.submit(request);
    });
}

weft_error weft_gatherv(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                        const weft_block *blocks, int root, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_GATHERV);
        call.set_root(root);
        if (call.is_root) {
            call.receive_blocks = call.blocks_of(blocks);
            call.set_receive(receive, 0);
        }
        if (call.is_leaf) { send_own_block(call, send, send_size); }
        return call.submit(request);
    });
}

weft_error weft_scatterv(weft_comm *comm, const void *send, const weft_block *blocks, void *receive,
                         uint64_t receive_size, int root, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_SCATTERV);
        call.set_root(root);
        if (call.is_root) {
            call.send_blocks = call.blocks_of(blocks);
            call.set_send(send, 0);
        }
        if (call.is_leaf && call.in_place(receive, call.is_root)) {
            receive = const_cast<std::byte *>(offset_by(send, blocks[root].offset));
            receive_size = blocks[root].size;
        }
        if (call.is_leaf) {
            if (call.is_root) { call.check_own_part(blocks[root].size, receive_size); }
            call.set_length(receive_size);
            call.set_receive(receive, receive_size);
        }
        return call.submit(request);
    });
}

weft_error weft_allgatherv(weft_comm *comm, const void *send, uint64_t send_size, void *receive,
                           const weft_block *blocks, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_ALLGATHERV);
        call.receive_blocks = call.blocks_of(blocks);
        call.set_receive(receive, 0);
        send_own_block(call, send, send_size);
        return call.submit(request);
    });
}

weft_error weft_alltoallv(weft_comm *comm, const void *send, const weft_block *send_blocks,
                          void *receive, const weft_block *receive_blocks, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_ALLTOALLV);
        const bool in_place = call.in_place(send);
        call.receive_blocks = call.blocks_of(receive_blocks);
        call.send_blocks = in_place ? call.receive_blocks : call.blocks_of(send_blocks);
        call.set_receive(receive, 0);
        call.set_send(in_place ? receive : send, 0);
        if (!comm->remote) {
            call.check_own_part(call.send_blocks[comm->rank].length, receive_blocks[comm->rank].size);
        }
        return call.submit(request);
    });
}

weft_error weft_reduce(weft_comm *comm, const void *send, void *receive, uint64_t count,
                       const weft_op *op, int root, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_REDUCE);
        call.set_root(root);
        const bool takes_part = call.is_root || call.is_leaf;
        call.set_reduction(takes_part ? op : builtin_op(WEFT_BOR, WEFT_UINT8), takes_part ? count : 0);
        if (call.is_root) { call.set_receive(receive, call.length); }
        if (call.is_leaf) {
            call.set_send(call.in_place(send, call.is_root) ? receive : send, call.length);
        }
        return call.submit(request);
    });
}

weft_error weft_reduce_scatter(weft_comm *comm, const void *send, void *receive, const uint64_t *counts,
                               const weft_op *op, weft_request **request) {
    return locked([&] {
        Arguments call(comm, WEFT_COLL_REDUCE_SCATTER);
        call.set_reduction(op, 0);
        std::vector<weft_extent> pieces;
        for (const uint64_t count :
             std::span(&required(counts, "the list of counts"), comm->local->names.size())) {
            pieces.push_back(
                {static_cast<int64_t>(call.length), product(count, call.reducer->element)});
            call.set_length(call.length + pieces.back().length);
        }
        call.send_blocks = pieces.data();
        call.set_receive(receive, pieces[comm->rank].length);
        call.set_send(call.in_place(send) ? receive : send, call.length);
        return call.submit(request);
    });
}

weft_error weft_allreduce(weft_comm *comm, const void *send, void *receive, uint64_t count,
                          const weft_op *op, weft_request **request) {
    return reduce_everywhere(WEFT_COLL_ALLREDUCE, comm, send, receive, count, op, request);
}

weft_error weft_scan(weft_comm *comm, const void *send, void *receive, uint64_t count,
                     const weft_op *op, weft_request **request) {
    return reduce_everywhere(WEFT_COLL_SCAN, comm, send, receive, count, op, request);
}

weft_error weft_exscan(weft_comm *comm, const void *send, void *receive, uint64_t count,
                       const weft_op *op, weft_request **request) {
    return reduce_everywhere(WEFT_COLL_EXSCAN, comm, send, receive, count, op, request);
}
