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
          notes_(host, board_, team, small_),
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

    bool advance_short(weft_call &call) {
        switch (call.operation) {
        case WEFT_COLL_ALLREDUCE: return notes_.advance<WEFT_COLL_ALLREDUCE>(call);
        case WEFT_COLL_BARRIER: return notes_.advance<WEFT_COLL_BARRIER, false>(call);
        case WEFT_COLL_BCAST: return notes_.advance<WEFT_COLL_BCAST>(call);
        default: return notes_.advance<WEFT_COLL_REDUCE>(call);
        }
    }

    bool compare_sizes(weft_call &call) {
        switch (call.operation) {
        case WEFT_COLL_BCAST: return notes_.advance<WEFT_COLL_BCAST, false>(call);
        case WEFT_COLL_REDUCE: return notes_.advance<WEFT_COLL_REDUCE, false>(call);
        default: return notes_.advance<WEFT_COLL_BARRIER, false>(call);
        }
    }

    /// A rank that declines an exchange waits for messages from all, so the host finds a disagreement.
    /// In other calls it might leave without a word, while the rest wait for its note.
    [[gnu::noinline]] weft_result start_task(weft_call &call) {
        const bool exchanges = call.operation > WEFT_COLL_ALLREDUCE;
        if (refused_ && !board_.mapped()) { return WEFT_DECLINED; }
        if (exchanges && (refused_ || !bulk_.fits(call))) { return WEFT_DECLINED; }
        return launch(call,
                      bulk_.mapped() && bulk_.fits(call) ? serve_long(call) : map_and_serve(call));
    }

    /// The host cannot see a pipeline move, and would go to sleep in the middle of a long one.
    [[gnu::noinline]] weft_result progress_task(weft_call &call) {
        const uint64_t before = bulk_.marks();
        const weft_result result = Module::progress(call);
        return result == WEFT_BUSY && bulk_.marks() != before ? WEFT_ADVANCED : result;
    }

    /// The data does not wait for the notes. They are looked at last, so a sleep is for one of them.
    Task serve_long(weft_call &call) {
        Task data = bulk_.serve(comm(call));
        bool agreed = false;
        notes_.begin();
        co_await until([&] {
            const bool moved = data.poll();
            agreed = agreed || compare_sizes(call);
            return moved && agreed;
        });
    }

    /// Each segment is mapped by the first call that needs it. Most communicators never need the
    /// second.
    Task map_and_serve(weft_call &call) {
        if (!board_.mapped()) { co_await map(call, board_); }
        if (board_.mapped()) {
            notes_.begin();
            co_await until([&] { return is_short(call) ? advance_short(call) : compare_sizes(call); });
            if (is_short(call)) { co_return; }
        }
        board_.await_nothing();
        if (!refused_ && bulk_.fits(call)) { co_await map(call, bulk_); }
        if (bulk_.mapped() && bulk_.fits(call)) {
            co_await bulk_.serve(comm(call));
        } else {
            co_await comm(call).run(call);
        }
    }

    template <class Part> Task map(weft_call &call, Part &part) {
        void *segment = nullptr;
        Batch batch;
        comm(call).share(part.size(), segment, batch);
        co_await batch;
        part.map(segment);
        refused_ = segment == nullptr;
        if (refused_) {
            host().base->log(
                host().base, WEFT_LOG_INFO,
                "%d ranks cannot share %zu KiB, so messages take its place; see ulimit -f, "
                "-n and -v",
                team().ranks, part.size() / 1024);
        }
    }

    size_t small_;
    Board board_;
    Notes notes_;
    Bulk bulk_;
    bool refused_ = false; ///< The host could not share a segment, and is not asked again.
};

} // namespace
} // namespace weft::sm

const weft_plugin weft_plugin_v1 =
    weft::kit::coll<weft::sm::SharedMemory>({.name = "sm",
                                             .version = PLUGIN_VERSION,
                                             .protocol = 2,
                                             .priority = 70,
                                             .parameters = weft::sm::parameters});
