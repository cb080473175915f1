// Trials of how links begin and end.
#include <csignal>
#include <ctime>

#include "transport/checks.hpp"

namespace conform {
namespace {

/// Rank 1 dials rank 0 with each false card. None may connect, and the true one still must.
void refuse_all(Device &device, const std::vector<Card> &cards) {
    const Suspicion after_refusals(device.rank, device.rank.rule);
    device.welcomes = false;
    for (const Card &card : cards) {
        if (device.rank.rank != 1) { break; }
        Peer &peer = device.dial(0, card, true);
        device.await("`ended` for a dial that cannot succeed",
                     [&] { return peer.state != Peer::dialling; });
        device.disconnect(peer);
    }
    device.meet();
    device.linger(20ms);
    device.welcomes = true;
    device.meet();
    device.link_up();
    device.exchange(10);
    device.close();
}

/// Stops the whole process, threads and all, until a timer continues it.
void stop_for(Rank &rank, timespec time) {
    rank.stop_watching();
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGCONT;
    timer_t timer{};
    const itimerspec period{time, time};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0) { rank.untested("there is no timer"); }
    timer_settime(timer, 0, &period, nullptr);
    raise(SIGSTOP);
    timer_delete(timer);
}

} // namespace

void check_connect(Rank &rank) {
    std::optional<Suspicion> opening(std::in_place, rank, "T-INFO");
    Device device(rank);
    opening.reset();
    device.link_up();
    device.close();
}

void check_fan_in(Rank &rank) {
    Device device(rank);

    // All dials are waiting when the listener first looks.
    if (rank.rank != 0) { device.dial(0); }
    rank.rank == 0 ? rank.meet() : device.meet();
    device.await_star();
    for (Peer &peer : device.peers) {
        peer.queued = rank.rank == 0 ? 50 : 600;
        peer.awaited = rank.rank == 0 ? 600 : 50;
    }
    device.settle();
    device.hang_up();
    device.close();
}

void check_crossing(Rank &rank) {
    const int other = 1 - rank.rank;
    for (int round = 0; round < 10; ++round) {
        Device device(rank);

        // The ranks take turns, so that the second dial meets the first at each step of its handshake.
        const int late = round % 2;
        if (rank.rank != late) { device.dial(other); }
        for (int step = 0; step < round / 2; ++step) {
            if ((step % 2 == 0) != (rank.rank == late)) { device.progress(WEFT_PROGRESS_FULL); }
            rank.meet();
        }
        if (device.link_to(other) == nullptr) { device.dial(other); }
        rank.meet();

        device.await_link(other);
        device.exchange(20);
        device.meet();
        device.linger(5ms);
        device.exchange(5);
        device.close();
    }
}

void check_unknown(Rank &rank) {
    // The diallers' jobs sort before and after the listener's, and all three have the same rank.
    const std::array<uint64_t, 3> jobs{rank.job, rank.job - 1, rank.job + 1};
    Device device(rank, {.name = weft_name{jobs.at(rank.rank), 1'000'003}});
    const Suspicion strangers(rank, rank.rule);
    device.link_up();
    device.exchange(50);
    device.close();
}

void check_identity(Rank &rank) {
    Device device(rank);
    std::vector<Card> cards(4, device.cards[0]);
    cards[0].name.rank += 7;
    cards[1].name.job += 1;
    // Too short to name anything. Invented addresses are left out, since they might be somebody's.
    cards[2].name.rank += 8;
    cards[2].address.clear();
    cards[3].name.rank += 9;
    cards[3].address.resize(std::min<size_t>(cards[3].address.size(), 1));
    refuse_all(device, cards);
}

void check_secret(Rank &rank) {
    Device device(rank);
    std::vector<Card> cards(2, device.cards[0]);
    cards[0].secret.back() ^= 1;
    cards[1].secret = device.cards[1].secret;
    refuse_all(device, cards);
}

void check_disconnect(Rank &rank) {
    Device device(rank);
    Peer &peer = device.link_up();
    peer.may_end = true;
    rank.meet();
    const bool leaver = rank.rank == rank.ranks - 1;
    if (leaver) {
        device.fill(peer);
        device.send(peer, WEFT_SEND_MORE);
    }
    const auto accepted = from_bytes<uint64_t>(rank.meet(to_bytes(peer.sent)).back());
    if (leaver) { device.disconnect(peer); }
    if (rank.rank != 0) {
        rank.leave();
        _exit(0);
    }

    // The receiver keeps talking, since unread data is what makes a socket close with a reset.
    if (!leaver) {
        device.await(fmt::format("the {} messages that were accepted before `disconnect`", accepted),
                     [&] {
                         peer.queued = peer.received / 16 + 1;
                         return peer.received == accepted || peer.state == Peer::ended;
                     });
    }
    rank.require(peer.received == accepted, fmt::format("all {} accepted messages", accepted),
                 fmt::format("{} before the link ended", peer.received));
    if (!leaver) { device.await_end(peer); }
    device.disconnect(peer);
    device.close();
}

void check_reconnect(Rank &rank) {
    Device device(rank);
    const int other = rank.ranks - 1 - rank.rank;
    for (int round = 0; round < 6; ++round) {
        if (rank.rank == round / 2 % rank.ranks) { device.dial(other); }
        Peer &peer = device.await_link(other);
        device.exchange(30);
        device.meet();

        // Both hang up at once, or one does when it has seen the other go.
        if (round % 2 == 1 && rank.ranks > 1) {
            peer.may_end = true;
            device.meet();
            rank.rank == 0 ? device.await_end(peer) : device.disconnect(peer);
        }
        device.hang_up();
    }

    // A link can be freed while it still dials. The listener may or may not hear of it.
    if (rank.rank == 0) {
        device.disconnect(device.dial(other));
    } else {
        rank.meet();
        return;
    }
    device.linger(10ms);
    rank.meet();
    device.close();
}

void check_death(Rank &rank) {
    Device device(rank);
    Peer &peer = device.link_up();
    device.exchange(20);
    peer.may_end = rank.rank == 0;
    device.meet();
    if (rank.rank == 1) {
        peer.queued += 100;
        device.push(peer);
        rank.leave();
        raise(SIGKILL);
    }
    if (rank.rank == 0) {
        device.await_end(peer);
        const weft_result late = device.send(peer, 0);
        rank.require(late == WEFT_FAILED, "WEFT_FAILED from `send` after `ended`", result_name(late));
        device.linger(20ms);
        device.disconnect(peer);
    }
    device.meet();
    device.exchange(50);
    device.close();
}

void check_patience(Rank &rank) {
    // While rank 0 is stopped, rank 1 fills its link to it and rank 2 dials it.
    Device device(rank);
    if (rank.rank == 1) { device.dial(0); }
    if (rank.rank < 2) { device.await_link(1 - rank.rank); }
    device.meet();
    rank.meet();
    if (rank.rank == 0) {
        stop_for(rank, {rank.options.exhaustive ? 20 : 1, 500'000'000});
    } else {
        device.linger(50ms);
        if (rank.rank == 1) { device.fill(*device.link_to(0)); }
        if (rank.rank == 2) { device.dial(0); }
    }
    const auto sent = device.meet(to_bytes(rank.rank == 1 ? device.link_to(0)->sent : 0));
    if (rank.rank == 0) { device.link_to(1)->awaited = from_bytes<uint64_t>(sent[1]); }
    device.await_link(rank.rank == 0 ? 2 : 0);
    device.exchange(10);
    device.close();
}

void check_pause(Rank &rank) {
    enum { sleeper, flooder, dialler, idler, leaver };
    constexpr timespec pause{10, 500'000'000};
    Device device(rank);
    device.size_of = [&](uint64_t /*number*/) { return std::min<size_t>(device.info.max_send, 8192); };
    if (rank.rank != sleeper && rank.rank != dialler) { device.dial(sleeper); }
    for (const int other : {flooder, idler, leaver}) {
        if (rank.rank == sleeper || rank.rank == other) { device.await_link(other - rank.rank); }
    }
    device.exchange(10);
    device.meet();
    rank.meet();

    constexpr uint64_t last_words = 5;
    if (rank.rank == sleeper) {
        device.link_to(leaver)->may_end = true;
        stop_for(rank, pause);
    } else {
        // The leaver is late, since its messages are at risk only once the sleeper's buffers are full.
        device.linger(rank.rank == leaver ? 3s : 50ms);
        if (rank.rank == flooder) { device.fill(*device.link_to(sleeper)); }
        if (rank.rank == dialler) { device.dial(sleeper); }
    }
    if (rank.rank == leaver) {
        rank.leniency += static_cast<double>(pause.tv_sec) / rank.options.patience();
        Peer &peer = *device.link_to(sleeper);
        peer.queued += last_words;
        device.await("room to send", [&] { return peer.sent == peer.queued; });
        device.disconnect(peer);
        rank.leave();
        _exit(0);
    }

    const auto sent = device.meet(to_bytes(rank.rank == flooder ? device.link_to(sleeper)->sent : 0));
    if (rank.rank == sleeper) {
        Peer &gone = *device.link_to(leaver);
        const uint64_t accepted = gone.awaited + last_words;
        const auto expected =
            fmt::format("the {} messages that rank {} sent before `disconnect`", accepted, gone.rank);
        device.await(expected, [&] { return gone.received == accepted || gone.state == Peer::ended; });
        rank.require(gone.received == accepted, expected, "`ended` first");
        device.disconnect(gone);
        device.link_to(flooder)->awaited = from_bytes<uint64_t>(sent[flooder]);
    }
    device.await_link(rank.rank == sleeper ? dialler : sleeper);
    device.exchange(10);
    device.close();
}

} // namespace conform
