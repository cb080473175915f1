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
    case WEFT_COLL_BCAST: return true;
    default: return false;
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
size_t Bulk::round_size(size_t length, size_t slices) const {
    if (team_.crowded != 0) { return limits_.buffer; }
    const size_t most = limits_.chunk * slices;
    const size_t wanted = std::clamp(std::bit_floor(length / depth), (most + 3) / 4, most);
    return std::min(wanted, limits_.buffer);
}

void Bulk::post(const Round &round, ConstBytes data, Range gap) {
    assert(round.number <= all_drained_ + depth);
    assert(gap.end() <= data.size() && data.size() <= limits_.buffer);
    std::byte *own = buffer(team_.rank, round);
    copy(data.first(gap.offset), own);
    copy(data.subspan(gap.end()), own + gap.end());
    mark(&Seat::posted, round);
}

Task Bulk::bcast(Comm comm) {
    const weft_call &call = comm.call();
    const Rounds rounds = claim(comm.segments(round_size(call.length, 1)));
    for (size_t i = 0; i < rounds.count(); ++i) {
        const Round round = rounds[i];
        const Bytes data = round.part.of(call.receive);
        if (comm.rank() == call.root) {
            co_await vacant(round);
            post(round, data);
        } else {
            co_await marked(call.root, &Seat::posted, round);
            copy({buffer(call.root, round), data.size()}, data.data());
        }
        drain(round);
    }
}

/// Each rank that gets the result reduces all of it, a round behind the one that it posts.
Task Bulk::reduce_whole(Comm comm) {
    const weft_call &call = comm.call();
    const bool posts = call.operation == WEFT_COLL_ALLREDUCE || comm.rank() != call.root;
    const Rounds rounds = claim(comm.segments(round_size(call.length, 1)));
    const Scratch spare(spare_size(comm.size(), rounds.longest()));
    const auto fold = [&](const Round &round) {
        const auto operand = [&](int rank) -> const std::byte * {
            return rank == comm.rank() ? round.part.of(call.send).data() : buffer(rank, round);
        };
        const Bytes out = round.part.of(call.receive);
        Fold(*call.reducer, out.size(), operand)(comm.size(), out.data(), spare.data());
    };

    for (size_t step = 0; step < rounds.count() + 1; ++step) {
        if (const auto round = rounds.at(step, 0); round && posts) {
            co_await vacant(*round);
            post(*round, round->part.of(call.send));
        }
        if (const auto round = rounds.at(step, 1)) {
            if (gets_result(comm)) {
                co_await all_posted(*round);
                fold(*round);
            }
            drain(*round);
        }
    }
}

/// Each rank reduces one slice of a round. Its buffer holds its operands for the others' slices, and
/// in the gap between them its result. Posting, reducing and copying out are each a round apart.
Task Bulk::reduce_sliced(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const Rounds rounds = claim(comm.segments(round_size(call.length, comm.size())));
    const auto slices = [&](const Round &round) {
        return Shares(round.part.length, comm.size(), call.reducer->element);
    };
    const Scratch spare(spare_size(comm.size(), slices(rounds[0])[0].length));
    const auto fold_own_slice = [&](const Round &round) {
        const Range own = slices(round)[me];
        const auto operand = [&](int rank) -> const std::byte * {
            return (rank == me ? round.part.of(call.send).data() : buffer(rank, round)) + own.offset;
        };
        std::byte *gap = buffer(me, round) + own.offset;
        Fold(*call.reducer, own.length, operand)(comm.size(), gap, spare.data());
    };

    for (size_t step = 0; step < rounds.count() + 2; ++step) {
        if (const auto round = rounds.at(step, 0)) {
            co_await vacant(*round);
            post(*round, round->part.of(call.send), slices(*round)[me]);
        }
        if (const auto round = rounds.at(step, 1)) {
            co_await all_posted(*round);
            fold_own_slice(*round);
            mark(&Seat::folded, *round);
        }
        if (const auto round = rounds.at(step, 2)) {
            const Shares shares = slices(*round);
            for (int distance = 0; distance < comm.size() && gets_result(comm); ++distance) {
                const int rank = comm.ahead(distance);
                const Range slice = shares[rank];
                co_await marked(rank, &Seat::folded, *round);
                copy(slice.of(buffer(rank, *round)),
                     round->part.of(call.receive).data() + slice.offset);
            }
            drain(*round);
        }
    }
}

/// Each rank in turn adds its operand to rank 0's buffer, and marks the round posted. That saves a copy
/// in three, and keeps few ranks busy at a time, so it is for ranks that share CPUs.
Task Bulk::reduce_chained(Comm comm) {
    constexpr size_t lag = depth - 2;
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const Rounds rounds = claim(comm.segments(round_size(call.length, 1)));
    const auto sum = [&](const Round &round) { return Bytes(buffer(0, round), round.part.length); };

    for (size_t step = 0; step < rounds.count() + lag; ++step) {
        if (const auto round = rounds.at(step, 0)) {
            const ConstBytes own = round->part.of(call.send);
            if (me == 0) {
                co_await vacant(*round);
                post(*round, own);
            } else {
                co_await marked(me - 1, &Seat::posted, *round);
                comm.reduce(sum(*round).data(), own.data(), sum(*round));
                mark(&Seat::posted, *round);
            }
        }
        if (const auto round = rounds.at(step, lag)) {
            if (gets_result(comm)) {
                co_await marked(comm.size() - 1, &Seat::posted, *round);
                copy(sum(*round), round->part.of(call.receive).data());
            }
            drain(*round);
        }
    }
}

/// An allgather or alltoall whose data fits in one round.
Task Bulk::exchange(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const bool personal = call.operation == WEFT_COLL_ALLTOALL;
    const size_t length = personal ? call.length * comm.size() : call.length;
    const Range for_me{personal ? me * call.length : 0, call.length}; // Of what any rank gives.
    const auto blocks = receive_blocks(call);
    const Round round = claim(Segments(length, length))[0];

    co_await vacant(round);
    post(round, round.part.of(call.send), personal ? for_me : Range{});
    copy(for_me.of(call.send), blocks[me].data());
    for (int distance = 1; distance < comm.size(); ++distance) {
        const int rank = comm.ahead(distance);
        co_await marked(rank, &Seat::posted, round);
        copy(for_me.of(buffer(rank, round)), blocks[rank].data());
    }
    drain(round);
}

} // namespace weft::sm
