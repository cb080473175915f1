#include "bulk.hpp"

#include "fold.hpp"

namespace weft::sm {

using namespace kit;

namespace {

bool gets_result(const Comm &comm) {
    return comm.call().operation == WEFT_COLL_ALLREDUCE || comm.rank() == comm.call().root;
}

} // namespace

bool Bulk::fits(const weft_call &call) const {
    switch (call.operation) {
    case WEFT_COLL_REDUCE:
    case WEFT_COLL_ALLREDUCE: return call.reducer->element <= limits_.buffer;
    case WEFT_COLL_ALLGATHER: return call.length <= limits_.buffer;
    case WEFT_COLL_ALLTOALL: return call.length <= limits_.buffer / team_.ranks;
    default: return true;
    }
}

Task Bulk::serve(Comm comm) {
    switch (comm.call().operation) {
    case WEFT_COLL_BCAST: return bcast(comm);
    case WEFT_COLL_ALLGATHER:
    case WEFT_COLL_ALLTOALL: return exchange(comm);
    default: return reduce(comm);
    }
}

Task Bulk::reduce(Comm comm) {
    const weft_call &call = comm.call();
    if (comm.size() < limits_.slice_ranks) { return reduce_whole(comm); }
    if (team_.crowded != 0 && call.length >= limits_.chain_bytes &&
        !has_fixed_grouping(team_, *call.reducer)) {
        return reduce_chained(comm);
    }
    return call.length >= limits_.slice_bytes ? reduce_sliced(comm) : reduce_whole(comm);
}

/// Short rounds let a reader start early. Ranks that share CPUs take turns anyway, and want few rounds.
Segments Bulk::rounds(const Comm &comm, size_t slices) const {
    if (team_.crowded != 0) { return comm.segments(limits_.buffer); }
    const size_t most = limits_.chunk * slices;
    const size_t wanted = std::clamp(std::bit_floor(comm.call().length / depth), (most + 3) / 4, most);
    return comm.segments(std::min(wanted, limits_.buffer));
}

Task Bulk::bcast(Comm comm) {
    const weft_call &call = comm.call();
    const Segments parts = rounds(comm, 1);
    const uint64_t first = claim(parts.count());
    for (size_t i = 0; i < parts.count(); ++i) {
        const uint64_t round = first + i;
        const Bytes data = parts[i].of(call.receive);
        if (comm.rank() == call.root) {
            co_await vacant(round);
            copy(data, buffer(call.root, round));
            mark(&Seat::posted, round);
        } else {
            co_await marked(call.root, &Seat::posted, round);
            copy({buffer(call.root, round), data.size()}, data.data());
        }
        mark(&Seat::drained, round);
    }
}

/// Each rank that gets the result reduces all of it, a round behind the one that it posts.
Task Bulk::reduce_whole(Comm comm) {
    const weft_call &call = comm.call();
    const bool posts = call.operation == WEFT_COLL_ALLREDUCE || comm.rank() != call.root;
    const Segments parts = rounds(comm, 1);
    const Scratch spare(spare_size(comm.size(), parts.longest()));
    const uint64_t first = claim(parts.count());

    for (size_t i = 0, filled = 0; i < parts.count(); ++i) {
        for (; posts && filled < std::min(i + 2, parts.count()); ++filled) {
            co_await vacant(first + filled);
            copy(parts[filled].of(call.send), buffer(comm.rank(), first + filled));
            mark(&Seat::posted, first + filled);
        }
        const uint64_t round = first + i;
        if (gets_result(comm)) {
            co_await all_posted(round);
            const auto operand = [&](int rank) -> const std::byte * {
                return rank == comm.rank() ? parts[i].of(call.send).data() : buffer(rank, round);
            };
            const Bytes out = parts[i].of(call.receive);
            Fold(*call.reducer, out.size(), operand)(comm.size(), out.data(), spare.data());
        }
        mark(&Seat::drained, round);
    }
}

/// Each rank reduces one slice of a round. Its buffer holds its operands for the others' slices, and
/// in the gap between them its result. Posting, reducing and copying out are each a round apart.
Task Bulk::reduce_sliced(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const size_t element = call.reducer->element;
    const Segments parts = rounds(comm, comm.size());
    const auto slices = [&](size_t i) { return Shares(parts[i].length, comm.size(), element); };
    const Scratch spare(spare_size(comm.size(), slices(0)[0].length));
    const uint64_t first = claim(parts.count());

    for (size_t i = 0, filled = 0, reduced = 0; i < parts.count(); ++i) {
        for (; reduced < std::min(i + 2, parts.count()); ++reduced) {
            for (; filled < std::min(reduced + 2, parts.count()); ++filled) {
                co_await vacant(first + filled);
                const ConstBytes input = parts[filled].of(call.send);
                const Range gap = slices(filled)[me];
                copy(input.first(gap.offset), buffer(me, first + filled));
                copy(input.subspan(gap.end()), buffer(me, first + filled) + gap.end());
                mark(&Seat::posted, first + filled);
            }
            const uint64_t round = first + reduced;
            co_await all_posted(round);
            const Range own = slices(reduced)[me];
            const auto operand = [&](int rank) -> const std::byte * {
                return (rank == me ? parts[reduced].of(call.send).data() : buffer(rank, round)) +
                       own.offset;
            };
            Fold(*call.reducer, own.length, operand)(comm.size(), buffer(me, round) + own.offset,
                                                     spare.data());
            mark(&Seat::folded, round);
        }

        const uint64_t round = first + i;
        const Shares shares = slices(i);
        for (int distance = 0; distance < comm.size() && gets_result(comm); ++distance) {
            const int rank = comm.ahead(distance);
            co_await marked(rank, &Seat::folded, round);
            copy(shares[rank].of(buffer(rank, round)),
                 parts[i].of(call.receive).data() + shares[rank].offset);
        }
        mark(&Seat::drained, round);
    }
}

/// Each rank in turn adds its operand to one buffer. That saves a copy in three, and keeps few ranks
/// busy at a time, so it is for ranks that share CPUs.
Task Bulk::reduce_chained(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const Segments parts = rounds(comm, 1);
    const uint64_t first = claim(parts.count());

    for (size_t i = 0, added = 0; i < parts.count(); ++i) {
        for (; added < std::min(i + depth - 1, parts.count()); ++added) {
            const uint64_t round = first + added;
            const ConstBytes own = parts[added].of(call.send);
            if (me == 0) {
                co_await vacant(round);
                copy(own, buffer(0, round));
            } else {
                co_await marked(me - 1, &Seat::posted, round);
                comm.reduce(buffer(0, round), own.data(), {buffer(0, round), own.size()});
            }
            mark(&Seat::posted, round);
        }
        if (gets_result(comm)) {
            co_await marked(comm.size() - 1, &Seat::posted, first + i);
            copy({buffer(0, first + i), parts[i].length}, parts[i].of(call.receive).data());
        }
        mark(&Seat::drained, first + i);
    }
}

/// An allgather or alltoall whose data fits in one round.
Task Bulk::exchange(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const size_t stride = call.operation == WEFT_COLL_ALLTOALL ? call.length : 0;
    const Range mine{me * stride, call.length};
    const auto blocks = receive_blocks(call);
    const uint64_t round = claim(1);

    co_await vacant(round);
    if (stride == 0) {
        copy(comm.input(), buffer(me, round));
    } else {
        const ConstBytes input = Range{0, stride * comm.size()}.of(call.send);
        copy(input.first(mine.offset), buffer(me, round));
        copy(input.subspan(mine.end()), buffer(me, round) + mine.end());
    }
    mark(&Seat::posted, round);

    copy(mine.of(call.send), blocks[me].data());
    for (int distance = 1; distance < comm.size(); ++distance) {
        const int rank = comm.ahead(distance);
        co_await marked(rank, &Seat::posted, round);
        copy(mine.of(buffer(rank, round)), blocks[rank].data());
    }
    mark(&Seat::drained, round);
}

} // namespace weft::sm
