// The long calls that only move data.
#include "bulk.hpp"

namespace weft::sm {

using namespace kit;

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

Task Bulk::gather(Comm comm) {
    const weft_call &call = comm.call();
    const Rounds rounds = claim(comm.segments(round_size(call.length, 1)));
    for (size_t i = 0; i < rounds.count(); ++i) {
        const Round round = rounds[i];
        if (comm.rank() == call.root) {
            const auto place = [&](int rank) {
                return round.within(receive_blocks(call)[rank]).data();
            };
            copy(round.part.of(call.send), place(call.root));
            for (int distance = 1; distance < comm.size(); ++distance) {
                const int rank = comm.ahead(distance);
                co_await marked(rank, &Seat::posted, round);
                copy({buffer(rank, round), round.part.length}, place(rank));
            }
        } else {
            co_await vacant(round);
            post(round, round.part.of(call.send));
        }
        drain(round);
    }
}

/// The root fills the others' buffers.
Task Bulk::scatter(Comm comm) {
    const weft_call &call = comm.call();
    const Rounds rounds = claim(comm.segments(round_size(call.length, 1)));
    for (size_t i = 0; i < rounds.count(); ++i) {
        const Round round = rounds[i];
        const Bytes own = round.part.of(call.receive);
        if (comm.rank() == call.root) {
            const auto part_for = [&](int rank) { return round.within(send_blocks(call)[rank]); };
            co_await vacant(round);
            for (int distance = 1; distance < comm.size(); ++distance) {
                copy(part_for(comm.ahead(distance)), buffer(comm.ahead(distance), round));
            }
            mark(&Seat::posted, round);
            copy(part_for(call.root), own.data());
        } else {
            co_await marked(call.root, &Seat::posted, round);
            copy({buffer(comm.rank(), round), own.size()}, own.data());
        }
        drain(round);
    }
}

/// The rounds are those of the longest block. Each rank reads a round behind the one that it posts.
Task Bulk::allgather(Comm comm) {
    const auto blocks = receive_blocks(comm.call());
    const size_t longest = longest_block(blocks, comm.size());
    const Rounds rounds = claim(Segments(longest, round_size(longest, 1)));
    for (size_t step = 0; step < rounds.count() + 1; ++step) {
        if (const auto round = rounds.at(step, 0)) {
            co_await vacant(*round);
            post(*round, round->within(comm.input()));
            copy(round->within(comm.input()), round->within(blocks[comm.rank()]).data());
        }
        if (const auto round = rounds.at(step, 1)) {
            for (int distance = 1; distance < comm.size(); ++distance) {
                const int rank = comm.ahead(distance);
                const Bytes part = round->within(blocks[rank]);
                co_await marked(rank, &Seat::posted, *round);
                copy({buffer(rank, *round), part.size()}, part.data());
            }
            drain(*round);
        }
    }
}

/// A rank's buffer has a slot for each rank, with the next part of that one's block.
Task Bulk::alltoall(Comm comm) {
    const weft_call &call = comm.call();
    const int me = comm.rank();
    const auto outgoing = send_blocks(call);
    const auto incoming = receive_blocks(call);
    const Rounds rounds = claim(comm.segments(slot_size(call.length)));
    for (size_t step = 0; step < rounds.count() + 1; ++step) {
        if (const auto round = rounds.at(step, 0)) {
            co_await vacant(*round);
            for (int distance = 1; distance < comm.size(); ++distance) {
                const int rank = comm.ahead(distance);
                copy(round->within(outgoing[rank]), slot(me, *round, rank));
            }
            mark(&Seat::posted, *round);
            copy(round->within(outgoing[me]), round->within(incoming[me]).data());
        }
        if (const auto round = rounds.at(step, 1)) {
            for (int distance = 1; distance < comm.size(); ++distance) {
                const int rank = comm.ahead(distance);
                co_await marked(rank, &Seat::posted, *round);
                copy({slot(rank, *round, me), round->part.length},
                     round->within(incoming[rank]).data());
            }
            drain(*round);
        }
    }
}

} // namespace weft::sm
