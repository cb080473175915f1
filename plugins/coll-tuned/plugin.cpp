// Point-to-point algorithms, chosen for each call by its length and the number of ranks.
#include <weft/kit/coll.hpp>
#include <weft/kit/coll_algorithms.hpp>

#include "algorithms.hpp"
#include "choice.hpp"
#include "trees.hpp"

namespace weft::tuned {
namespace {

using namespace kit;

enum class Setting {
    bcast,
    reduce,
    allreduce,
    allgather,
    alltoall,
    reduce_scatter,
    segment,
    small,
    min_share,
    burst,
    bruck_block,
    bruck_ranks
};

constexpr int64_t gibibyte = 1 << 30;
constexpr std::array parameters = {
    choice("BCAST", "auto", "auto,binomial,binary,chain,scatter_allgather", "Algorithm for bcast."),
    choice("REDUCE", "auto", "auto,binomial,binary,chain,scatter_gather", "Algorithm for reduce."),
    choice("ALLREDUCE", "auto", "auto,recursive_doubling,rabenseifner,ring,reduce_bcast",
           "Algorithm for allreduce."),
    choice("ALLGATHER", "auto", "auto,bruck,ring,pairwise", "Algorithm for allgather and allgatherv."),
    choice("ALLTOALL", "auto", "auto,bruck,ring,pairwise", "Algorithm for alltoall."),
    choice("REDUCE_SCATTER", "auto", "auto,recursive_halving,pairwise,reduce_scatterv",
           "Algorithm for reduce_scatter."),
    bytes("SEGMENT", "128K", 1, gibibyte, "Unit of pipelines and of scratch memory."),
    bytes("SMALL", "8K", 0, gibibyte, "Longest allreduce by recursive doubling."),
    bytes("MIN_SHARE", "8K", 0, gibibyte, "Least bytes for each rank in algorithms of p - 1 steps."),
    bytes("BURST", "256K", 1, gibibyte, "Bytes that a pairwise alltoall sends before it waits."),
    bytes("BRUCK_BLOCK", "256", 0, gibibyte, "Longest block of an alltoall by Bruck's algorithm."),
    integer("BRUCK_RANKS", "12", 2, INT32_MAX,
            "Fewest ranks for Bruck's algorithms, and for a tree in gather and scatter."),
};

class Tuned : public Module {
public:
    static constexpr uint64_t offers = offer(
        WEFT_COLL_BARRIER, WEFT_COLL_BCAST, WEFT_COLL_REDUCE, WEFT_COLL_ALLREDUCE, WEFT_COLL_GATHER,
        WEFT_COLL_SCATTER, WEFT_COLL_ALLGATHER, WEFT_COLL_ALLGATHERV, WEFT_COLL_ALLTOALL,
        WEFT_COLL_ALLTOALLV, WEFT_COLL_REDUCE_SCATTER, WEFT_COLL_SCAN, WEFT_COLL_EXSCAN);

    static const char *refusal(const weft_team &team) {
        if (team.remote_ranks != 0) { return "it is an intercommunicator"; }
        return team.ranks == 1 ? "there is one rank" : nullptr;
    }

    Tuned(const weft_coll_host &host, const weft_team &team)
        : Module(host, team), limits_{.segment = value(Setting::segment),
                                      .small = value(Setting::small),
                                      .min_share = value(Setting::min_share),
                                      .bruck_block = value(Setting::bruck_block),
                                      .bruck_ranks = value<int>(Setting::bruck_ranks)} {}

    weft_result start(weft_call &call) {
        const bool deals = call.operation == WEFT_COLL_GATHER || call.operation == WEFT_COLL_SCATTER;
        if (deals && !prefers_tree({team().ranks, call.length}, limits_)) { return WEFT_DECLINED; }
        const bool scans = call.operation == WEFT_COLL_SCAN || call.operation == WEFT_COLL_EXSCAN;
        if (scans && !prefers_chain(call)) { return WEFT_DECLINED; }
        return launch(call, algorithm(comm(call)));
    }

private:
    template <class Value = size_t> [[nodiscard]] Value value(Setting setting) const {
        return static_cast<Value>(team().values[static_cast<size_t>(setting)].number);
    }

    /// Doubling takes lg p steps for each segment, and a chain one, once it is full.
    [[nodiscard]] bool prefers_chain(const weft_call &scan) const {
        const auto ranks = static_cast<size_t>(team().ranks);
        const size_t segments = Segments(scan.length, limits_.segment).count();
        return may_chain_scan(team(), *scan.reducer) && segments + 2 >= ranks;
    }

    /// Where ranks take turns on the CPUs, each wait for a partner costs a round of turns.
    [[nodiscard]] size_t burst(const weft_call &call) const {
        const bool at_once = team().crowded != 0 && team().host_count == 1 && call.send != call.receive;
        return at_once ? SIZE_MAX : value(Setting::burst);
    }

    [[nodiscard]] Task algorithm(Comm comm) const {
        switch (comm.call().operation) {
        case WEFT_COLL_BARRIER: return dissemination_barrier(comm);
        case WEFT_COLL_BCAST: return bcast(comm);
        case WEFT_COLL_REDUCE: return reduce(comm);
        case WEFT_COLL_ALLREDUCE: return allreduce(comm);
        case WEFT_COLL_GATHER: return binomial_gather(comm);
        case WEFT_COLL_SCATTER: return binomial_scatter(comm);
        case WEFT_COLL_ALLGATHER:
        case WEFT_COLL_ALLGATHERV: return allgather(comm);
        case WEFT_COLL_ALLTOALL: return alltoall(comm);
        case WEFT_COLL_ALLTOALLV: return pairwise_alltoall(comm, burst(comm.call()));
        case WEFT_COLL_REDUCE_SCATTER: return reduce_scatter(comm);
        case WEFT_COLL_SCAN:
        case WEFT_COLL_EXSCAN: return chain_scan(comm, limits_.segment);
        default: throw std::logic_error("the operation was not offered");
        }
    }

    static Shape reduction_shape(Comm comm) {
        const weft_reducer &reducer = *comm.call().reducer;
        const Freedom freedom = commutes(reducer) ? Freedom::reorder : Freedom::regroup;
        return {comm.size(), comm.call().length,
                has_fixed_grouping(comm.team(), reducer) ? Freedom::none : freedom};
    }

    static Tree tree(Comm comm, Rooted kind, const Shape &shape) {
        auto *build = kind == Rooted::binary ? binary_tree : binomial_tree;
        if (kind == Rooted::chain) {
            build = shape.freedom == Freedom::reorder ? ring_tree : chain_tree;
        }
        return build(comm.rank(), comm.size(), comm.call().root);
    }

    [[nodiscard]] Task bcast(Comm comm) const {
        const Shape shape{comm.size(), comm.call().length};
        const Rooted kind = choose(value<Rooted>(Setting::bcast), shape, limits_);
        if (kind == Rooted::scatter_gather) { return scatter_allgather_bcast(comm); }
        return tree_bcast(comm, tree(comm, kind, shape), limits_.segment);
    }

    [[nodiscard]] Task reduce(Comm comm) const {
        const Shape shape = reduction_shape(comm);
        const Rooted kind = choose(value<Rooted>(Setting::reduce), shape, limits_);
        if (kind == Rooted::scatter_gather) { return scatter_gather_reduce(comm, limits_.segment); }
        return tree_reduce(comm, tree(comm, kind, shape), limits_.segment);
    }

    [[nodiscard]] Task allreduce(Comm comm) const {
        switch (choose(value<Allreduce>(Setting::allreduce), reduction_shape(comm), limits_)) {
        case Allreduce::recursive_doubling: return recursive_doubling_allreduce(comm, limits_.segment);
        case Allreduce::rabenseifner: return rabenseifner_allreduce(comm, limits_.segment);
        case Allreduce::ring: return ring_allreduce(comm, limits_.segment);
        default: return reduce_then_bcast(comm);
        }
    }

    [[nodiscard]] Task allgather(Comm comm) const {
        const auto blocks = receive_blocks(comm.call());
        size_t total = 0;
        for (int rank = 0; rank < comm.size(); ++rank) { total += blocks[rank].size(); }
        const Shape shape{comm.size(), total / comm.size()};
        switch (choose_allgather(value<Exchange>(Setting::allgather), shape, limits_)) {
        case Exchange::bruck: return bruck_allgather(comm);
        case Exchange::ring: return ring_allgather(comm);
        default: return pairwise_allgather(comm);
        }
    }

    [[nodiscard]] Task alltoall(Comm comm) const {
        const Shape shape{comm.size(), comm.call().length};
        switch (choose_alltoall(value<Exchange>(Setting::alltoall), shape, limits_)) {
        case Exchange::bruck: return bruck_alltoall(comm);
        case Exchange::ring: return ring_alltoall(comm);
        default: return pairwise_alltoall(comm, burst(comm.call()));
        }
    }

    [[nodiscard]] Task reduce_scatter(Comm comm) const {
        switch (choose(value<ReduceScatter>(Setting::reduce_scatter), reduction_shape(comm), limits_)) {
        case ReduceScatter::recursive_halving:
            return recursive_halving_reduce_scatter(comm, limits_.segment);
        case ReduceScatter::pairwise: return pairwise_reduce_scatter(comm, limits_.segment);
        // Several segments at a time, for the nested reduce to pipeline.
        default: return reduce_then_scatter(comm, 2 * tree_window * limits_.segment);
        }
    }

    Limits limits_;
};

} // namespace
} // namespace weft::tuned

const weft_plugin weft_plugin_v1 =
    weft::kit::coll<weft::tuned::Tuned>({.name = "tuned",
                                         .version = PLUGIN_VERSION,
                                         .protocol = 2,
                                         .priority = 50,
                                         .flags = WEFT_PLUGIN_RANKS_PER_HOST,
                                         .parameters = weft::tuned::parameters});
