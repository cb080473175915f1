// Trials of `get` and `put`, through registered memory or through the host's windows.
#include <csignal>

#include "transport/batch.hpp"
#include "transport/checks.hpp"

namespace conform {
namespace {

std::vector<Way> ways_offered(Rank &rank) {
    const auto ops = rank.library().ops<weft_transport_ops>();
    std::vector<Way> ways;
    if (ops.get != nullptr) { ways.push_back(Way::get); }
    if (ops.put != nullptr) { ways.push_back(Way::put); }
    if (ways.empty()) { rank.not_offered("`get` and `put`"); }
    return ways;
}

/// Both ends transfer at once, amid messages.
void transfer_on(Device &device, Peer &peer, const std::vector<uint64_t> &lengths,
                 const Numbering &numbering = {}) {
    for (const Way way : ways_offered(device.rank)) {
        Batch batch(device, peer, way, lengths, numbering);
        peer.queued += 100;
        peer.awaited += 100;
        batch.start();
        batch.await_completions();
        batch.await_landings();
        device.settle();
        device.meet();
        device.linger(5ms);
        batch.compare(true, true);
    }
}

void transfer_both_ways(Rank &rank, const std::vector<uint64_t> &lengths,
                        const Numbering &numbering = {}) {
    ways_offered(rank);
    Device device(rank);
    transfer_on(device, device.link_up(), lengths, numbering);
    device.hang_up();
    device.close();
}

/// Whether every rank's device takes a region of somewhat more than `size` bytes.
bool can_register(Device &device, size_t size) {
    constexpr size_t more = 1 << 20;
    const Padded vast(size, more);
    const weft_memory memory{sizeof memory, vast.bytes().data() - size, size + more,
                             WEFT_ACCESS_REMOTE_READ | WEFT_ACCESS_REMOTE_WRITE, WEFT_MEMORY_HOST};
    weft_region *region = nullptr;
    weft_key key{};
    device.rank.expect("`register_memory` to return");
    const bool taken = device.ops.register_memory(device.handle, &memory, &region, &key) == WEFT_OK;
    if (taken) { device.ops.deregister_memory(device.handle, region); }
    return std::ranges::count(device.meet(to_bytes(taken)), to_bytes(false)) == 0;
}

} // namespace

void check_bulk_data(Rank &rank) {
    transfer_both_ways(rank, {1, 2, 7, 64, 4095, 4096, 4097, 65537, (1 << 20) + 3, (3 << 20) + 1, 5});
}

/// The host gives one token to all the parts of a long message.
void check_bulk_parts(Rank &rank) {
    transfer_both_ways(rank, {70'000, 70'000, 5, 70'000}, {.token_step = 0});
}

void check_bulk_once(Rank &rank) {
    std::vector<uint64_t> lengths(300);
    for (size_t i = 0; i < lengths.size(); ++i) { lengths[i] = 1 + mix(rank.options.seed, i) % 3000; }
    transfer_both_ways(rank, lengths);
}

void check_bulk_edges(Rank &rank) { transfer_both_ways(rank, {1, 3, 15, 17, 63, 4093, 8191, 1}); }

void check_bulk_high_bits(Rank &rank) {
    ways_offered(rank);
    Device device(rank);
    Peer &peer = device.link_up();

    // The tokens run down from the highest, and differ in their upper halves alone.
    Numbering numbering{UINT32_MAX, -0x3001'0000U, 0x1234'8000'0000};
    if (device.ops.register_memory != nullptr) {
        rank.leniency *= 4; // An adapter may pin a million pages.
        numbering.first_offset = uint64_t{1} << 32;
        if (rank.options.quick || !can_register(device, numbering.first_offset)) {
            rank.omit(
                fmt::format("offsets beyond 4 GiB ({})",
                            rank.options.quick ? "--quick" : "the device declines such a region"));
            numbering.first_offset = 0;
        }
    }
    transfer_on(device, peer, {1, 4097, 70'001, 64, 300'000}, numbering);
    device.close();
}

void check_many_transfers(Rank &rank) {
    ways_offered(rank);
    Device device(rank);
    Peer &peer = device.link_up();
    constexpr uint32_t batch = 1000;
    for (uint32_t done = 0; done < 70'000; done += batch) {
        transfer_on(device, peer, std::vector<uint64_t>(batch, 24), {.first_token = done + 1});
    }
    constexpr uint64_t length = (uint64_t{1} << 24) + 4099;
    if (device.ops.register_memory == nullptr || can_register(device, uint64_t{3} << 24)) {
        transfer_on(device, peer, {length});
    } else {
        rank.omit("a transfer of 16 MiB (the device declines such a region)");
    }
    device.close();
}

void check_bulk_asleep(Rank &rank) {
    const std::vector<Way> ways = ways_offered(rank);
    if (rank.library().ops<weft_transport_ops>().arm == nullptr) { rank.not_offered("`arm`"); }
    Device device(rank);
    Peer &peer = device.link_up();

    // The target starts late, so that the initiator is asleep with more to start.
    device.sleeps = true;
    for (const Way way : ways) {
        Batch batch(device, peer, way, std::vector<uint64_t>(300, 20'000));
        if (rank.rank == 0) {
            batch.start();
            batch.await_completions();
        } else {
            usleep(50'000);
            batch.await_landings();
        }
        device.meet();
    }
    device.close();
}

void check_bulk_death(Rank &rank) {
    const Way way = ways_offered(rank).front();
    Device device(rank);
    Peer &peer = device.link_up();
    {
        Batch batch(device, peer, way, std::vector<uint64_t>(8, 256 << 10));
        peer.may_end = true;
        rank.meet();
        if (rank.rank == 1) {
            usleep(20'000);
            rank.leave();
            raise(SIGKILL);
        }
        batch.start();
        device.await_end(peer);
        device.linger(10ms);
    }
    device.disconnect(peer);
    device.close();
}

void check_bulk_landed(Rank &rank) {
    if (ways_offered(rank).back() != Way::put) { rank.not_offered("`put`"); }
    Device device(rank);
    Peer &peer = device.link_up();
    for (int round = 0; round < 8; ++round) {
        const int initiator = round % 2;
        Batch batch(device, peer, Way::put, {1, 5000, round < 2 ? 2U << 20 : 2U, 300'001, 9});
        if (rank.rank == initiator) {
            batch.start();
            batch.await_completions();
            rank.meet(); // What has completed must land with no further call here.
        } else {
            batch.await_landings();
            device.meet();
        }
        batch.compare(rank.rank == initiator, rank.rank != initiator);
    }
    device.close();
}

void check_bulk_trespass(Rank &rank) {
    const std::vector<Way> ways = ways_offered(rank);
    if (rank.library().ops<weft_transport_ops>().register_memory != nullptr) { return; }
    for (const Way way : ways) {
        Device device(rank);
        Peer &peer = device.link_up();
        peer.may_end = true;
        Batch batch(device, peer, way, {100});
        if (rank.rank == 1) {
            batch.start(batch.span());
        } else {
            device.await("`ended` after `window` has refused a range",
                         [&] { return peer.state == Peer::ended; });
            batch.compare(false, false);
            device.disconnect(peer);
        }
        device.meet();
        if (rank.rank == 1) { device.await_end(peer); }
        device.close();
    }
}

} // namespace conform
