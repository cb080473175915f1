// Barriers and short reductions of many ranks, in two turns of notes: up a tree, and down again.
#pragma once

#include <weft/kit/binding.hpp>

#include "notes.hpp"
#include "tree.hpp"

namespace weft::sm {

class TreeNotes {
public:
    TreeNotes(Notes &notes, const weft_team &team) : notes_(notes), team_(team) {}

    /// The one time that all read all.
    kit::Task plant(Board &board) {
        const kit::Binding &binding = kit::own_binding();
        board.publish(board.seat(team_.rank).place,
                      1 + (uint64_t{binding.package} << 16 | binding.cache));
        uint64_t known = 0;
        co_await kit::until([&] { return board.all_reached(&Seat::place, 1, known); });

        std::vector<uint32_t> places(team_.ranks);
        by_rank_ = build_tree(team_.rank, places);
        for (int rank = 0; rank < team_.ranks; ++rank) {
            places[rank] = static_cast<uint32_t>(board.seat(rank).place.load() - 1);
        }
        by_place_ = build_tree(team_.rank, places);
    }

    /// Without its data, `length` is 0.
    kit::Task serve(weft_call &call, size_t length) {
        // Aligned blocks make the binomial tree, and so the same bits wherever the ranks are.
        constexpr uint32_t free_order = WEFT_REDUCER_COMMUTATIVE | WEFT_REDUCER_EXACT;
        const Tree &up = call.reducer == nullptr || (call.reducer->flags & free_order) == free_order
                             ? by_place_
                             : by_rank_;
        const kit::Scratch sum(length);
        kit::copy({static_cast<const std::byte *>(call.send), length}, sum.data());

        notes_.begin();
        for (const std::vector<int> &group : up.groups) {
            for (const int child : std::span(group).subspan(1)) { co_await heard(call, child); }
            const auto operand = [&](int member) -> const std::byte * {
                return member == 0 ? sum.data() : notes_.payload_of(group[member]);
            };
            if (length > 0) {
                Fold(*call.reducer, length, operand)(static_cast<int>(group.size()), sum.data(),
                                                     notes_.spare());
            }
        }
        if (team_.rank != 0) { co_await posted(call, sum.data(), length); }
        notes_.finish();

        notes_.begin();
        const bool for_all = call.operation != WEFT_COLL_REDUCE;
        const bool gets_result = for_all || team_.rank == call.root;
        const std::byte *result = sum.data();
        if (team_.rank != 0 && gets_result) {
            const int source = for_all ? by_place_.parent : 0;
            co_await heard(call, source);
            result = notes_.payload_of(source);
        }
        if (for_all ? !by_place_.groups.empty() : team_.rank == 0) {
            co_await posted(call, result, length);
        }
        if (gets_result) {
            kit::copy({result, length}, static_cast<std::byte *>(call.receive));
            notes_.note_all_began(1);
        }
        notes_.finish();
    }

private:
    kit::Task heard(weft_call &call, int rank) {
        co_await kit::until([&] { return notes_.hear(call, rank); });
    }
    kit::Task posted(const weft_call &call, const std::byte *data, size_t length) {
        co_await kit::until([&] { return notes_.post(call, data, length); });
    }

    Notes &notes_;
    const weft_team &team_;
    Tree by_rank_, by_place_;
};

} // namespace weft::sm
