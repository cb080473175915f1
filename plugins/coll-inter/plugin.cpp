// Collectives on intercommunicators. What all of a group needs crosses once, between the ranks 0 of the
// two groups, and the other plugins do the work inside each group.
#include <numeric>
#include <weft/kit/coll.hpp>
#include <weft/kit/coll_algorithms.hpp>

namespace {

using namespace weft::kit;

constexpr int leader = 0;

// Not a parameter: the two groups may be different jobs, and must cut data alike.
constexpr size_t segment = 1 << 20;

// In all of these, `comm` sends to the remote group and `local` runs collectives in this one.

Task barrier(Comm comm, Comm local) {
    co_await local.run(nested(WEFT_COLL_BARRIER));
    if (comm.rank() == leader) { co_await comm.exchange(to(leader), from(leader)); }
    co_await local.run(nested(WEFT_COLL_BARRIER));
}

Task bcast(Comm comm, Comm local) {
    if (comm.call().root == WEFT_ROOT_HERE) {
        co_await comm.send(leader, comm.output());
        co_return;
    }
    if (comm.rank() == leader) { co_await comm.receive(comm.call().root, comm.output()); }
    co_await local.run(nested_bcast(comm.output(), leader));
}

/// Leaves this group's sum of `range` at its leader.
weft_call local_reduce(const weft_call &call, Range range, std::byte *sum) {
    return nested(WEFT_COLL_REDUCE, range.of(call.send), sum, leader, call.reducer);
}

Task reduce(Comm comm, Comm local) {
    const weft_call &call = comm.call();
    const Segments segments = comm.segments(segment);
    const bool is_root = call.root == WEFT_ROOT_HERE;
    const Scratch sum(!is_root && comm.rank() == leader ? segments.longest() : 0);
    for (size_t i = 0; i < segments.count(); ++i) {
        if (is_root) {
            co_await comm.receive(leader, segments[i].of(call.receive));
            continue;
        }
        co_await local.run(local_reduce(call, segments[i], sum.data()));
        if (comm.rank() == leader) { co_await comm.send(call.root, sum.slot(0, segments[i].length)); }
    }
}

/// Allreduce or reduce_scatter: the leaders swap their groups' sums, and give out what they got.
Task swap_sums(Comm comm, Comm local) {
    const weft_call &call = comm.call();
    const bool scatters = call.operation == WEFT_COLL_REDUCE_SCATTER;
    const Segments segments = comm.segments(segment);
    const Scratch sums(comm.rank() == leader ? segments.longest() : 0, scatters ? 2 : 1);
    for (size_t i = 0; i < segments.count(); ++i) {
        const Range range = segments[i];
        const Bytes theirs = scatters ? sums.slot(1, range.length) : range.of(call.receive);
        co_await local.run(local_reduce(call, range, sums.data()));
        if (comm.rank() == leader) {
            co_await comm.exchange(to(leader, sums.slot(0, range.length)), from(leader, theirs));
        }
        if (scatters) {
            co_await scatter_sums(local, range, theirs.data());
        } else {
            co_await local.run(nested_bcast(theirs, leader));
        }
    }
}

Task gather(Comm comm) {
    if (comm.call().root == WEFT_ROOT_HERE) {
        co_await collect(comm, receive_blocks(comm.call()));
    } else {
        co_await comm.send(comm.call().root, comm.input());
    }
}

Task scatter(Comm comm) {
    if (comm.call().root == WEFT_ROOT_HERE) {
        co_await deal(comm, send_blocks(comm.call()));
    } else {
        co_await comm.receive(comm.call().root, comm.output());
    }
}

/// Each leader collects the remote blocks and broadcasts them. In the v form every rank has its own
/// offsets, so the blocks travel packed.
Task allgather(Comm comm, Comm local) {
    const auto blocks = receive_blocks(comm.call());
    const int remote = comm.team().remote_ranks;
    std::vector<weft_extent> packing(remote);
    size_t total = 0;
    for (int rank = 0; rank < remote; total += blocks[rank++].size()) {
        packing[rank] = {static_cast<int64_t>(total), blocks[rank].size()};
    }
    const Scratch scratch(blocks.extents != nullptr ? total : 0);
    const Blocks<std::byte> packed{blocks.extents != nullptr ? scratch.data() : blocks.base, 0,
                                   packing.data()};

    Batch sent;
    comm.start(to(leader, comm.input()), sent);
    if (comm.rank() == leader) { co_await collect(comm, packed); }
    co_await sent;
    co_await local.run(nested_bcast({packed.base, total}, leader));
    for (int rank = 0; rank < remote; ++rank) { copy(packed[rank], blocks[rank].data()); }
}

Task alltoall(Comm comm) {
    const auto outgoing = send_blocks(comm.call());
    const auto incoming = receive_blocks(comm.call());
    const int remote = comm.team().remote_ranks;
    Batch batch;
    for (int step = 0; step < remote; ++step) {
        const int peer = (comm.rank() % remote + step) % remote;
        if (!incoming[peer].empty()) { comm.start(from(peer, incoming[peer]), batch); }
        if (!outgoing[peer].empty()) { comm.start(to(peer, outgoing[peer]), batch); }
    }
    co_await batch;
}

class Inter : public Module {
public:
    using Module::Module;
    static constexpr uint64_t offers = every_operation & ~offer(WEFT_COLL_SCAN, WEFT_COLL_EXSCAN);

    static const char *refusal(const weft_team &team) {
        return team.remote_ranks == 0 ? "it is not an intercommunicator" : nullptr;
    }

    weft_result start(weft_call &call) {
        constexpr uint64_t rooted = offer(WEFT_COLL_BCAST, WEFT_COLL_REDUCE, WEFT_COLL_GATHER,
                                          WEFT_COLL_GATHERV, WEFT_COLL_SCATTER, WEFT_COLL_SCATTERV);
        if ((offer(call.operation) & rooted) != 0 && call.root == WEFT_ROOT_ELSEWHERE) {
            return WEFT_OK;
        }
        return launch(call, algorithm(comm(call), comm(call).on(local_group())));
    }

private:
    const weft_team &local_group() {
        if (local_ == nullptr) {
            std::vector<int32_t> ranks(team().ranks);
            std::iota(ranks.begin(), ranks.end(), 0);
            local_ = &subteam(ranks, 0);
        }
        return *local_;
    }

    static Task algorithm(Comm comm, Comm local) {
        switch (comm.call().operation) {
        case WEFT_COLL_BARRIER: return barrier(comm, local);
        case WEFT_COLL_BCAST: return bcast(comm, local);
        case WEFT_COLL_REDUCE: return reduce(comm, local);
        case WEFT_COLL_ALLREDUCE:
        case WEFT_COLL_REDUCE_SCATTER: return swap_sums(comm, local);
        case WEFT_COLL_GATHER:
        case WEFT_COLL_GATHERV: return gather(comm);
        case WEFT_COLL_SCATTER:
        case WEFT_COLL_SCATTERV: return scatter(comm);
        case WEFT_COLL_ALLGATHER:
        case WEFT_COLL_ALLGATHERV: return allgather(comm, local);
        case WEFT_COLL_ALLTOALL:
        case WEFT_COLL_ALLTOALLV: return alltoall(comm);
        default: throw std::logic_error("the operation was not offered");
        }
    }

    const weft_team *local_ = nullptr;
};

} // namespace

const weft_plugin weft_plugin_v1 =
    coll<Inter>({.name = "inter",
                 .version = PLUGIN_VERSION,
                 .priority = 20,
                 .flags = WEFT_PLUGIN_BASELINE | WEFT_PLUGIN_RANKS_PER_HOST});
