// Collectives among the ranks of one host, directly in shared memory.
#include <weft/kit/coll.hpp>

#include "bulk.hpp"
#include "notes.hpp"

namespace weft::sm {
namespace {

using namespace kit;

enum class Setting { small, buffer, chunk, slice_ranks, slice_bytes, chain_bytes };

constexpr std::array parameters = {
    bytes("SMALL", "1K", 0, 64 << 10, "Longest call that takes one step and no bulk buffer."),
    bytes("BUFFER", "128K", 1, 64 << 20, "Size of each of a rank's four bulk buffers."),
    bytes("CHUNK", "64K", 1, 64 << 20,
          "Most that one rank hands another in a round, if each has a CPU."),
    integer("SLICE_RANKS", "3", 2, INT32_MAX, "Fewest ranks for which each reduces a slice."),
    bytes("SLICE_BYTES", "4K", 0, 1 << 30, "Shortest reduction for which each rank reduces a slice."),
    bytes("CHAIN_BYTES", "512K", 0, INT64_MAX,
          "Shortest reduction that ranks add to in turn, if they outnumber CPUs."),
};

class SharedMemory : public Module {
public:
    static constexpr uint64_t offers =
        offer(WEFT_COLL_BARRIER, WEFT_COLL_BCAST, WEFT_COLL_REDUCE, WEFT_COLL_ALLREDUCE,
              WEFT_COLL_ALLGATHER, WEFT_COLL_ALLTOALL);

    static const char *refusal(const weft_team &team) {
        if (team.remote_ranks != 0) { return "it is an intercommunicator"; }
        if (team.host_count > 1) { return "the ranks are on several hosts"; }
        return team.ranks == 1 ? "there is one rank" : nullptr;
    }

    SharedMemory(const weft_coll_host &host, const weft_team &team)
        : Module(host, team), small_(value(Setting::small)), board_(host, team, small_),
          notes_(board_, team, small_),
          bulk_(board_, team,
                {.buffer = (value(Setting::buffer) + 63) / 64 * 64,
                 .chunk = value(Setting::chunk),
                 .slice_ranks = static_cast<int>(value(Setting::slice_ranks)),
                 .slice_bytes = value(Setting::slice_bytes),
                 .chain_bytes = value(Setting::chain_bytes)}) {}

    weft_result start(weft_call &call) {
        if (!board_.mapped() || !is_short(call)) [[unlikely]] { return start_task(call); }
        call.state = nullptr;
        notes_.begin();
        return advance_short(call) ? WEFT_OK : WEFT_BUSY;
    }

    weft_result progress(weft_call &call) {
        if (call.state != nullptr) { return progress_task(call); }
        return advance_short(call) ? WEFT_OK : WEFT_BUSY;
    }

    static void abandon(weft_call &call) {
        if (call.state != nullptr) { Module::abandon(call); }
    }

    weft_result arm() { return board_.arm(); }

private:
    [[nodiscard]] size_t value(Setting setting) const {
        return team().values[static_cast<size_t>(setting)].number;
    }

    [[nodiscard]] bool is_short(const weft_call &call) const {
        return call.operation <= WEFT_COLL_ALLREDUCE && call.length <= small_;
    }

    bool advance_short(const weft_call &call) {
        switch (call.operation) {
        case WEFT_COLL_ALLREDUCE: return notes_.advance<WEFT_COLL_ALLREDUCE>(call);
        case WEFT_COLL_BARRIER: return notes_.advance<WEFT_COLL_BARRIER>(call);
        case WEFT_COLL_BCAST: return notes_.advance<WEFT_COLL_BCAST>(call);
        default: return notes_.advance<WEFT_COLL_REDUCE>(call);
        }
    }

    [[gnu::noinline]] weft_result start_task(weft_call &call) {
        if (!is_short(call) && !bulk_.fits(call)) { return WEFT_DECLINED; }
        if (bulk_.mapped()) { return launch(call, bulk_.serve(comm(call))); }
        return refused_ ? WEFT_DECLINED : launch(call, map_and_serve(comm(call)));
    }

    /// The host cannot see a pipeline move, and would go to sleep in the middle of a long one.
    [[gnu::noinline]] weft_result progress_task(weft_call &call) {
        const uint64_t before = bulk_.marks();
        const weft_result result = Module::progress(call);
        return result == WEFT_BUSY && bulk_.marks() != before ? WEFT_ADVANCED : result;
    }

    /// Each segment is mapped by the first call that needs it. Most communicators never need the
    /// second.
    Task map_and_serve(Comm comm) {
        const weft_call &call = comm.call();
        board_.await_nothing();
        if (!board_.mapped()) { co_await map(comm, board_); }
        if (!refused_ && !is_short(call)) { co_await map(comm, bulk_); }

        if (refused_) {
            co_await comm.run(call);
        } else if (!is_short(call)) {
            co_await bulk_.serve(comm);
        } else {
            notes_.begin();
            co_await until([&] { return advance_short(call); });
        }
    }

    template <class Part> Task map(Comm comm, Part &part) {
        void *segment = nullptr;
        Batch batch;
        comm.share(part.size(), segment, batch);
        co_await batch;
        part.map(segment);
        refused_ = segment == nullptr;
    }

    size_t small_;
    Board board_;
    Notes notes_;
    Bulk bulk_;
    bool refused_ = false; ///< The host could not share a segment, and is not asked again.
};

} // namespace
} // namespace weft::sm

const weft_plugin weft_plugin_v1 = weft::kit::coll<weft::sm::SharedMemory>(
    {.name = "sm", .version = PLUGIN_VERSION, .priority = 70, .parameters = weft::sm::parameters});
