// The half of Device that calls the plugin.
#include "transport/device.hpp"

#include <poll.h>
#include <sched.h>

#include "base/hash.hpp"
#include "rule.hpp"

namespace conform {
namespace {

constexpr size_t pool_slack = 65521;

} // namespace

uint32_t Device::scopes_of(const Rank &rank) {
    return WEFT_SCOPE_PROCESS | WEFT_SCOPE_HOST | rank.scope;
}

uint32_t Device::index_of(const Rank &rank) {
    return rank.rank == 0 ? rank.options.devices.front() : rank.options.devices.back();
}

Device::Device(Rank &own, const Setup &setup)
    : weft_transport_host(idle_host(own, setup.scopes.value_or(scopes_of(own)))), rank(own),
      ops(own.library().ops<weft_transport_ops>()), secret_(32, '\0') {
    // A device that is opened later in a trial belongs to another job, as it would in life.
    static uint64_t generation = 0;
    self.job += generation++ << 8;
    self = setup.name.value_or(self);
    weft::fill_random(secret_.data(), secret_.size());
    fill_upcalls();

    // Devices are opened in order, as a job does it.
    std::vector<weft_device *> earlier;
    static std::deque<weft_transport_host> earlier_hosts;
    rank.expect("`open` to return");
    const Calling calling(calling_, "open");
    for (uint32_t index = 0; index <= index_of(rank); ++index) {
        const weft_transport_host *host = this;
        if (index > 0) { earlier.push_back(handle); }
        if (index < index_of(rank)) { host = &earlier_hosts.emplace_back(idle_host(rank, scopes)); }
        info = {};
        info.size = sizeof info;
        rank.require_ok(ops.open(host, index, &handle, &info), "open");
    }
    for (weft_device *device : earlier) { ops.close(device); }

    // Both ends must be able to take each message.
    for (const std::string &limit : rank.meet(to_bytes(info.max_send))) {
        info.max_send = std::min(info.max_send, from_bytes<size_t>(limit));
    }
    rank.require(info.max_send >= WEFT_MIN_SEND, "max_send of at least WEFT_MIN_SEND [T-INFO]",
                 std::to_string(info.max_send));
    pool_ = noise(rank.options.seed, info.max_send + pool_slack);
    header_.emplace(info.max_send + 16);
    payload_.emplace(info.max_send + 16);
    size_of = [this](uint64_t number) {
        const uint64_t choice = mix(rank.options.seed, number);
        const size_t most = choice % 32 == 0 ? info.max_send : choice % 4 == 0 ? WEFT_MIN_SEND : 100;
        return (choice >> 8) % (most + 1);
    };
    exchange_cards();
}

void Device::exchange_cards() {
    const std::string address(static_cast<const char *>(info.address.data), info.address.size);
    cards.clear();
    for (const std::string &card : rank.meet(to_bytes(self) + secret_ + address)) {
        cards.push_back({from_bytes<weft_name>(card), card.substr(sizeof self, secret_.size()),
                         card.substr(sizeof self + secret_.size())});
    }
}

std::string_view Device::message(int from, int to, uint64_t number) const {
    return std::string_view(pool_).substr(mix(from, to, number) % pool_slack, size_of(number));
}

Peer &Device::dial(int target, const Card &card, bool doomed) {
    peers.push_back({*this, target, card, Peer::dialling});
    Peer &peer = peers.back();
    peer.doomed = peer.may_end = doomed;

    char *address = header_->place(card.address);
    const weft_dial request{sizeof request,
                            reinterpret_cast<weft_peer *>(&peer),
                            card.name,
                            {address, card.address.size()},
                            rank.scope};
    rank.expect("`connect` to return without waiting for the peer");
    const Calling calling(calling_, "connect");
    const weft_result result = ops.connect(handle, &request, &peer.link);
    std::memset(address, 0, card.address.size());
    if (doomed && result == WEFT_FAILED) {
        rank.require_reason(result, "connect");
        peer.state = Peer::freed;
    } else {
        rank.require_ok(result, "connect");
    }
    return peer;
}

Peer *Device::link_to(int target) {
    for (Peer &peer : peers) {
        if (peer.rank == target && peer.state != Peer::freed) { return &peer; }
    }
    return nullptr;
}

Peer &Device::await_link(int target) {
    await(fmt::format("a link to rank {}", target),
          [&] { return link_to(target) != nullptr && link_to(target)->state != Peer::dialling; });
    return *link_to(target);
}

void Device::await_star() {
    if (rank.rank != 0 || rank.ranks == 1) {
        await_link(0);
    } else {
        for (int other = 1; other < rank.ranks; ++other) { await_link(other); }
    }
}

Peer &Device::link_up() {
    const Suspicion plain_dial(rank, link_rule);
    if (rank.rank != 0 || rank.ranks == 1) { dial(0); }
    await_star();
    meet();
    return *link_to(rank.rank == 0 && rank.ranks > 1 ? 1 : 0);
}

weft_result Device::send(Peer &peer, uint32_t flags) {
    const std::string_view bytes = message(rank.rank, peer.rank, peer.sent);
    const uint64_t choice = mix(rank.options.seed, peer.sent, rank.rank);
    const size_t cut =
        (choice >> 16) % ((choice % 16 == 0 ? bytes.size() : std::min<size_t>(bytes.size(), 64)) + 1);
    const size_t rest = bytes.size() - cut;
    char *header = header_->place(bytes.substr(0, cut), (choice >> 4) % 8);
    char *payload = payload_->place(bytes.substr(cut), (choice >> 8) % 16);

    const Calling calling(calling_, "send");
    const weft_result result =
        ops.send(handle, peer.link, header, cut, rest > 0 ? payload : nullptr, rest, flags);
    std::memset(header, 0, cut);
    std::memset(payload, 0, rest);

    if (result == WEFT_OK || result == WEFT_HELD) {
        rank.require(peer.state != Peer::dialling, "WEFT_BUSY from `send` before `connected` [T-BUSY]",
                     result_name(result));
        rank.require(peer.state != Peer::ended, "WEFT_FAILED from `send` after `ended` [T-DEATH]",
                     result_name(result));
        peer.held = result == WEFT_HELD;
        peer.queued = std::max(peer.queued, ++peer.sent);
        ++peer.tally.accepted;
        ++events_;
        napped_ = false;
    } else if (result == WEFT_FAILED && peer.may_end) {
        peer.broken = true;
    } else if (result != WEFT_BUSY) {
        rank.require_ok(result, "send");
    }
    return result;
}

void Device::push(Peer &peer) {
    while (peer.state == Peer::connected && !peer.broken && peer.sent < peer.queued) {
        const bool more = peer.sent + 1 < peer.queued && mix(peer.sent / 8) % 2 == 0;
        if (send(peer, more ? WEFT_SEND_MORE : 0) == WEFT_BUSY) { return; }
    }
}

bool Device::fill(Peer &peer) {
    rank.expect("`send` to return without waiting for the peer");
    for (size_t bytes = 0; bytes < size_t{64} << 20; bytes += size_of(peer.sent) + 64) {
        if (send(peer, 0) == WEFT_BUSY) { return true; }
        if (peer.sent % 64 == 0) { rank.still_going(); }
    }
    return false;
}

weft_result Device::transfer(decltype(weft_transport_ops::get) function, Peer &peer,
                             const weft_transfer &what) {
    const Calling calling(calling_, function == ops.get ? "get" : "put");
    const weft_result result = function(handle, peer.link, &what);
    if (result == WEFT_OK) {
        ++peer.transfers;
        napped_ = false;
    }
    return result;
}

bool Device::progress(uint32_t flags) {
    const Calling calling(calling_, "progress");
    thread_ = std::this_thread::get_id();
    const uint64_t before = events_;
    const bool active = ops.progress(handle, flags) != 0;
    rank.require(active || events_ == before, "nonzero from a `progress` that made upcalls", "0");
    if (active) { napped_ = false; }
    return active;
}

weft_result Device::arm() {
    const Calling calling(calling_, "arm");
    const weft_result result = ops.arm(handle);
    if (result != WEFT_BUSY) { rank.require_ok(result, "arm"); }
    return result;
}

/// True if a message moved or an upcall came. What `progress` says of itself proves nothing.
bool Device::turn() {
    const uint64_t before = events_;
    for (size_t i = 0; i < peers.size(); ++i) { push(peers[i]); }
    progress((turns_ % 8 == 0 ? WEFT_PROGRESS_FULL : 0) | (turns_ % 3 == 0 ? WEFT_PROGRESS_MANY : 0));
    ++turns_;
    return events_ != before;
}

void Device::rest(int idle_turns) {
    if (idle_turns < 50) {
        sched_yield();
        return;
    }
    usleep(std::min(idle_turns, 1000));
    turns_ = 0;
}

void Device::await(std::string_view event, const std::function<bool()> &done) {
    rank.expect(sleeps ? fmt::format("{}, with `fd` readable whenever there is work", event) : event);
    for (int idle = 0; !done(); ++idle) {
        if (turn()) {
            rank.still_going();
            idle = -1;
        } else if (!sleeps) {
            rest(idle);
        } else if (done()) { // It may offer again what was busy, as the host does before a sleep.
            return;
        } else if (arm() == WEFT_OK) {
            pollfd readable{info.fd, POLLIN, 0};
            napped_ = poll(&readable, 1, napped_ ? -1 : 1) == 0;
            turns_ = 0;
        }
    }
}

void Device::linger(Clock::duration time) {
    const auto end = Clock::now() + time;
    rank.expect("`progress` to return");
    for (int idle = 0; Clock::now() < end; ++idle) {
        rank.still_going();
        if (!turn()) { rest(idle); }
    }
}

void Device::settle() {
    for (size_t i = 0; i < peers.size(); ++i) {
        const Peer &peer = peers[i];
        if (peer.state == Peer::freed || peer.state == Peer::ended) { continue; }
        await(fmt::format("room for {} messages to rank {}", peer.queued, peer.rank),
              [&] { return peer.sent == peer.queued; });
        await(fmt::format("{} messages from rank {}", peer.awaited, peer.rank),
              [&] { return peer.received >= peer.awaited; });
    }
    // If the messages have not even arrived, their receiver must be the first to complain.
    rank.leniency *= 2;
    await("`flushed` after WEFT_HELD [T-FLUSH]", [&] {
        return std::ranges::none_of(
            peers, [](const Peer &peer) { return peer.state == Peer::connected && peer.held; });
    });
    rank.leniency /= 2;
}

void Device::exchange(uint64_t count) {
    for (Peer &peer : peers) {
        if (peer.state != Peer::connected) { continue; }
        peer.queued += count;
        peer.awaited += count;
    }
    settle();
}

void Device::await_end(Peer &peer) {
    peer.may_end = true;
    rank.expect(fmt::format("`ended` for the link to rank {}", peer.rank));
    for (int idle = 0; peer.state != Peer::ended; ++idle) {
        if (idle % 64 == 0) { peer.queued = peer.sent + 1; }
        if (!turn()) { rest(idle); }
    }
}

std::vector<std::string> Device::meet(std::string_view mine) {
    rank.arrive(mine);
    rank.expect("`progress` to return");
    for (int idle = 0; !rank.all_arrived(); ++idle) {
        rank.still_going();
        if (turn()) {
            idle = -1;
        } else {
            rest(idle);
        }
    }
    return rank.depart();
}

void Device::disconnect(Peer &peer) {
    peer.may_end = true;
    peer.queued = peer.sent;
    const bool slept = std::exchange(sleeps, false);
    await("WEFT_OK from `disconnect`", [&] {
        if (peer.state == Peer::freed) { return true; }
        const Calling calling(calling_, "disconnect");
        const weft_result result = ops.disconnect(handle, peer.link);
        if (result != WEFT_BUSY) { rank.require_ok(result, "disconnect"); }
        return result == WEFT_OK;
    });
    peer.state = Peer::freed;
    sleeps = slept;
}

void Device::hang_up() {
    meet();
    for (Peer &peer : peers) { peer.may_end = true; }
    meet();
    for (size_t i = 0; i < peers.size(); ++i) { disconnect(peers[i]); }
    meet();
}

void Device::close() {
    for (Peer &peer : peers) { peer.may_end = true; }
    meet();
    rank.expect("`close` to return");
    const Calling calling(calling_, "close");
    ops.close(handle);
}

} // namespace conform
