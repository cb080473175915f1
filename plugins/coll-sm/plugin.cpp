// Collectives among the ranks of one host, directly in shared memory.
#include <optional>
#include <weft/kit/coll.hpp>
#include <weft/kit/coll_tree.hpp>

#include "admission.hpp"
#include "bulk.hpp"
#include "tree_notes.hpp"

namespace weft::sm {
namespace {

using namespace kit;

enum class Setting {
    small,
    buffer,
    chunk,
    slice_ranks,
    slice_bytes,
    chain_bytes,
    deal_bytes,
    tree_ranks,
    warm_calls,
    teams
};

constexpr std::array parameters = {
    bytes("SMALL", "1K", 0, 64 << 10, "Longest call that takes one step and no bulk buffer."),
    bytes("BUFFER", "0", 0, 64 << 20,
          "Size of each of a rank's four bulk buffers; 0 is a quarter of a core's cache."),
    bytes("CHUNK", "0", 0, 64 << 20,
          "Most that one rank hands another in a round, if each has a CPU; 0 is an eighth of it."),
    integer("SLICE_RANKS", "3", 2, INT32_MAX, "Fewest ranks for which each reduces a slice."),
    bytes("SLICE_BYTES", "4K", 0, 1 << 30, "Shortest reduction for which each rank reduces a slice."),
    bytes("CHAIN_BYTES", "512K", 0, INT64_MAX,
          "Shortest reduction that ranks add to in turn, if they outnumber CPUs."),
    bytes("DEAL_BYTES", "512K", 0, INT64_MAX, "Longest block of a gather, scatter or alltoall."),
    integer("TREE_RANKS", "9", 2, INT32_MAX,
            "Fewest ranks whose barriers and reductions use a tree; four times as many if crowded."),
    integer("WARM_CALLS", "8", 0, INT32_MAX, "Calls that a new communicator makes by messages."),
    integer("TEAMS", "16", 0, INT32_MAX,
            "Most of a rank's new communicators that get shared memory; a quarter get buffers."),
};

// How many this process holds.
int boards_held = 0;
int bulks_held = 0;

class SharedMemory : public Module {
public:
    /// In the rest, no rank knows whether all blocks are short.
    static constexpr uint64_t offers =
        every_operation & ~offer(WEFT_COLL_GATHERV, WEFT_COLL_SCATTERV, WEFT_COLL_ALLTOALLV);

    static const char *refusal(const weft_team &team) {
        if (team.remote_ranks != 0) { return "it is an intercommunicator"; }
        if (team.host_count > 1) { return "the ranks are on several hosts"; }
        return team.ranks == 1 ? "there is one rank" : nullptr;
    }

    SharedMemory(const weft_coll_host &host, const weft_team &team)
        : Module(host, team), small_(value(Setting::small)), board_(host, team, small_),
          bulk_(board_, team,
                {.buffer = (value(Setting::buffer) + 63) / 64 * 64,
                 .chunk = value(Setting::chunk),
                 .slice_ranks = static_cast<int>(value(Setting::slice_ranks)),
                 .slice_bytes = value(Setting::slice_bytes),
                 .chain_bytes = value(Setting::chain_bytes),
                 .deal_bytes = value(Setting::deal_bytes)}),
          board_admission_(team, value(Setting::warm_calls), static_cast<int>(value(Setting::teams)),
                           boards_held),
          bulk_admission_(team, value(Setting::warm_calls),
                          static_cast<int>((value(Setting::teams) + 3) / 4), bulks_held),
          many_(static_cast<size_t>(team.ranks) >=
                value(Setting::tree_ranks) * (team.crowded != 0 ? 4 : 1)) {}

    weft_result start(weft_call &call) {
        if (!notes_ || !is_short(call) || (many_ && !spreads(call))) [[unlikely]] {
            return start_task(call);
        }
        call.state = nullptr;
        notes_->begin();
        return advance<true>(call) ? WEFT_OK : WEFT_BUSY;
    }

    weft_result progress(weft_call &call) {
        if (call.state != nullptr) { return progress_task(call); }
        return advance<true>(call) ? WEFT_OK : WEFT_BUSY;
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
        if (call.operation == WEFT_COLL_ALLGATHERV) [[unlikely]] {
            return longest_block(receive_blocks(call), team().ranks) <= small_;
        }
        return call.length <= small_ && note_length(call, team().ranks) <= small_;
    }

    static bool reduces(const weft_call &call) {
        return call.operation == WEFT_COLL_REDUCE || call.operation == WEFT_COLL_ALLREDUCE;
    }
    static bool scans(const weft_call &call) {
        return call.operation == WEFT_COLL_SCAN || call.operation == WEFT_COLL_EXSCAN;
    }

    /// Such a call has no notes. A rank that declines it waits for messages from all, so the host finds
    /// a disagreement. In other calls it might leave without a word, while the rest wait for its note.
    [[nodiscard]] bool is_long_alltoall(const weft_call &call) const {
        return call.operation == WEFT_COLL_ALLTOALL && !is_short(call) && !bulk_.fits(call);
    }

    /// Its notes are read once for each rank, or are the data that all need, so a tree would save
    /// nothing.
    static bool spreads(const weft_call &call) {
        return call.operation != WEFT_COLL_BARRIER && call.reducer == nullptr;
    }

    template <bool with_data> bool advance(weft_call &call) {
        switch (call.operation) {
        case WEFT_COLL_ALLREDUCE: return notes_->advance<WEFT_COLL_ALLREDUCE, with_data>(call);
        case WEFT_COLL_BARRIER: return notes_->advance<WEFT_COLL_BARRIER, false>(call);
        case WEFT_COLL_BCAST: return notes_->advance<WEFT_COLL_BCAST, with_data>(call);
        case WEFT_COLL_REDUCE: return notes_->advance<WEFT_COLL_REDUCE, with_data>(call);
        case WEFT_COLL_GATHER: return notes_->advance<WEFT_COLL_GATHER, with_data>(call);
        case WEFT_COLL_SCATTER: return notes_->advance<WEFT_COLL_SCATTER, with_data>(call);
        case WEFT_COLL_ALLGATHER: return notes_->advance<WEFT_COLL_ALLGATHER, with_data>(call);
        case WEFT_COLL_ALLTOALL: return notes_->advance<WEFT_COLL_ALLTOALL, with_data>(call);
        case WEFT_COLL_ALLGATHERV: return notes_->advance<WEFT_COLL_ALLGATHERV, with_data>(call);
        case WEFT_COLL_REDUCE_SCATTER:
            return notes_->advance<WEFT_COLL_REDUCE_SCATTER, with_data>(call);
        case WEFT_COLL_SCAN: return notes_->advance<WEFT_COLL_SCAN, with_data>(call);
        default: return notes_->advance<WEFT_COLL_EXSCAN, with_data>(call);
        }
    }

    /// A short call's data, or a long one's sizes.
    Task pass_notes(weft_call &call) {
        if (many_ && !spreads(call)) {
            co_return co_await tree_->serve(call, is_short(call) ? call.length : 0);
        }
        notes_->begin();
        co_await until([&] { return is_short(call) ? advance<true>(call) : advance<false>(call); });
    }

    [[gnu::noinline]] weft_result start_task(weft_call &call) {
        if (many_ && call.reducer != nullptr && !reduces(call)) { return WEFT_DECLINED; }
        if (!notes_ && !board_admission_.is_due(call)) {
            return has_own_messages(call) ? launch(call, by_messages(call)) : WEFT_DECLINED;
        }
        if (!notes_) { return launch(call, map_and_serve(call)); }
        if (is_short(call)) { return launch(call, pass_notes(call)); }
        if (is_long_alltoall(call)) { return WEFT_DECLINED; }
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
        Task sizes = pass_notes(call);
        co_await until([&] {
            const bool moved = data.poll();
            return sizes.poll() && moved;
        });
    }

    /// Where other plugins would group the operands differently, and so change the bits when the team
    /// warms up.
    [[nodiscard]] bool has_own_messages(const weft_call &call) const {
        if (call.reducer == nullptr || (call.reducer->flags & WEFT_REDUCER_EXACT) != 0 ||
            team().ranks == 2 || board_admission_.is_barred()) {
            return false;
        }
        if (scans(call)) { return !is_short(call) && may_chain_scan(team(), *call.reducer); }
        const bool doubles = std::has_single_bit(static_cast<unsigned>(team().ranks));
        return call.operation != WEFT_COLL_ALLREDUCE || !doubles;
    }

    Task by_messages(weft_call &call) {
        constexpr size_t segment = 128 << 10;
        if (!has_own_messages(call)) { co_return co_await comm(call).run(call); }
        if (scans(call)) { co_return co_await chain_scan(comm(call), segment); }
        if (!reduces(call)) { co_return co_await reduce_then_scatter(comm(call), segment); }
        const int root = call.operation == WEFT_COLL_REDUCE ? call.root : 0;
        const kit::Tree tree = binomial_tree(team().rank, team().ranks, root);
        co_await tree_reduce(comm(call), tree, segment);
        if (call.operation == WEFT_COLL_ALLREDUCE) { co_await tree_bcast(comm(call), tree, segment); }
    }

    /// Each segment is mapped by a call that needs it. Most communicators never need the second. The
    /// notes come first, since a nested call may need them too.
    Task map_and_serve(weft_call &call) {
        if (!notes_) { co_await map_board(call); }
        if (notes_ && !is_long_alltoall(call)) {
            co_await pass_notes(call);
            if (is_short(call)) { co_return; }
            if (bulk_.fits(call) && bulk_admission_.is_due(call)) {
                co_await bulk_.fit_to_cache(comm(call));
                if (bulk_.fits(call)) { co_await map(call, bulk_, bulk_admission_); }
            }
        }
        Task data = bulk_.mapped() && bulk_.fits(call) ? bulk_.serve(comm(call)) : by_messages(call);
        co_await data;
    }

    Task map_board(weft_call &call) {
        co_await map(call, board_, board_admission_);
        if (!board_.mapped()) { co_return; }
        notes_.emplace(host(), board_, team(), small_);
        if (many_) { co_await tree_.emplace(*notes_, team()).plant(board_); }
    }

    template <class Part> Task map(weft_call &call, Part &part, Admission &admission) {
        void *segment = nullptr;
        co_await admission.ask(comm(call), part.size(), segment);
        part.map(segment);
        if (admission.is_barred()) {
            host().base->log(
                host().base, WEFT_LOG_INFO,
                "%d ranks cannot share %zu KiB, so messages take its place; see ulimit -f, -n and -v",
                team().ranks, part.size() / 1024);
        }
    }

    size_t small_;
    Board board_;
    std::optional<Notes> notes_; ///< Once the board is mapped.
    std::optional<TreeNotes> tree_;
    Bulk bulk_;
    Admission board_admission_, bulk_admission_;
    bool many_;
};

} // namespace
} // namespace weft::sm

const weft_plugin weft_plugin_v1 =
    weft::kit::coll<weft::sm::SharedMemory>({.name = "sm",
                                             .version = PLUGIN_VERSION,
                                             .protocol = 3,
                                             .priority = 70,
                                             .flags = WEFT_PLUGIN_RANKS_PER_HOST,
                                             .parameters = weft::sm::parameters});
