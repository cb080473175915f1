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

/// All of a rank's data fits in one round.
Task Bulk::alltoall(Comm comm) {
    const weft_call &call = comm.call();
    const size_t length = call.length * comm.size();
    const Range for_me{comm.rank() * call.length, call.length}; // Of what any rank gives.
    const auto blocks = receive_blocks(call);
    const Round round = claim(Segments(length, length))[0];

    co_await vacant(round);
    post(round, round.part.of(call.send), for_me);
    copy(for_me.of(call.send), blocks[comm.rank()].data());
    for (int distance = 1; distance < comm.size(); ++distance) {
        const int rank = comm.ahead(distance);
        co_await marked(rank, &Seat::posted, round);
        copy(for_me.of(buffer(rank, round)), blocks[rank].data());
    }
    drain(round);
}

} // namespace weft::sm
