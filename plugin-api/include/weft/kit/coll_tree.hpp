// Broadcast and reduce, pipelined over any tree whose subtrees are runs of consecutive ranks.
#pragma once

#include <array>
#include <weft/kit/coll_comm.hpp>

namespace weft::kit {

/// One rank's place in a tree. Each child's subtree adjoins the run made of this rank and the children
/// before it, so folding them in turn keeps rank order for any root.
struct Tree {
    static constexpr int none = -1;

    int parent = none;
    size_t child_count = 0;
    std::array<int, 31> children{};

    void adopt(int child) { children[child_count++] = child; }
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

inline Task tree_bcast(Comm comm, Tree tree, size_t segment) {
    const Segments segments = comm.segments(segment);
    void *data = comm.call().receive;
    std::array<Batch, tree_window> arriving;
    std::array<Batch, tree_window> leaving;

    for (size_t i = 0, asked = 0; i < segments.count(); ++i) {
        for (; tree.parent != Tree::none && asked < std::min(i + tree_window, segments.count());
             ++asked) {
            comm.start(from(tree.parent, segments[asked].of(data)), arriving[asked % tree_window]);
        }
        co_await arriving[i % tree_window];
        co_await leaving[i % tree_window];
        // The largest subtree first: it has the longest way to go.
        for (size_t child = tree.child_count; child-- > 0;) {
            comm.start(to(tree.children[child], segments[i].of(data)), leaving[i % tree_window]);
        }
    }
    for (const Batch &batch : leaving) { co_await batch; }
}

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

    for (size_t i = 0, asked = 0, folded = 0; i < segments.count(); ++i) {
        const Range range = segments[i];
        ConstBytes partial = range.of(call.send);
        co_await leaving[i % tree_window];
        for (size_t child = 0; child < children; ++child, ++folded) {
            for (; asked < std::min(folded + tree_window, messages); ++asked) {
                const Bytes slot = inbox.slot(asked % tree_window, segments[asked / children].length);
                comm.start(from(tree.children[asked % children], slot), arriving[asked % tree_window]);
            }
            co_await arriving[folded % tree_window];
            const Bytes sum =
                is_root ? range.of(call.receive) : sums.slot(i % tree_window, range.length);
            const Bytes theirs = inbox.slot(folded % tree_window, range.length);
            comm.fold(partial.data(), tree.children[child], theirs.data(), sum);
            partial = sum;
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
