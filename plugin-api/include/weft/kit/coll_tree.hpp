// Broadcast and reduce, pipelined over any tree whose subtrees are runs of consecutive ranks.
#pragma once

#include <array>
#include <cassert>
#include <weft/kit/coll_comm.hpp>

namespace weft::kit {

/// One rank's place in a tree. Each child's subtree adjoins the run made of this rank and the children
/// before it, so folding them in turn keeps rank order for any root.
struct Tree {
    static constexpr int none = -1;

    int parent = none;
    size_t child_count = 0;
    std::array<int, 31> children{};

    void adopt(int child) {
        assert(child_count < children.size());
        children[child_count++] = child;
    }
};

/// Joins ranks 2i and 2i + 1, then neighbouring pairs, and so on: the grouping that
/// weft_team::reproducible asks for. A block is led by the root if it has it, else by its first rank.
inline Tree binomial_tree(int rank, int size, int root) {
    Tree tree;
    for (int64_t width = 1; width < size && tree.parent == Tree::none; width *= 2) {
        const int64_t sibling = (rank ^ width) & -width;
        if (sibling >= size) { continue; }
        if ((root & -width) == sibling) {
            tree.parent = root;
        } else if (rank == root || rank < sibling) {
            tree.adopt(static_cast<int>(sibling));
        } else {
            tree.parent = static_cast<int>(sibling);
        }
    }
    return tree;
}

/// Segments in flight on each edge, enough to hide a rendezvous.
inline constexpr size_t tree_window = 4;

/// Segment i is counted in batch i % tree_window. While a rank waits for it, the receives of the next
/// tree_window - 1 segments are posted too, and no others.
inline Task tree_bcast(Comm comm, Tree tree, size_t segment) {
    const Segments segments = comm.segments(segment);
    void *data = comm.call().receive;
    std::array<Batch, tree_window> arriving;
    std::array<Batch, tree_window> leaving;
    const auto expect = [&](size_t i) {
        if (tree.parent == Tree::none || i >= segments.count()) { return; }
        comm.start(from(tree.parent, segments[i].of(data)), arriving[i % tree_window]);
    };

    for (size_t i = 0; i < tree_window; ++i) { expect(i); }
    for (size_t i = 0; i < segments.count(); ++i) {
        co_await arriving[i % tree_window];
        co_await leaving[i % tree_window];
        // The largest subtree first: it has the longest way to go.
        for (size_t child = tree.child_count; child-- > 0;) {
            comm.start(to(tree.children[child], segments[i].of(data)), leaving[i % tree_window]);
        }
        expect(i + tree_window);
    }
    for (const Batch &batch : leaving) { co_await batch; }
}

/// The children's messages are numbered in the order in which they are folded: by segment, then by
/// child. Message m has slot m % tree_window of the inbox from when it is expected until it is folded.
/// The sum of segment i has slot i % tree_window of `sums` until it has left.
inline Task tree_reduce(Comm comm, Tree tree, size_t segment) {
    const weft_call &call = comm.call();
    const Segments segments = comm.segments(segment);
    const bool is_root = tree.parent == Tree::none;
    const size_t children = tree.child_count;
    const size_t messages = segments.count() * children;
    const Scratch inbox(segments.longest(), std::min(messages, tree_window));
    const Scratch sums(segments.longest(),
                       is_root || children == 0 ? 0 : std::min(segments.count(), tree_window));
    std::array<Batch, tree_window> arriving;
    std::array<Batch, tree_window> leaving;
    const auto expect = [&](size_t message) {
        if (message >= messages) { return; }
        const Bytes slot = inbox.slot(message % tree_window, segments[message / children].length);
        comm.start(from(tree.children[message % children], slot), arriving[message % tree_window]);
    };

    for (size_t message = 0; message < tree_window; ++message) { expect(message); }
    for (size_t i = 0; i < segments.count(); ++i) {
        const Range range = segments[i];
        ConstBytes partial = range.of(call.send);
        co_await leaving[i % tree_window];
        for (size_t child = 0; child < children; ++child) {
            const size_t message = i * children + child;
            co_await arriving[message % tree_window];
            const Bytes sum =
                is_root ? range.of(call.receive) : sums.slot(i % tree_window, range.length);
            const Bytes theirs = inbox.slot(message % tree_window, range.length);
            comm.fold(partial.data(), tree.children[child], theirs.data(), sum);
            partial = sum;
            expect(message + tree_window);
        }
        if (is_root) {
            copy(partial, range.of(call.receive).data());
        } else {
            comm.start(to(tree.parent, partial), leaving[i % tree_window]);
        }
    }
    for (const Batch &batch : leaving) { co_await batch; }
}

} // namespace weft::kit
