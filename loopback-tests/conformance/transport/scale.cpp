// Trials that take the promises of `send` and `connect` as far as a job takes them.
#include "transport/checks.hpp"

namespace conform {
namespace {

/// Rank 0 dials the ranks for which `dialled` holds, and the others dial it, all at once.
void link_star(Device &device, const std::function<bool(int)> &dialled) {
    const Rank &rank = device.rank;
    for (int other = 1; other < rank.ranks; ++other) {
        if (rank.rank == 0 && dialled(other)) { device.dial(other); }
        if (rank.rank == other && !dialled(other)) { device.dial(0); }
    }
    device.await_star();
}

/// Each round has a new link to every peer. One end hangs up while the other carries on.
void link_in_turn(Rank &rank, int rounds) {
    Device device(rank);
    device.size_of = [](uint64_t number) { return 8 + number; };
    for (int round = 0; round < rounds; ++round) {
        link_star(device, [&](int other) { return (other + round) % 2 == 0; });
        for (const uint64_t count : {30, 5, 5}) { device.exchange(count); }
        device.meet();
        for (Peer &peer : device.peers) { peer.may_end = true; }
        device.meet();
        device.linger(10ms); // For packets that are late.
        if ((rank.rank == 0) == (round % 2 == 0)) {
            for (Peer &peer : device.peers) { device.disconnect(peer); }
        }
        device.hang_up();
    }
    device.close();
}

} // namespace

void check_many_messages(Rank &rank) {
    // No batch ends at a power of two, so a counter wraps while messages are on their way.
    constexpr uint64_t batch = 27'000;
    constexpr uint64_t total = 10 * batch;
    Device device(rank);
    device.size_of = [&](uint64_t number) { return 4 + mix(rank.options.seed, number) % 60; };
    const Peer &peer = device.link_up();
    while (peer.received < total) {
        device.exchange(batch);
        device.meet();
    }
    device.close();
}

void check_many_bytes(Rank &rank) {
    constexpr uint64_t batch = uint64_t{50} << 20;
    constexpr int batches = 84; // They pass 4 GiB.
    constexpr auto allowance = 200ms;
    Device device(rank);
    const size_t size = std::min<size_t>(device.info.max_send, 1 << 20);
    device.size_of = [&](uint64_t /*number*/) { return size; };
    Peer &peer = device.link_up();

    const auto start = Clock::now();
    for (int done = 0; done < batches; ++done) {
        const bool in_time = rank.options.exhaustive || Clock::now() < start + (done + 5) * allowance;
        if (!from_bytes<bool>(device.meet(to_bytes(in_time))[0])) {
            rank.omit("4 GiB on one link (too slow here; see --exhaustive)");
            break;
        }
        // A slow device shows in the first batch, which is short so that little time is lost.
        const uint64_t count = (done == 0 ? batch / 10 : batch) / size + 1;
        if (rank.rank == 0) { peer.queued += count; }
        if (peer.rank == 0) { peer.awaited += count; }
        device.settle();
    }
    device.close();
}

void check_names(Rank &rank) {
    // Each differs from rank 0's in one high bit, and all are wrong if any bits are cut.
    const weft_name centre{rank.job | uint64_t{3} << 62, 0xfedc'ba98'f654'b210};
    const uint64_t bit = uint64_t{1} << (rank.rank % 2 == 0 ? 63 : 32);
    weft_name name = centre;
    if (rank.rank > 0) { (rank.rank <= 2 ? name.job : name.rank) ^= bit; }

    Device device(rank, {.name = name});
    for (const bool outwards : {false, true}) {
        link_star(device, [&](int /*other*/) { return outwards; });
        device.exchange(20);
        device.hang_up();
    }

    // Simultaneous dials are settled by comparing the names.
    rank.meet();
    for (int other = 0; other < rank.ranks; ++other) {
        if ((other == 0) != (rank.rank == 0)) { device.dial(other); }
    }
    rank.meet();
    device.await_star();
    device.exchange(20);
    device.close();
}

void check_crowd(Rank &rank) {
    rank.leniency *= 4; // They all open at once, on what may be two CPUs.
    Device device(rank);
    link_star(device, [](int other) { return other % 2 == 0; });
    device.exchange(100);
    device.meet();

    // Every third peer leaves, which must not disturb the places of the others in a table.
    const auto leaves = [&](const Peer &peer) { return std::max(rank.rank, peer.rank) % 3 == 1; };
    for (Peer &peer : device.peers) { peer.may_end = leaves(peer); }
    device.meet();
    for (Peer &peer : device.peers) {
        if (leaves(peer)) { device.disconnect(peer); }
    }
    device.meet();
    device.exchange(20);
    device.hang_up();
    device.close();
}

void check_many_links(Rank &rank) { link_in_turn(rank, 34); }
void check_some_links(Rank &rank) { link_in_turn(rank, 8); }

} // namespace conform
