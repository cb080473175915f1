// The half of Device that the plugin calls.
#include <sched.h>
#include <weft/kit/handshake.h>

#include "base/hash.hpp"
#include "transport/device.hpp"

namespace conform {
namespace {

Rank *hosting_rank = nullptr;

weft_bytes bytes_of(const std::string &text) { return {text.data(), text.size()}; }

template <class Result, class... Arguments> Result unexpected_upcall(Arguments... /*ignored*/) {
    hosting_rank->fail("upcalls only from inside `progress` [T-UPCALL]", "one from `open` or `close`");
}

} // namespace

weft_transport_host Device::idle_host(Rank &rank, uint32_t scopes) {
    hosting_rank = &rank;
    return {
        .size = sizeof(weft_transport_host),
        .base = &rank.services(),
        .self = {rank.job, static_cast<uint64_t>(rank.rank)},
        .scopes = scopes,
        .crowded = [](const weft_transport_host *) -> int {
            cpu_set_t cpus;
            return sched_getaffinity(0, sizeof cpus, &cpus) == 0 &&
                   CPU_COUNT(&cpus) < hosting_rank->ranks;
        },
        .sign =
            [](const weft_transport_host *host, const weft_peer *, weft_bytes message, uint8_t *proof) {
                weft::keyed_hash({&host->self, sizeof host->self}, message, proof);
            },
        .accepted = unexpected_upcall,
        .connected = unexpected_upcall,
        .receive = unexpected_upcall,
        .flushed = unexpected_upcall,
        .ended = unexpected_upcall,
        .completed = unexpected_upcall,
        .landed = unexpected_upcall,
        .window = unexpected_upcall,
    };
}

void Device::enter(const char *upcall) {
    const bool own_thread = std::this_thread::get_id() == thread_;
    if (!own_thread || calling_ == nullptr || std::strcmp(calling_, "progress") != 0) {
        rank.fail(fmt::format("upcalls only from inside `progress` [{}]",
                              std::strcmp(upcall, "done") == 0 ? "R-UPCALL" : "T-UPCALL"),
                  fmt::format("`{}` from {}", upcall,
                              own_thread && calling_ != nullptr ? fmt::format("`{}`", calling_)
                                                                : "outside the host's calls"));
    }
    // A stream may ask for the window before it knows whether data has come.
    if (std::strcmp(upcall, "window") != 0) { ++events_; }
}

Peer &Device::enter(weft_peer *handle, const char *upcall) {
    if (handle == nullptr) {
        hosting_rank->fail("a peer's handle in each upcall", fmt::format("NULL in `{}`", upcall));
    }
    Peer &peer = *reinterpret_cast<Peer *>(handle);
    peer.device.enter(upcall);
    if (peer.state == Peer::ended || peer.state == Peer::freed) {
        hosting_rank->fail(peer.state == Peer::ended ? "`ended` to be a link's last upcall [T-DEATH]"
                                                     : "no upcall for a link after `disconnect`",
                           fmt::format("`{}` for rank {}", upcall, peer.rank));
    }
    return peer;
}

weft_peer *Device::accept(weft_name name, weft_link *link) {
    enter("accepted");
    const auto card = std::find_if(cards.begin(), cards.end(), [&](const Card &candidate) {
        return weft_same_name(candidate.name, name) != 0;
    });
    rank.require(card != cards.end(), "`accepted` to name the dialler",
                 fmt::format("job {:x}, rank {}, which is nobody", name.job, name.rank));
    const int dialler = static_cast<int>(card - cards.begin());
    const std::string seen = fmt::format("`accepted` for rank {}", dialler);
    rank.require(welcomes, "the dial to be turned away", seen);
    if (const Peer *other = link_to(dialler)) {
        rank.fail(fmt::format("at most one link to a process{}", other->dialled ? " [T-CROSS]" : ""),
                  seen);
    }
    if (on_upcall) { on_upcall(); }

    // The host learns a dialler's secret only later, from its first message.
    peers.push_back({*this, dialler, {name}, Peer::connected, link});
    return reinterpret_cast<weft_peer *>(&peers.back());
}

void Device::check_message(Peer &peer, std::string_view seen) {
    const auto numbered = [&](uint64_t number) { return message(peer.rank, rank.rank, number); };
    const uint64_t next = peer.received;
    const std::string_view wanted = numbered(next);
    if (seen == wanted) { return; }

    const std::string expected =
        fmt::format("message {} from rank {}, of {} bytes", next, peer.rank, wanted.size());
    for (uint64_t distance = 1; distance < 1000 && seen.size() >= 4; ++distance) {
        if (seen == numbered(next + distance)) {
            rank.fail(expected, fmt::format("message {}: one was lost or overtaken", next + distance));
        }
        if (distance <= next && seen == numbered(next - distance)) {
            rank.fail(expected, fmt::format("message {} again", next - distance));
        }
    }
    rank.fail(expected, seen.size() == wanted.size() ? first_difference(wanted, seen)
                                                     : fmt::format("one of {} bytes", seen.size()));
}

void Device::fill_upcalls() {
    static constexpr auto device_of = [](const weft_transport_host *host) -> Device & {
        return const_cast<Device &>(static_cast<const Device &>(*host));
    };
    static constexpr auto react = [](Peer &peer) {
        if (peer.device.on_upcall) { peer.device.on_upcall(); }
    };

    sign = [](const weft_transport_host *host, const weft_peer *listener, weft_bytes message,
              uint8_t *proof) {
        const auto *peer = reinterpret_cast<const Peer *>(listener);
        weft::keyed_hash(bytes_of(peer != nullptr ? peer->card.secret : device_of(host).secret_),
                         message, proof);
    };
    accepted = [](const weft_transport_host *host, weft_name name, weft_link *link) {
        return device_of(host).accept(name, link);
    };
    connected = [](weft_peer *handle) {
        Peer &peer = enter(handle, "connected");
        hosting_rank->require(!peer.doomed, "the dial to fail", "`connected`");
        hosting_rank->require(peer.state == Peer::dialling,
                              "`connected` once, and only after `connect`", "another");
        peer.state = Peer::connected;
        react(peer);
    };
    receive = [](weft_peer *handle, const void *data, size_t length) {
        Peer &peer = enter(handle, "receive");
        hosting_rank->require(peer.state == Peer::connected, "`connected` before the first `receive`",
                              "`receive` first");
        // Sends come first, to show that they leave the message in place.
        react(peer);
        peer.device.check_message(peer, {static_cast<const char *>(data), length});
        ++peer.received;
        ++peer.tally.delivered;
    };
    flushed = [](weft_peer *handle) {
        Peer &peer = enter(handle, "flushed");
        peer.held = false;
        react(peer);
    };
    ended = [](weft_peer *handle, const char *reason) {
        Peer &peer = enter(handle, "ended");
        hosting_rank->require(reason != nullptr && *reason != '\0', "a reason in `ended`", "none");
        hosting_rank->require(peer.may_end, fmt::format("the link to rank {} to last", peer.rank),
                              fmt::format("`ended`: {}", reason));
        hosting_rank->require(peer.transfers == 0,
                              "every `completed` [T-BULK-ONCE] and `done` [R-ONCE] before `ended`",
                              fmt::format("{} transfers still under way", peer.transfers));
        peer.state = Peer::ended;
        react(peer);
    };
    completed = [](weft_peer *handle, void *context, weft_result result) {
        Peer &peer = enter(handle, "completed");
        hosting_rank->require(peer.transfers-- > 0, "one `completed` for each transfer [T-BULK-ONCE]",
                              "one too many");
        peer.device.on_completed(context, result);
        react(peer);
    };
    landed = [](weft_peer *handle, uint32_t token, uint64_t length) {
        Peer &peer = enter(handle, "landed");
        hosting_rank->require(bool(peer.device.on_landed), "`landed` only after a `put`", "`landed`");
        peer.device.on_landed(token, length);
        react(peer);
    };
    window = [](weft_peer *handle, uint32_t token, uint64_t offset, uint64_t length, uint32_t access) {
        const Device &device = enter(handle, "window").device;
        return device.on_window ? device.on_window(token, offset, length, access) : nullptr;
    };
}

} // namespace conform
