// The long calls that combine data.
#include "bulk.hpp"

#include "fold.hpp"

namespace weft::sm {

using namespace kit;

namespace {

bool gets_result(const Comm &comm) {
    return comm.call().operation == WEFT_COLL_ALLREDUCE || comm.rank() == comm.call().root;
}

} // namespace

Task Bulk::reduce(Comm comm) {
    const weft_call &call = comm.call();
    if (comm.size() < limits_.slice_ranks) { return reduce_whole(comm); }
    if (team_.crowded != 0 && call.length >= limits_.chain_bytes &&
        !has_fixed_grouping(team_, *call.reducer)) {
        return reduce_chained(comm);
    }
    return call.length >= limits_.slice_bytes ? reduce_sliced(comm) : reduce_whole(comm);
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

/// A rank's buffer has a slot for each rank, with the next part of the operand for that one's piece.
Task Bulk::reduce_scatter(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const auto pieces = send_blocks(call);
    const size_t longest = longest_block(pieces, comm.size());
    const Rounds rounds = claim(Segments(longest, slot_size(longest), call.reducer->element));
    // The result would overlap the operand without being it.
    const bool posts_own = call.send == call.receive;
    const Scratch spare(spare_size(comm.size(), rounds.longest()));
    const auto fold = [&](const Round &round) {
        const auto operand = [&](int rank) -> const std::byte * {
            return rank == me && !posts_own ? round.within(pieces[me]).data() : slot(rank, round, me);
        };
        const Bytes out = round.within(Range{0, pieces[me].size()}.of(call.receive));
        if (out.empty()) { return; }
        Fold(*call.reducer, out.size(), operand)(comm.size(), out.data(), spare.data());
    };

    for (size_t step = 0; step < rounds.count() + 1; ++step) {
        if (const auto round = rounds.at(step, 0)) {
            co_await vacant(*round);
            for (int piece = 0; piece < comm.size(); ++piece) {
                if (piece == me && !posts_own) { continue; }
                copy(round->within(pieces[piece]), slot(me, *round, piece));
            }
            mark(&Seat::posted, *round);
        }
        if (const auto round = rounds.at(step, 1)) {
            co_await all_posted(*round);
            fold(*round);
            drain(*round);
        }
    }
}

/// Each rank adds its operand to what the one before it posted, as kit::chain_scan does.
Task Bulk::scan(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const bool is_last = me + 1 == comm.size();
    const bool exclusive = call.operation == WEFT_COLL_EXSCAN;
    const Rounds rounds = claim(comm.segments(round_size(call.length, 1)));
    for (size_t i = 0; i < rounds.count(); ++i) {
        const Round round = rounds[i];
        const ConstBytes own = round.part.of(call.send);
        if (!is_last) { co_await vacant(round); }
        if (me == 0) {
            post(round, own);
            if (!exclusive) { copy(own, round.part.of(call.receive).data()); }
        } else {
            co_await marked(me - 1, &Seat::posted, round);
            const Bytes before(buffer(me - 1, round), own.size());
            const Bytes sum(buffer(me, round), own.size());
            const Bytes out = round.part.of(call.receive);
            if (!is_last) {
                comm.reduce(before.data(), own.data(), sum);
                mark(&Seat::posted, round);
            }
            if (is_last && !exclusive) {
                comm.reduce(before.data(), own.data(), out);
            } else {
                copy(exclusive ? before : sum, out.data());
            }
        }
        drain(round);
    }
}

} // namespace weft::sm
