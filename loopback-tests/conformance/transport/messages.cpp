// Trials of `send` and `receive`. Device itself compares each message with what was sent.
#include <set>

#include "transport/checks.hpp"

namespace conform {
namespace {

/// Small sizes, those round which code tends to change its path, and some at random.
std::vector<size_t> sample_sizes(const weft_device_info &info, uint64_t seed) {
    std::set<size_t> sizes;
    const auto add = [&](size_t from, size_t to) {
        for (size_t size = from; size <= std::min(to, info.max_send); ++size) { sizes.insert(size); }
    };
    add(0, WEFT_MIN_SEND + 64);
    for (size_t power = 2048; power <= info.max_send; power *= 2) { add(power - 17, power + 1); }
    add(info.max_send - 17, info.max_send);
    for (int i = 0; i < 30; ++i) { sizes.insert(mix(seed, i) % info.max_send); }
    return {sizes.begin(), sizes.end()};
}

} // namespace

void check_sizes(Rank &rank) {
    Device device(rank);
    Peer &peer = device.link_up();

    // A sample goes both ways. Then comes every size from 0 up, for as long as time allows.
    const std::vector<size_t> edges = sample_sizes(device.info, rank.options.seed);
    const uint64_t sizes = device.info.max_send + 1;
    device.size_of = [&](uint64_t number) {
        return number < edges.size() ? edges[number] : (number - edges.size()) % sizes;
    };
    device.meet();
    device.exchange(edges.size());

    const auto end = Clock::now() + 2s;
    uint64_t swept = 0;
    while (swept < sizes &&
           from_bytes<bool>(device.meet(to_bytes(rank.options.exhaustive || Clock::now() < end))[0])) {
        const uint64_t count = std::min((uint64_t{16} << 20) / (swept + 4096) + 1, sizes - swept);
        if (rank.rank == 0) { peer.queued += count; }
        if (peer.rank == 0) { peer.awaited += count; }
        device.settle();
        swept += count;
    }
    rank.fact("note", swept == sizes ? fmt::format("all from 0 to {}", sizes - 1)
                                     : fmt::format("all below {} and a sample to {}; see --exhaustive",
                                                   swept, sizes - 1));
    if (swept < sizes) { rank.omit("every size of message (see --exhaustive)"); }
    device.close();
}

void check_order(Rank &rank) {
    Device device(rank);
    device.link_up();
    device.exchange(3000);
    for (uint64_t burst = 0; burst < 30; ++burst) { device.exchange(1 + burst % 7); }
    device.meet();
    device.linger(10ms);
    device.close();
}

void check_busy(Rank &rank) {
    Device device(rank);
    if (rank.rank == rank.ranks - 1) {
        const weft_result early = device.send(device.dial(0), 0);
        rank.require(early == WEFT_BUSY, "WEFT_BUSY before `connected`", result_name(early));
    }
    Peer &peer = device.await_link(rank.ranks - 1 - rank.rank);

    // Each end fills the link in turn while the other looks away, with large and with mixed sizes.
    const auto mixed = device.size_of;
    for (int round = 0; round < 2; ++round) {
        device.meet();
        const auto large = [&](uint64_t number) { return device.info.max_send - number % 97; };
        device.size_of = round == 0 ? large : mixed;
        rank.meet();
        if (rank.rank == round % rank.ranks) {
            if (!device.fill(peer)) { rank.fact("note", "it took 64 MiB without being busy"); }
            for (int again = 0; again < 10; ++again) { device.send(peer, again % 2 * WEFT_SEND_MORE); }
            peer.queued += 20;
        }
        peer.awaited = from_bytes<uint64_t>(rank.meet(to_bytes(peer.queued))[peer.rank]);
        device.settle();
    }
    device.close();
}

void check_flood(Rank &rank) {
    Device device(rank);
    Peer &peer = device.link_up();
    device.size_of = [&](uint64_t number) { return device.info.max_send >> (number % 4); };
    rank.meet();
    device.fill(peer);
    peer.queued += std::clamp<uint64_t>((uint64_t{16} << 20) / device.info.max_send, 16, 2000);
    peer.awaited = from_bytes<uint64_t>(rank.meet(to_bytes(peer.queued))[peer.rank]);
    device.settle();
    device.close();
}

void check_flush(Rank &rank) {
    Device device(rank);
    Peer &peer = device.link_up();

    // Bursts that end with and without WEFT_SEND_MORE, and last of all a full link.
    constexpr int rounds = 17;
    for (int round = 0; round < rounds; ++round) {
        const bool sender = round % 2 == rank.rank;
        device.meet();
        if (sender && round == rounds - 1) {
            device.fill(peer);
        } else if (sender) {
            const uint64_t last = peer.sent + round / 4 * 9;
            device.await("room to send", [&] {
                const bool more = peer.sent < last || round % 4 < 2;
                while (peer.sent < last && device.send(peer, WEFT_SEND_MORE) != WEFT_BUSY) {}
                return peer.sent == last && device.send(peer, more ? WEFT_SEND_MORE : 0) != WEFT_BUSY;
            });
        }
        const std::string sent = to_bytes(peer.sent);
        const bool passive = sender || round == rounds - 1;
        peer.awaited = from_bytes<uint64_t>((passive ? rank.meet(sent) : device.meet(sent))[peer.rank]);
        if (sender) {
            device.await("`flushed` after WEFT_HELD", [&] { return !peer.held; });
        } else {
            device.await("the messages to arrive while their sender makes no call",
                         [&] { return peer.received == peer.awaited; });
        }
        sender ? rank.meet() : device.meet();
    }
    device.close();
}

void check_upcalls(Rank &rank) {
    Device device(rank);
    Peer &peer = device.link_up();

    // Each function is called while there are messages that it could be tempted to deliver.
    for (int round = 0; round < 3; ++round) {
        peer.queued += 20;
        device.push(peer);
        rank.meet();
        usleep(2000);
        if (round == 0) { device.fill(peer); }
        if (round == 1 && device.ops.arm != nullptr) { device.arm(); }
        if (round == 2) { break; }
        peer.awaited = from_bytes<uint64_t>(rank.meet(to_bytes(peer.queued))[peer.rank]);
        device.settle();
        device.meet();
    }
    peer.may_end = true;
    rank.meet();
    device.disconnect(peer);
    device.close();
}

static void register_briefly(Device &device, std::string &buffer) {
    const weft_memory memory{sizeof memory, buffer.data(), buffer.size(), WEFT_ACCESS_REMOTE_READ,
                             WEFT_MEMORY_HOST};
    weft_region *region = nullptr;
    weft_key key{};
    if (device.ops.register_memory != nullptr &&
        device.ops.register_memory(device.handle, &memory, &region, &key) == WEFT_OK) {
        device.ops.deregister_memory(device.handle, region);
    }
}

void check_reentry(Rank &rank) {
    constexpr uint64_t total = 500;
    const Suspicion sends_from_connected(rank, rank.rule);
    Device device(rank);

    // Each upcall sends on every link, which keeps the traffic going from `connected` on.
    std::string buffer(4096, '\0');
    device.on_upcall = [&] {
        if (device.peers.front().received % 100 == 1) { register_briefly(device, buffer); }
        for (Peer &peer : device.peers) {
            peer.queued = std::min(total, peer.queued + 2);
            device.push(peer);
        }
    };
    device.link_up();
    for (Peer &peer : device.peers) { peer.awaited = total; }
    device.await("all messages, which upcalls send", [&] {
        return std::all_of(device.peers.begin(), device.peers.end(),
                           [](const Peer &peer) { return peer.received == total; });
    });
    device.settle();
    device.hang_up();
    device.close();
}

} // namespace conform
