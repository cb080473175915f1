// Reductions in which all ranks share the arithmetic.
#include <cassert>
#include <weft/kit/coll_algorithms.hpp>

#include "algorithms.hpp"

namespace weft::tuned {

using namespace kit;

namespace {

/// Sends `out`, and sets `result` to `own` folded with as much from `source`. It goes by segments, two
/// at a time, so that arithmetic overlaps transfer. `result` may be where `out` or `own` is.
Task combine(Comm comm, size_t segment, Outgoing out, int source, ConstBytes own, std::byte *result) {
    const size_t element = comm.call().reducer->element;
    const Segments leaving(out.data.size(), segment, element);
    const Segments arriving(own.size(), segment, element);
    const size_t count = std::max(leaving.count(), arriving.count());
    const Scratch inbox(arriving.longest(), std::min<size_t>(arriving.count(), 2));
    std::array<Batch, 2> batches;
    // Segment i has batch and slot i % 2 from its start until it is folded.
    const auto start = [&](size_t i) {
        if (const Range range = leaving[i]; range.length > 0) {
            comm.start(to(out.rank, range.of(out.data.data())), batches[i % 2]);
        }
        if (const Range range = arriving[i]; range.length > 0) {
            comm.start(from(source, inbox.slot(i % 2, range.length)), batches[i % 2]);
        }
    };

    start(0);
    for (size_t i = 0; i < count; ++i) {
        if (i + 1 < count) { start(i + 1); }
        co_await batches[i % 2];
        if (const Range range = arriving[i]; range.length > 0) {
            const Bytes theirs = inbox.slot(i % 2, range.length);
            comm.fold(own.data() + range.offset, source, theirs.data(), range.of(result));
        }
    }
}

/// A power of two of the ranks, in order. The first ranks pair up, and one of each pair stands aside.
class Hypercube {
public:
    Hypercube(const Comm &comm, int root)
        : size_(static_cast<int>(std::bit_floor(static_cast<unsigned>(comm.size())))),
          pairs_(comm.size() - size_), rank_(comm.rank()), root_(root) {}

    [[nodiscard]] int size() const { return size_; }
    [[nodiscard]] int corner_of(int rank) const { return rank < 2 * pairs_ ? rank / 2 : rank - pairs_; }
    [[nodiscard]] int corner() const { return corner_of(rank_); }
    [[nodiscard]] int first_rank(int corner) const { return corner + std::min(corner, pairs_); }
    [[nodiscard]] int neighbour(int distance) const { return rank_at(corner() ^ distance); }

    [[nodiscard]] bool paired() const { return rank_ < 2 * pairs_; }
    [[nodiscard]] int twin() const { return rank_ ^ 1; }
    [[nodiscard]] bool aside() const { return rank_at(corner()) != rank_; }

private:
    [[nodiscard]] int rank_at(int corner) const {
        return corner == corner_of(root_) ? root_ : first_rank(corner);
    }

    int size_;
    int pairs_;
    int rank_;
    int root_;
};

/// Leaves a pair's sum in `sum` of the one that goes on.
Task join_pair(Comm comm, size_t segment, const Hypercube &cube, ConstBytes own, std::byte *sum) {
    return cube.aside() ? combine(comm, segment, to(cube.twin(), own), cube.twin(), {}, nullptr)
                        : combine(comm, segment, to(cube.twin()), cube.twin(), own, sum);
}

Task share_with_twin(Comm comm, const Hypercube &cube) {
    if (cube.aside()) {
        co_await comm.receive(cube.twin(), comm.output());
    } else {
        co_await comm.send(cube.twin(), comm.output());
    }
}

/// Reduces `input` by recursive halving, then retraces the steps to collect the sums in `work`: at the
/// call's root for a reduce, and at every corner for an allreduce. Near neighbours come first, which
/// keeps rank order.
Task halve_and_collect(Comm comm, size_t segment, const Hypercube &cube, ConstBytes input,
                       std::byte *work) {
    const weft_call &call = comm.call();
    if (cube.paired()) { co_await join_pair(comm, segment, cube, input, work); }
    if (cube.aside()) { co_return; }

    struct Split {
        Range kept;
        Range given;
    };
    std::array<Split, 31> splits;
    const int levels = std::countr_zero(static_cast<unsigned>(cube.size()));
    const std::byte *partial = cube.paired() ? work : input.data();
    Range held{0, input.size()};
    for (int level = 0; level < levels; ++level) {
        const Shares halves(held.length, 2, call.reducer->element);
        const auto half = [&](int i) {
            return Range{held.offset + halves[i].offset, halves[i].length};
        };
        const int side = (cube.corner() >> level) & 1;
        splits[level] = {half(side), half(1 - side)};
        held = splits[level].kept;

        const int peer = cube.neighbour(1 << level);
        co_await combine(comm, segment, to(peer, splits[level].given.of(partial)), peer,
                         held.of(partial), work + held.offset);
        partial = work;
    }

    for (int level = levels; level-- > 0;) {
        const int peer = cube.neighbour(1 << level);
        const Bytes kept = splits[level].kept.of(work);
        const Bytes given = splits[level].given.of(work);
        if (call.operation == WEFT_COLL_ALLREDUCE) {
            co_await comm.exchange(to(peer, kept), from(peer, given));
        } else if (((cube.corner() ^ cube.corner_of(call.root)) >> level) == 0) {
            co_await comm.receive(peer, given);
        } else {
            co_await comm.send(peer, kept);
            break;
        }
    }
}

/// The pieces of a reduce_scatter for the ranks from `first` up to `last`.
Range pieces(const weft_call &call, int first, int last) {
    assert(first < last);
    const auto begin = static_cast<size_t>(call.send_blocks[first].offset);
    const weft_extent &final = call.send_blocks[last - 1];
    return {begin, final.offset + final.length - begin};
}

} // namespace

Task recursive_doubling_allreduce(Comm comm, size_t segment) {
    const Hypercube cube(comm, 0);
    std::byte *sum = comm.output().data();
    if (cube.paired()) { co_await join_pair(comm, segment, cube, comm.input(), sum); }

    ConstBytes partial = cube.paired() ? comm.output() : comm.input();
    for (int distance = 1; distance < cube.size() && !cube.aside(); distance *= 2) {
        const int peer = cube.neighbour(distance);
        co_await combine(comm, segment, to(peer, partial), peer, partial, sum);
        partial = comm.output();
    }
    if (cube.paired()) { co_await share_with_twin(comm, cube); }
}

Task rabenseifner_allreduce(Comm comm, size_t segment) {
    const Hypercube cube(comm, 0);
    co_await halve_and_collect(comm, segment, cube, comm.input(), comm.output().data());
    if (cube.paired()) { co_await share_with_twin(comm, cube); }
}

/// Only the root has a buffer to work in, so the vector is taken a segment for each corner at a time.
Task scatter_gather_reduce(Comm comm, size_t segment) {
    const weft_call &call = comm.call();
    const Hypercube cube(comm, call.root);
    const bool is_root = comm.rank() == call.root;
    const Segments rounds = comm.segments(segment * cube.size());
    const Scratch work(is_root || cube.aside() ? 0 : rounds.longest());
    for (size_t i = 0; i < rounds.count(); ++i) {
        std::byte *sums = is_root ? rounds[i].of(call.receive).data() : work.data();
        co_await halve_and_collect(comm, segment, cube, rounds[i].of(call.send), sums);
    }
}

/// Each share goes round the ring once to be summed, and once more to be given out.
Task ring_allreduce(Comm comm, size_t segment) {
    const weft_call &call = comm.call();
    assert(commutes(*call.reducer));
    const Shares shares(call.length, comm.size(), call.reducer->element);
    const void *partial = call.send;
    for (int step = 1; step < comm.size(); ++step) {
        const Range next = shares[comm.behind(step + 1)];
        co_await combine(comm, segment, to(comm.ahead(1), shares[comm.behind(step)].of(partial)),
                         comm.behind(1), next.of(call.send), next.of(call.receive).data());
        partial = call.receive;
    }
    co_await circulate(comm, [&](int rank) { return shares[rank].of(call.receive); });
}

/// Far neighbours come first, so that each corner is left with its own ranks' pieces.
Task recursive_halving_reduce_scatter(Comm comm, size_t segment) {
    const weft_call &call = comm.call();
    const Hypercube cube(comm, 0);
    const auto piece = [&](int rank) { return pieces(call, rank, rank + 1); };
    const Scratch work(cube.aside() ? 0 : call.length);
    if (cube.paired()) { co_await join_pair(comm, segment, cube, comm.input(), work.data()); }
    if (cube.aside()) {
        co_await comm.receive(cube.twin(), comm.output().first(piece(comm.rank()).length));
        co_return;
    }

    const void *partial = cube.paired() ? work.data() : call.send;
    for (int width = cube.size() / 2; width > 0; width /= 2) {
        const auto half = [&](int corner) {
            const int first = corner & -width;
            return pieces(call, cube.first_rank(first), cube.first_rank(first + width));
        };
        const int peer = cube.neighbour(width);
        const Range kept = half(cube.corner());
        co_await combine(comm, segment, to(peer, half(cube.corner() ^ width).of(partial)), peer,
                         kept.of(partial), kept.of(work.data()).data());
        partial = work.data();
    }
    copy(piece(comm.rank()).of(partial), comm.output().data());
    if (cube.paired()) { co_await comm.send(cube.twin(), piece(cube.twin()).of(partial)); }
}

/// Each rank gets its piece from every other in turn.
Task pairwise_reduce_scatter(Comm comm, size_t segment) {
    const weft_call &call = comm.call();
    const Range own = pieces(call, comm.rank(), comm.rank() + 1);
    // In place, the front of the buffer has yet to be sent, so the sum grows where the piece is.
    const Bytes sum = Range{call.send == call.receive ? own.offset : 0, own.length}.of(call.receive);
    ConstBytes partial = own.of(call.send);
    for (int step = 1; step < comm.size(); ++step) {
        const int target = comm.ahead(step);
        co_await combine(comm, segment, to(target, pieces(call, target, target + 1).of(call.send)),
                         comm.behind(step), partial, sum.data());
        partial = sum;
    }
    if (!sum.empty() && sum.data() != call.receive) {
        std::memmove(call.receive, sum.data(), sum.size());
    }
}

} // namespace weft::tuned
