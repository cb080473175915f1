// Trees for long pipelines. Like the kit's binomial tree, they keep rank order for any root.
#pragma once

#include <weft/kit/coll_tree.hpp>

namespace weft::tuned {

using kit::Tree;

/// Below the root, each run of ranks is led by its middle one.
inline Tree binary_tree(int rank, int size, int root) {
    const auto middle = [](int first, int end) { return first + (end - first) / 2; };
    Tree tree;
    int first = 0;
    int end = size;
    for (int node = root; node != rank; node = middle(first, end)) {
        tree.parent = node;
        if (rank < node) {
            end = node;
        } else {
            first = node + 1;
        }
    }
    if (first < rank) { tree.adopt(middle(first, rank)); }
    if (rank + 1 < end) { tree.adopt(middle(rank + 1, end)); }
    return tree;
}

/// A line that runs from the root in both directions.
inline Tree chain_tree(int rank, int size, int root) {
    Tree tree;
    if (rank != root) { tree.parent = rank < root ? rank + 1 : rank - 1; }
    if (rank <= root && rank > 0) { tree.adopt(rank - 1); }
    if (rank >= root && rank + 1 < size) { tree.adopt(rank + 1); }
    return tree;
}

/// One line round the ring. It gives up rank order so that the root has a single edge.
inline Tree ring_tree(int rank, int size, int root) {
    Tree tree;
    if (rank != root) { tree.parent = (rank > 0 ? rank : size) - 1; }
    if (const int next = (rank + 1) % size; next != root) { tree.adopt(next); }
    return tree;
}

} // namespace weft::tuned
