#include "pipelines.hpp"

#include <cassert>

namespace weft::hier {

using namespace kit;

namespace {

/// In step t, `start(stage, t - stage, batch)` starts each stage on its segment, and all of them
/// overlap. A stage that is not for this rank starts nothing. Stages are numbered alike on all ranks,
/// so the members of a team start its calls in the same order and in the same step, and cannot
/// deadlock.
template <class Start> Task pipeline(size_t stages, size_t segments, Start start) {
    Batch batch;
    for (size_t step = 0; step + 1 < segments + stages; ++step) {
        // Later stages first: they have the older data, which other ranks are waiting for.
        for (size_t stage = std::min(step + 1, stages); stage-- > 0;) {
            if (step - stage < segments) { start(stage, step - stage, batch); }
        }
        co_await batch;
    }
}

/// The level of a stage in a trip up the ladder and down again.
size_t level_of(size_t stage, size_t top) {
    assert(stage <= 2 * top);
    return stage <= top ? stage : 2 * top - stage;
}

/// Whether this rank has a partial result of its own when it comes to `level`.
bool met_others_below(const Ladder &ladder, size_t level) {
    return std::any_of(ladder.teams.begin(), ladder.teams.begin() + level,
                       [](const weft_team *team) { return team != nullptr; });
}

} // namespace

Task barrier(Comm comm, const Ladder &ladder) {
    const size_t top = ladder.levels.size() - 1;
    std::byte token{};
    for (size_t stage = 0; stage <= 2 * top; ++stage) {
        const weft_team *team = ladder.teams[level_of(stage, top)];
        if (team == nullptr) { continue; }
        // Not an empty bcast, which would be free to return before its root has come.
        const weft_call call = stage <= top ? nested(WEFT_COLL_BARRIER) : nested_bcast({&token, 1}, 0);
        co_await comm.on(*team).run(call);
    }
}

/// Data climbs through the groups that stand for the root, and descends through all the others.
Task bcast(Comm comm, const Ladder &ladder, size_t segment) {
    const size_t top = ladder.levels.size() - 1;
    const Segments segments = comm.segments(segment);
    return pipeline(2 * top + 1, segments.count(), [=, &ladder](size_t stage, size_t i, Batch &batch) {
        const size_t level = level_of(stage, top);
        if (ladder.teams[level] == nullptr) { return; }
        const int source = ladder.levels[level].member_for(ladder.place_of(comm.call().root));
        if ((source >= 0) != (stage <= top)) { return; }
        const Bytes data = segments[i].of(comm.call().receive);
        comm.on(*ladder.teams[level]).start(nested_bcast(data, std::max(source, 0)), batch);
    });
}

/// Sums climb to the member of the top group that stands for the root, which passes them on to it.
Task reduce(Comm comm, const Ladder &ladder, size_t segment) {
    const weft_call &call = comm.call();
    const size_t top = ladder.levels.size() - 1;
    const size_t stages = top + 2;
    const int last = ladder.summit.member_for(ladder.place_of(call.root));
    assert(last >= 0); // The top group stands for all.
    const int holder = ladder.summit.members[last];
    const bool is_root = comm.rank() == call.root;
    const bool leads =
        comm.rank() == holder ||
        std::any_of(ladder.teams.begin(), ladder.teams.begin() + top,
                    [](const weft_team *team) { return team != nullptr && team->rank == 0; });
    const Segments segments = comm.segments(segment);
    const Scratch scratch(segments.longest(),
                          leads && !is_root ? std::min(stages, segments.count()) : 0);

    co_await pipeline(stages, segments.count(), [&](size_t stage, size_t i, Batch &batch) {
        const Range range = segments[i];
        Bytes sum;
        if (is_root || leads) {
            sum = is_root ? range.of(call.receive) : scratch.slot(i % stages, range.length);
        }

        if (stage <= top && ladder.teams[stage] != nullptr) {
            const ConstBytes partial = met_others_below(ladder, stage) ? sum : range.of(call.send);
            comm.on(*ladder.teams[stage])
                .start(nested(WEFT_COLL_REDUCE, partial, sum.data(), stage == top ? last : 0,
                              call.reducer),
                       batch);
        } else if (stage > top && holder != call.root) {
            if (comm.rank() == holder) { comm.start(to(call.root, sum), batch); }
            if (is_root) { comm.start(from(holder, sum), batch); }
        }
    });
}

/// Reduce on the way up, allreduce at the top, and bcast on the way down.
Task allreduce(Comm comm, const Ladder &ladder, size_t segment) {
    const size_t top = ladder.levels.size() - 1;
    const Segments segments = comm.segments(segment);
    return pipeline(2 * top + 1, segments.count(), [=, &ladder](size_t stage, size_t i, Batch &batch) {
        const weft_team *team = ladder.teams[level_of(stage, top)];
        if (team == nullptr) { return; }
        const weft_call &call = comm.call();
        const Bytes sum = segments[i].of(call.receive);
        if (stage > top) { return comm.on(*team).start(nested_bcast(sum, 0), batch); }

        const ConstBytes partial = met_others_below(ladder, stage) ? sum : segments[i].of(call.send);
        const weft_operation operation = stage == top ? WEFT_COLL_ALLREDUCE : WEFT_COLL_REDUCE;
        comm.on(*team).start(nested(operation, partial, sum.data(), 0, call.reducer), batch);
    });
}

/// Takes the same part of every rank's block at a time. The parts are lined up in the hierarchy's
/// order, so that each group has a run of them, gathered up, swapped at the top and broadcast down.
Task allgather(Comm comm, const Ladder &ladder, size_t segment, ConstBytes own, void *all) {
    const size_t top = ladder.levels.size() - 1;
    const size_t stages = 2 * top + 2;
    const size_t ranks = comm.size();
    // On many ranks a segment's share would be too short a message.
    const Segments parts(own.size(), std::max(segment / ranks, (segment + 63) / 64));
    const Scratch lines(parts.longest() * ranks, std::min(stages, parts.count()));
    std::array<std::vector<weft_extent>, max_levels> extents;

    co_await pipeline(stages, parts.count(), [&](size_t stage, size_t i, Batch &batch) {
        const Range part = parts[i];
        const Bytes line = lines.slot(i % stages, part.length * ranks);
        const Blocks<std::byte> lined_up{line.data(), part.length, nullptr};
        if (stage == 0) { copy(part.of(own.data()), lined_up[ladder.place_of(comm.rank())].data()); }
        if (stage + 1 == stages) {
            for (int rank = 0; rank < comm.size(); ++rank) {
                copy(lined_up[ladder.place_of(rank)], part.of(all).data() + rank * own.size());
            }
            return;
        }

        const size_t level = level_of(stage, top);
        const weft_team *team = ladder.teams[level];
        if (team == nullptr) { return; }
        if (stage > top) { return comm.on(*team).start(nested_bcast(line, 0), batch); }

        const std::vector<int32_t> &bounds = ladder.levels[level].bounds;
        extents[level].resize(team->ranks);
        for (int member = 0; member < team->ranks; ++member) {
            extents[level][member] = {static_cast<int64_t>(bounds[member] * part.length),
                                      (bounds[member + 1] - bounds[member]) * part.length};
        }
        const Blocks<std::byte> runs{line.data(), 0, extents[level].data()};
        weft_call call = nested(stage == top ? WEFT_COLL_ALLGATHERV : WEFT_COLL_GATHERV,
                                runs[team->rank], line.data());
        call.receive_blocks = runs.extents;
        comm.on(*team).start(call, batch);
    });
}

} // namespace weft::hier
