// Trials of `arm`. A lost wake-up shows as a sleep that outlasts the rank's patience.
#include <poll.h>

#include "transport/checks.hpp"

namespace conform {
namespace {

void need_arm(Rank &rank) {
    if (rank.library().ops<weft_transport_ops>().arm == nullptr) { rank.not_offered("`arm`"); }
}

void await_quiet(Device &device, std::string_view after) {
    device.rank.expect(fmt::format("WEFT_OK from `arm`, and `fd` not readable, {}", after));
    for (int calm = 0; calm < 5;) {
        pollfd readable{device.info.fd, POLLIN, 0};
        const bool quiet = !device.progress(WEFT_PROGRESS_FULL) && device.arm() == WEFT_OK &&
                           poll(&readable, 1, 0) == 0;
        calm = quiet ? calm + 1 : 0;
        if (!quiet) { usleep(200); }
    }
}

} // namespace

void check_wake(Rank &rank) {
    need_arm(rank);
    Device device(rank);
    device.sleeps = true;
    const bool dialler = rank.rank == rank.ranks - 1;
    if (dialler) {
        usleep(10'000);
        device.dial(0);
    }
    Peer &peer = device.await_link(rank.ranks - 1 - rank.rank);

    // Pauses from none to beyond the short first sleep, so that messages meet each stage of arming.
    for (uint64_t round = 0; round < 120; ++round) {
        if (!dialler) {
            device.await("a message", [&] { return peer.received > round; });
        }
        const uint64_t choice = mix(rank.options.seed, round, rank.rank);
        usleep((choice >> 8) % (choice % 4 == 0 ? 5000 : 50));
        ++peer.queued;
        peer.awaited = round + 1;
        device.settle();
    }
    device.close();
}

void check_wake_for_room(Rank &rank) {
    need_arm(rank);
    Device device(rank);
    Peer &peer = device.link_up();
    const auto mixed = device.size_of;
    for (int round = 0; round < 2; ++round) {
        const auto large = [&](uint64_t /*number*/) { return device.info.max_send; };
        device.size_of = round == 0 ? large : mixed;
        rank.meet();

        // The receiver sends nothing, so only room can wake the sender.
        device.sleeps = rank.rank == round % rank.ranks;
        if (device.sleeps) {
            device.fill(peer);
            peer.queued += 50;
        }
        peer.awaited = from_bytes<uint64_t>(rank.meet(to_bytes(peer.queued))[peer.rank]);
        if (!device.sleeps) { usleep(50'000); }
        device.settle();
        device.meet();
    }
    device.close();
}

void check_quiet(Rank &rank) {
    need_arm(rank);
    Device device(rank);
    await_quiet(device, "with no link");
    device.meet();
    Peer &peer = device.link_up();
    await_quiet(device, "with an idle link");
    rank.meet();

    device.fill(peer);
    device.arm();
    peer.awaited = from_bytes<uint64_t>(rank.meet(to_bytes(peer.sent))[peer.rank]);
    device.settle();
    peer.may_end = true;
    device.meet();
    await_quiet(device, "after a full link has drained");

    device.meet();
    rank.rank == rank.ranks - 1 ? device.disconnect(peer) : device.await_end(peer);
    device.meet();
    await_quiet(device, "after the link has ended");
    device.close();
}

} // namespace conform
