// Algorithms that work for any ranks and any operator, for plugins to fall back on or to build with.
#pragma once

#include <vector>
#include <weft/kit/coll_comm.hpp>

namespace weft::kit {

/// ceil(log2 p) rounds, for any p.
inline Task dissemination_barrier(Comm comm) {
    for (int distance = 1; distance < comm.size(); distance *= 2) {
        co_await comm.exchange(to(comm.ahead(distance)), from(comm.behind(distance)));
    }
}

/// The root's side of a gather or scatter: a message for each other rank, or for each remote one.
template <class Message> Task with_each_peer(Comm comm, Message message) {
    const int remote = comm.team().remote_ranks;
    Batch batch;
    for (int peer = 0; peer < (remote > 0 ? remote : comm.size()); ++peer) {
        if (remote > 0 || peer != comm.rank()) { comm.start(message(peer), batch); }
    }
    co_await batch;
}

inline Task collect(Comm comm, Blocks<std::byte> blocks) {
    return with_each_peer(comm, [blocks](int peer) { return from(peer, blocks[peer]); });
}

inline Task deal(Comm comm, Blocks<const std::byte> blocks) {
    return with_each_peer(comm, [blocks](int peer) { return to(peer, blocks[peer]); });
}

/// Passes blocks round the ring until all have all. Each rank starts with `block(rank)`.
template <class Block> Task circulate(Comm comm, Block block) {
    for (int step = 0; step + 1 < comm.size(); ++step) {
        co_await comm.exchange(to(comm.ahead(1), block(comm.behind(step))),
                               from(comm.behind(1), block(comm.behind(step + 1))));
    }
}

inline Task ring_allgather(Comm comm) {
    const auto blocks = receive_blocks(comm.call());
    copy(comm.input(), blocks[comm.rank()].data());
    return circulate(comm, [blocks](int rank) { return blocks[rank]; });
}

/// In step s, ranks that add up to s (mod p) swap blocks. Steps start together until they send `burst`
/// bytes. Ranks need not agree on that: the earliest unfinished step has started at both ends.
inline Task pairwise_alltoall(Comm comm, size_t burst) {
    const auto outgoing = send_blocks(comm.call());
    const auto incoming = receive_blocks(comm.call());
    const bool in_place = outgoing.base == incoming.base;
    const auto partner = [&](int step) {
        return step - comm.rank() + (step < comm.rank() ? comm.size() : 0);
    };

    for (int first = 0, last = 0; first < comm.size(); first = last) {
        size_t bytes = 0;
        while (last < comm.size() && bytes < burst) { bytes += outgoing[partner(last++)].size(); }

        const Scratch saved(in_place ? bytes : 0);
        std::byte *spare = saved.data();
        Batch batch;
        bool own = false;
        for (int step = first; step < last; ++step) {
            const int peer = partner(step);
            if (peer == comm.rank()) {
                own = true;
                continue;
            }
            ConstBytes block = outgoing[peer];
            if (in_place) {
                copy(block, spare);
                block = {std::exchange(spare, spare + block.size()), block.size()};
            }
            if (!block.empty()) { comm.start(to(peer, block), batch); }
            if (!incoming[peer].empty()) { comm.start(from(peer, incoming[peer]), batch); }
        }
        if (own) { copy(outgoing[comm.rank()], incoming[comm.rank()].data()); }
        co_await batch;
    }
}

/// A chain groups operands from left to right, which on two ranks is the only way.
inline bool may_chain_scan(const weft_team &team, const weft_reducer &reducer) {
    return team.ranks == 2 || !has_fixed_grouping(team, reducer);
}

/// Scan or exscan on two ranks or more. Each adds its operand to a segment from the one before, and
/// passes it on.
inline Task chain_scan(Comm comm, size_t segment) {
    const weft_call &call = comm.call();
    const bool exclusive = call.operation == WEFT_COLL_EXSCAN;
    const bool is_last = comm.rank() + 1 == comm.size();
    const Segments segments = comm.segments(segment);
    const Scratch scratch(segments.longest(), comm.rank() > 0 ? 2 : 0);

    for (size_t i = 0; i < segments.count(); ++i) {
        const ConstBytes own = segments[i].of(call.send);
        if (comm.rank() == 0) {
            co_await comm.send(1, own);
            if (!exclusive) { copy(own, segments[i].of(call.receive).data()); }
            continue;
        }
        const Bytes out = segments[i].of(call.receive);
        const bool lands = exclusive && (is_last || call.send != call.receive);
        const Bytes before = lands ? out : scratch.slot(0, out.size());
        const Bytes sum = exclusive ? scratch.slot(1, out.size()) : out;
        co_await comm.receive(comm.rank() - 1, before);
        if (!exclusive || !is_last) { comm.reduce(before.data(), own.data(), sum); }
        if (!is_last) { co_await comm.send(comm.rank() + 1, sum); }
        if (exclusive) { copy(before, out.data()); }
    }
}

/// Allreduce from whichever plugins serve reduce and bcast.
inline Task reduce_then_bcast(Comm comm) {
    const weft_call &call = comm.call();
    co_await comm.run(nested(WEFT_COLL_REDUCE, comm.input(), call.receive, 0, call.reducer));
    co_await comm.run(nested_bcast(comm.output(), 0));
}

/// Gives out one `range` of a reduce_scatter's result, which rank 0 has at `sums`.
inline Task scatter_sums(Comm comm, Range range, const std::byte *sums) {
    const weft_call &call = comm.call();
    // The part of a rank's piece that is in `range`, counted from `origin`.
    const auto part = [&](int rank, size_t origin) {
        const auto first = static_cast<size_t>(call.send_blocks[rank].offset);
        const size_t begin = std::max(first, range.offset);
        const size_t end = std::min(first + call.send_blocks[rank].length, range.end());
        return begin < end ? Range{begin - origin, end - begin} : Range{};
    };
    std::vector<weft_extent> blocks(comm.rank() == 0 ? comm.size() : 0);
    for (size_t rank = 0; rank < blocks.size(); ++rank) {
        const Range block = part(static_cast<int>(rank), range.offset);
        blocks[rank] = {static_cast<int64_t>(block.offset), block.length};
    }
    const Bytes own = part(comm.rank(), call.send_blocks[comm.rank()].offset).of(call.receive);
    weft_call scatter = nested(WEFT_COLL_SCATTERV, own, own.data());
    scatter.send = sums;
    scatter.send_blocks = blocks.data();
    co_await comm.run(scatter);
}

/// Reduce_scatter from whichever plugins serve reduce and scatterv. In place, a segment's results land
/// only on data that has been reduced.
inline Task reduce_then_scatter(Comm comm, size_t segment) {
    const weft_call &call = comm.call();
    const Segments segments = comm.segments(segment);
    const Scratch sums(comm.rank() == 0 ? segments.longest() : 0);
    for (size_t i = 0; i < segments.count(); ++i) {
        co_await comm.run(
            nested(WEFT_COLL_REDUCE, segments[i].of(call.send), sums.data(), 0, call.reducer));
        co_await scatter_sums(comm, segments[i], sums.data());
    }
}

} // namespace weft::kit
