// Algorithms that move data without reducing it.
#include <weft/kit/coll_tree.hpp>

#include "algorithms.hpp"

namespace weft::tuned {

using namespace kit;

namespace {

/// The ranks under an edge of the binomial tree.
Range subtree_of(int child, int parent, int size) {
    const size_t width = std::bit_floor(static_cast<unsigned>(child ^ parent));
    const size_t first = child & -width;
    return {first, std::min<size_t>(width, size - first)};
}

/// The blocks that pass through one rank of a binomial gather or scatter.
class Subtree {
public:
    const Tree tree;

    Subtree(const Comm &comm, const void *all)
        : tree(binomial_tree(comm.rank(), comm.size(), comm.call().root)), comm_(comm),
          ranks_(is_root() ? Range{0, static_cast<size_t>(comm.size())}
                           : subtree_of(comm.rank(), tree.parent, comm.size())),
          scratch_(is_root() ? 0 : ranks_.length * comm.call().length),
          base_(is_root() ? static_cast<std::byte *>(const_cast<void *>(all)) : scratch_.data()) {}

    [[nodiscard]] bool is_root() const { return tree.parent == Tree::none; }
    [[nodiscard]] Bytes whole() const { return blocks(ranks_); }
    [[nodiscard]] Bytes own() const { return blocks({static_cast<size_t>(comm_.rank()), 1}); }
    [[nodiscard]] Bytes of_child(size_t i) const {
        return blocks(subtree_of(tree.children[i], comm_.rank(), comm_.size()));
    }

private:
    [[nodiscard]] Bytes blocks(Range ranks) const {
        const size_t length = comm_.call().length;
        return Range{(ranks.offset - ranks_.offset) * length, ranks.length * length}.of(base_);
    }

    Comm comm_;
    Range ranks_;
    Scratch scratch_;
    std::byte *base_;
};

/// Each round doubles the run of blocks that a rank has, from its own on. Blocks of different lengths
/// may lie anywhere, so they are lined up in scratch memory, and each round is one message.
Task bruck_allgatherv(Comm comm) {
    const auto blocks = receive_blocks(comm.call());
    const auto length_of = [&](int first, int end) {
        size_t length = 0;
        for (int distance = first; distance < end; ++distance) {
            length += blocks[comm.ahead(distance)].size();
        }
        return length;
    };
    const Scratch line(length_of(0, comm.size()));
    copy(comm.input(), line.data());
    size_t held = comm.input().size();
    for (int distance = 1; distance < comm.size(); distance *= 2) {
        const int count = std::min(distance, comm.size() - distance);
        const Range arriving{held, length_of(distance, distance + count)};
        co_await comm.exchange(to(comm.behind(distance), Range{0, length_of(0, count)}.of(line.data())),
                               from(comm.ahead(distance), arriving.of(line.data())));
        held = arriving.end();
    }
    Range next{};
    for (int distance = 0; distance < comm.size(); ++distance) {
        const Bytes block = blocks[comm.ahead(distance)];
        next = {next.end(), block.size()};
        copy(next.of(line.data()), block.data());
    }
}

} // namespace

Task binomial_gather(Comm comm) {
    const Subtree part(comm, comm.call().receive);
    Batch batch;
    for (size_t i = 0; i < part.tree.child_count; ++i) {
        comm.start(from(part.tree.children[i], part.of_child(i)), batch);
    }
    copy(comm.input(), part.own().data());
    co_await batch;
    if (!part.is_root()) { co_await comm.send(part.tree.parent, part.whole()); }
}

Task binomial_scatter(Comm comm) {
    const Subtree part(comm, comm.call().send);
    if (!part.is_root()) { co_await comm.receive(part.tree.parent, part.whole()); }
    Batch batch;
    for (size_t i = part.tree.child_count; i-- > 0;) {
        comm.start(to(part.tree.children[i], part.of_child(i)), batch);
    }
    copy(part.own(), comm.output().data());
    co_await batch;
}

/// Scatters a share to each rank down the binomial tree, then passes the shares round the ring.
Task scatter_allgather_bcast(Comm comm) {
    const int root = comm.call().root;
    void *data = comm.call().receive;
    const Shares shares(comm.call().length, comm.size());
    const auto subtree = [&](int child, int parent) {
        const Range ranks = subtree_of(child, parent, comm.size());
        return shares.between(ranks.offset, ranks.end()).of(data);
    };

    const Tree tree = binomial_tree(comm.rank(), comm.size(), root);
    if (comm.rank() != root) { co_await comm.receive(tree.parent, subtree(comm.rank(), tree.parent)); }
    Batch batch;
    for (size_t i = tree.child_count; i-- > 0;) {
        comm.start(to(tree.children[i], subtree(tree.children[i], comm.rank())), batch);
    }
    co_await batch;

    // The ring is cut before the root, which needs nothing and whose buffer may be read-only.
    for (int step = 0; step + 1 < comm.size(); ++step) {
        if (comm.ahead(1) != root) {
            comm.start(to(comm.ahead(1), shares[comm.behind(step)].of(data)), batch);
        }
        if (comm.rank() != root) {
            comm.start(from(comm.behind(1), shares[comm.behind(step + 1)].of(data)), batch);
        }
        co_await batch;
    }
}

/// Each round doubles the run of blocks that a rank has, from its own on. They stay in their places,
/// so there is no scratch and no final rotation, and a run that wraps round is two messages.
Task bruck_allgather(Comm comm) {
    const auto blocks = receive_blocks(comm.call());
    if (blocks.extents != nullptr) { co_return co_await bruck_allgatherv(comm); }
    copy(comm.input(), blocks[comm.rank()].data());

    const auto for_each_stretch = [&](int first, int count, auto visit) {
        while (count > 0) {
            const int run = std::min(count, comm.size() - first);
            visit(Bytes(blocks[first].data(), run * blocks[first].size()));
            first = (first + run) % comm.size();
            count -= run;
        }
    };
    for (int distance = 1; distance < comm.size(); distance *= 2) {
        const int count = std::min(distance, comm.size() - distance);
        const int target = comm.behind(distance);
        const int source = comm.ahead(distance);
        Batch round;
        for_each_stretch(comm.rank(), count, [&](Bytes run) { comm.start(to(target, run), round); });
        for_each_stretch(source, count, [&](Bytes run) { comm.start(from(source, run), round); });
        co_await round;
    }
}

/// Every rank sends its block straight to every other, all at once.
Task pairwise_allgather(Comm comm) {
    const auto blocks = receive_blocks(comm.call());
    Batch batch;
    for (int distance = 1; distance < comm.size(); ++distance) {
        comm.start(to(comm.ahead(distance), comm.input()), batch);
        comm.start(from(comm.behind(distance), blocks[comm.behind(distance)]), batch);
    }
    copy(comm.input(), blocks[comm.rank()].data());
    co_await batch;
}

/// A block that has to go i ranks ahead hops by each power of two in i.
Task bruck_alltoall(Comm comm) {
    const size_t length = comm.call().length;
    const Scratch travelling(length, comm.size());
    const Scratch packed(length * (comm.size() / 2), 2);
    const auto block = [&](int i) { return travelling.slot(i, length); };
    for (int i = 0; i < comm.size(); ++i) {
        copy(send_blocks(comm.call())[comm.ahead(i)], block(i).data());
    }

    for (int distance = 1; distance < comm.size(); distance *= 2) {
        size_t bytes = 0;
        for (int i = distance; i < comm.size(); i = (i + 1) | distance, bytes += length) {
            copy(block(i), packed.data() + bytes);
        }
        const Bytes arrived = packed.slot(1, bytes);
        co_await comm.exchange(to(comm.ahead(distance), packed.slot(0, bytes)),
                               from(comm.behind(distance), arrived));
        bytes = 0;
        for (int i = distance; i < comm.size(); i = (i + 1) | distance, bytes += length) {
            copy(arrived.subspan(bytes, length), block(i).data());
        }
    }

    for (int i = 0; i < comm.size(); ++i) {
        copy(block(i), receive_blocks(comm.call())[comm.behind(i)].data());
    }
}

/// In step s each rank sends s ranks ahead, and receives from s behind.
Task ring_alltoall(Comm comm) {
    auto outgoing = send_blocks(comm.call());
    const auto incoming = receive_blocks(comm.call());
    const size_t total = outgoing.length * comm.size();
    const Scratch saved(outgoing.base == incoming.base ? total : 0);
    if (saved.data() != nullptr) {
        copy({outgoing.base, total}, saved.data());
        outgoing.base = saved.data();
    }

    copy(outgoing[comm.rank()], incoming[comm.rank()].data());
    for (int step = 1; step < comm.size(); ++step) {
        co_await comm.exchange(to(comm.ahead(step), outgoing[comm.ahead(step)]),
                               from(comm.behind(step), incoming[comm.behind(step)]));
    }
}

} // namespace weft::tuned
