#include "recovery/recovery.hpp"

#include <charconv>

#include "base/codec.hpp"
#include "coll/call.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

void on_death(Network &network, Control::Order order) {
    const std::string_view number = order.field("rank");
    uint64_t rank = UINT64_MAX;
    std::from_chars(number.begin(), number.end(), rank);
    if (rank >= network.modex.info().ranks || rank == network.card.name.rank) { return; }

    // What it sent before it died still counts.
    Peer &peer = network.directory.find({network.card.name.job, rank});
    constexpr int most_polls = 4096;
    for (const Link &link : peer.links) {
        for (int poll = 0; poll < most_polls && link.device.poll(WEFT_PROGRESS_FULL); ++poll) {}
    }
    peer.lose({WEFT_ERR_PEER, "{} has died ({})", peer.describe(), order.field("text")}, true);
}

void on_departure(Team &team, const Channel &peer, uint64_t calls) {
    if (calls < team.departure.calls) { team.departure = {calls, peer.describe()}; }
}

/// Breaks the communicators whose present collective a member will never enter. True if there were any.
bool break_deserted(Communicators &communicators) {
    bool any = false;
    for (const auto &[id, comm] : communicators.all()) {
        const Team *team = Team::of(*comm);
        const Call *call = team != nullptr ? team->calls.current : nullptr;
        if (call == nullptr || call->number <= team->departure.calls || comm->failure) { continue; }
        communicators.break_communicator(
            *comm, {WEFT_ERR_PEER, "{} has finalized without entering {} #{} on {}",
                    team->departure.member, call->name(), call->number, comm->name});
        any = true;
    }
    return any;
}

/// Some transports see a death only when they send, and only a sender sees a cut. A process that many
/// wait for should not be kept busy by their pings, so those of mere receives are rare.
void probe_awaited(Messenger &messenger) {
    constexpr auto period = std::chrono::milliseconds(400);
    constexpr uint64_t probes_between_pings = 8;
    Network &network = messenger.network;
    const auto needs_probes = [](const auto &device) {
        return device->links > 0 && !device->watches_peers();
    };
    if (network.engine.in_background ||
        (network.sessions == 0 && std::ranges::none_of(network.devices, needs_probes))) {
        return;
    }
    if (const Clock::time_point now = Clock::now(); now >= messenger.next_probe) {
        messenger.next_probe = now + period;
        for (const Request *receive : messenger.matcher.receives()) {
            if (receive->peer != nullptr) { receive->peer->expected = true; }
        }
        for (const Request *request : messenger.tokens.holders()) {
            Peer &peer = *request->peer;
            peer.expected = true;
            if (peer.failover && request->stage == Stage::accepted) { peer.failover->await(); }
        }
        const bool pings = ++messenger.probes % probes_between_pings == 0;
        network.directory.for_each([&](Peer &peer) {
            if (!std::exchange(peer.expected, false)) { return; }
            peer.probe();
            if (pings && peer.failover) { peer.failover->await(); }
        });
    }
    network.engine.wake_by(messenger.next_probe);
}

/// True if it has ended any operation.
bool review(Collectives &collectives, const Activity &activity) {
    Directory &directory = collectives.network.directory;
    directory.dial_awaited();
    probe_awaited(collectives.messenger);
    if (!directory.any_goodbye) { return false; }
    const bool running = collectives.running_calls > 0;
    const bool failed = fail_hopeless(collectives.messenger, activity, running);
    return (running && break_deserted(collectives.communicators)) || failed;
}

} // namespace

void watch_for_losses(Collectives &collectives) {
    collectives.network.control.handlers["dead"] = [&](Control::Order order) {
        on_death(collectives.network, order);
    };
    collectives.messenger.handle(
        wire::Kind::departed, [&](Channel &peer, const wire::Header &header, std::string_view body) {
            if (Comm *comm = collectives.communicators.find(header.value)) {
                on_departure(collectives.team_of(*comm), peer, Reader(body).raw<uint64_t>());
            }
        });
    Engine::Handlers &handlers = collectives.engine.handlers;
    handlers.periodic = [&] {
        collectives.network.review_paths();
        if (collectives.running_calls > 0) { collectives.inquiries.review(); }
        return review(collectives, {});
    };
    handlers.before_sleep = [&](const Activity &activity) { return review(collectives, activity); };
}

Revocations::Revocations(Collectives &collectives) : collectives_(collectives) {
    collectives.communicators.on_revoked = [this](const Comm &comm) {
        fresh_.push_back(comm.id);
        collectives_.engine.schedule(*this);
    };
}

bool Revocations::run() {
    for (const uint64_t id : std::exchange(fresh_, {})) {
        Comm *comm = collectives_.communicators.find(id);
        if (comm == nullptr || comm->broken || collectives_.network.leaving) { continue; }
        Team &team = collectives_.team_of(*comm);
        if (team.agreement.roster || team.agreement.begun) { continue; }
        Request &unheeded = collectives_.messenger.requests.make();
        unheeded.orphan = true;
        weft_call barrier{};
        barrier.size = sizeof barrier;
        barrier.operation = WEFT_COLL_BARRIER;
        (new Call(team, barrier, unheeded))->submit_and_forget();
    }
    return true;
}

void announce_departure(Communicators &communicators) {
    for (const auto &[id, comm] : communicators.all()) {
        const Team *team = Team::of(*comm);
        const uint64_t calls = team != nullptr ? team->calls.started : 0;
        if (calls == 0) { continue; }
        const auto news = wire::Header::make(wire::Kind::departed, id);
        comm->for_each_known_member([&](const Channel &peer, int /*index*/) {
            if (peer.out != nullptr) { peer.out->tell(news, Writer().raw(calls).take()); }
        });
    }
}

} // namespace weft
