// Every operation on an intracommunicator, by one plain algorithm each. It never declines a call, and
// nests only operations that it can serve without nesting, so every chain of calls can end here.
#include <weft/kit/coll.hpp>
#include <weft/kit/coll_algorithms.hpp>
#include <weft/kit/coll_tree.hpp>

namespace {

using namespace weft::kit;

constexpr std::array parameters = {
    bytes("SEGMENT", "256K", 1, 1 << 30, "Longest message of a bcast, a reduction or a scan."),
};

Task gather(Comm comm) {
    if (comm.rank() != comm.call().root) {
        co_await comm.send(comm.call().root, comm.input());
        co_return;
    }
    const auto blocks = receive_blocks(comm.call());
    copy(comm.input(), blocks[comm.rank()].data());
    co_await collect(comm, blocks);
}

Task scatter(Comm comm) {
    if (comm.rank() != comm.call().root) {
        co_await comm.receive(comm.call().root, comm.output());
        co_return;
    }
    const auto blocks = send_blocks(comm.call());
    copy(blocks[comm.rank()], comm.output().data());
    co_await deal(comm, blocks);
}

/// Scan or exscan by recursive doubling. After the round at distance d, `partial` covers the 2d ranks
/// that end with this one.
Task scan(Comm comm, size_t segment) {
    const weft_call &call = comm.call();
    const bool exclusive = call.operation == WEFT_COLL_EXSCAN;
    const Segments segments = comm.segments(segment);
    const Scratch scratch(segments.longest(), exclusive ? 2 : 1);

    for (size_t i = 0; i < segments.count(); ++i) {
        const Range range = segments[i];
        const Bytes lower = scratch.slot(0, range.length);
        const Bytes partial = exclusive ? scratch.slot(1, range.length) : range.of(call.receive);
        copy(range.of(call.send), partial.data());

        for (int distance = 1; distance < comm.size(); distance *= 2) {
            const bool receives = distance <= comm.rank();
            Batch round;
            if (distance < comm.size() - comm.rank()) {
                comm.start(to(comm.ahead(distance), partial), round);
            }
            if (receives) { comm.start(from(comm.behind(distance), lower), round); }
            co_await round;
            if (!receives) { continue; }

            comm.reduce(lower.data(), partial.data(), partial);
            if (!exclusive) { continue; }
            const Bytes result = range.of(call.receive);
            if (distance == 1) {
                copy(lower, result.data());
            } else {
                comm.reduce(lower.data(), result.data(), result);
            }
        }
    }
}

class Basic : public Module {
public:
    using Module::Module;
    static constexpr uint64_t offers = every_operation;

    static const char *refusal(const weft_team &team) {
        return team.remote_ranks != 0 ? "it is an intercommunicator" : nullptr;
    }

    weft_result start(weft_call &call) { return launch(call, algorithm(comm(call))); }

private:
    [[nodiscard]] Task algorithm(Comm comm) const {
        const auto segment = static_cast<size_t>(team().values[0].number);
        const auto tree = [&] { return binomial_tree(comm.rank(), comm.size(), comm.call().root); };
        switch (comm.call().operation) {
        case WEFT_COLL_BARRIER: return dissemination_barrier(comm);
        case WEFT_COLL_BCAST: return tree_bcast(comm, tree(), segment);
        case WEFT_COLL_REDUCE: return tree_reduce(comm, tree(), segment);
        case WEFT_COLL_ALLREDUCE: return reduce_then_bcast(comm);
        case WEFT_COLL_GATHER:
        case WEFT_COLL_GATHERV: return gather(comm);
        case WEFT_COLL_SCATTER:
        case WEFT_COLL_SCATTERV: return scatter(comm);
        case WEFT_COLL_ALLGATHER:
        case WEFT_COLL_ALLGATHERV: return ring_allgather(comm);
        case WEFT_COLL_ALLTOALL:
        case WEFT_COLL_ALLTOALLV: return pairwise_alltoall(comm, segment);
        case WEFT_COLL_REDUCE_SCATTER: return reduce_then_scatter(comm, segment);
        case WEFT_COLL_SCAN:
        case WEFT_COLL_EXSCAN: return scan(comm, segment);
        }
        throw std::logic_error("the operation was not offered");
    }
};

} // namespace

const weft_plugin weft_plugin_v1 =
    coll<Basic>({.name = "basic",
                 .version = PLUGIN_VERSION,
                 .priority = 10,
                 .flags = WEFT_PLUGIN_BASELINE | WEFT_PLUGIN_RANKS_PER_HOST,
                 .parameters = parameters});
