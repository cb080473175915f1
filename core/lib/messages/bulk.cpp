// Long messages moved by `get` or `put`, striped over every rail that is up.
//
// One end exposes its buffer, and the other drives the transfers. Each rail takes the next stripe when
// it has finished one, so a faster rail carries more.
#include <algorithm>
#include <ranges>

#include "messages/protocol.hpp"

namespace weft {

struct Bulk {
    /// One `get` or `put`.
    struct Transfer {
        Request *request = nullptr; ///< Null while it is not under way.
        uint64_t offset = 0;
    };

    struct Rail {
        std::shared_ptr<Registration> registration; ///< Null if the device cannot take part.
        std::array<Transfer, 2> transfers{};
        bool used = false;
    };

    std::map<uint32_t, Rail> rails; ///< By local device.
    std::vector<wire::Exposure> exposures;
    uint32_t transfers = 0;
    bool declined = false;

    // In a session.
    std::optional<uint64_t> lost_from; ///< The first byte that may not have arrived.
    bool confirmed = false;
};

namespace {

constexpr uint64_t stripe = uint64_t{512} << 10;

static_assert(max_rails <= wire::max_exposures);

auto operation_of(const Device &device, bool getting) {
    return getting ? device.ops.get : device.ops.put;
}

Bulk &bulk_of(Request &request) {
    std::shared_ptr<Bulk> &bulk = request.more().bulk;
    if (!bulk) { bulk = std::make_shared<Bulk>(); }
    return *bulk;
}

Bulk::Rail &rail_of(Request &request, Device &device, uint32_t access) {
    const auto [rail, fresh] = bulk_of(request).rails.try_emplace(device.index);
    if (fresh) {
        rail->second.registration = request.peer->messenger.blocks.register_buffer(
            device, request.buffer.data, request.passage.length, access);
    }
    return rail->second;
}

/// Gives one rail as many stripes as it takes. False if it cannot serve this request.
bool load_rail(Request &request, Link &link, bool &moved) {
    Bulk &bulk = *request.extras->bulk;
    Device &device = link.device;
    const auto operation = operation_of(device, !request.sending);
    const auto exposure =
        std::find_if(bulk.exposures.begin(), bulk.exposures.end(),
                     [&](const auto &one) { return one.device == link.remote_device; });
    const bool fit = link.state == Link::State::up && (!link.on_probation || &link == link.peer.out);
    if (!fit || operation == nullptr || exposure == bulk.exposures.end()) { return false; }
    Bulk::Rail &rail = rail_of(request, device, request.sending ? 0 : WEFT_ACCESS_LOCAL_WRITE);
    Passage &passage = request.passage;
    const uint64_t most =
        std::min(device.info.max_transfer, bulk.exposures.size() > 1 ? stripe : UINT64_MAX);

    for (Bulk::Transfer &slot : rail.transfers) {
        if (!rail.registration || slot.request != nullptr || passage.moved == passage.length) {
            continue;
        }
        const weft_transfer transfer{.size = sizeof transfer,
                                     .buffer = request.buffer.at(passage.moved),
                                     .length = std::min(most, passage.length - passage.moved),
                                     .region = rail.registration->region,
                                     .key = device.ops.register_memory != nullptr ? &exposure->key
                                                                                  : nullptr,
                                     .offset = exposure->offset + passage.moved,
                                     .token = passage.remote_token,
                                     .context = &slot};
        link.activate();
        const weft_result result = operation(device.handle, link.handle, &transfer);
        if (result != WEFT_OK) { return result != WEFT_DECLINED; }
        slot = {&request, passage.moved};
        passage.moved += transfer.length;
        rail.used = true;
        ++bulk.transfers;
        ++link.transfers;
        moved = true;

        // The message was counted on the ordered link.
        if (request.sending) {
            request.peer->out->bytes -= transfer.length;
            link.bytes += transfer.length;
        }
    }
    return rail.registration != nullptr;
}

/// Of a send in a session, whose puts are over. False if it is yet to hear from the receiver.
bool conclude_puts(Request &send) {
    Channel &peer = *send.peer;
    const Bulk &bulk = *send.extras->bulk;
    const bool used =
        std::ranges::any_of(bulk.rails, [](const auto &rail) { return rail.second.used; });
    if (!bulk.confirmed && !bulk.lost_from && !bulk.declined) { return false; }

    send.unlink();
    if (bulk.confirmed) {
        peer.messenger.tokens.revoke(send);
        peer.messenger.requests.complete(send);
    } else if (used) {
        const auto restart =
            wire::Header::make(wire::Kind::restart, bulk.declined ? 1 : 0, send.passage.remote_token);
        send.extras->bulk.reset();
        send.stage = Stage::offered;
        peer.out->tell(restart);
    } else {
        peer.messenger.tokens.revoke(send);
        enqueue(send, Stage::delivering);
    }
    return true;
}

/// Says whether anything happened. The request may be gone afterwards.
bool advance_transfer(Request &request) {
    Bulk &bulk = *request.extras->bulk;
    Channel &peer = *request.peer;
    const bool failed = peer.failure.has_value();
    if (bulk.lost_from && bulk.transfers == 0 && !request.sending) {
        request.passage.moved = *std::exchange(bulk.lost_from, std::nullopt);
    }
    bool moved = false;
    // While `out` is down, the next link may well serve.
    const bool may_start = !failed && !bulk.declined && !bulk.lost_from &&
                           (!peer.session || peer.out->state == Link::State::up);
    if (may_start && request.passage.moved < request.passage.length) {
        if (bulk.exposures.size() > 1) { peer.dial_rails(); }
        bool served = false;
        for (Link &link : peer.links) { served |= load_rail(request, link, moved); }
        bulk.declined = !served;
    }
    if (bulk.transfers > 0) { return moved; }
    if (!failed && request.sending && peer.session) { return conclude_puts(request) || moved; }
    const bool whole = request.passage.moved == request.passage.length;
    if (!(failed || whole || bulk.declined)) { return moved; }

    request.unlink();
    request.extras->bulk.reset();
    if (failed || (whole && request.sending)) {
        peer.messenger.tokens.revoke(request);
        peer.messenger.requests.complete(request);
    } else if (request.sending) {
        enqueue(request, Stage::delivering);
    } else if (whole) {
        enqueue(request, Stage::finishing);
    } else {
        accept_rest(request);
    }
    return true;
}

} // namespace

std::vector<wire::Exposure> expose(Request &request) {
    Channel &peer = *request.peer;
    Device &best = peer.out->device;
    const uint64_t length = request.passage.length;
    if (request.buffer.packer != nullptr || length <= best.info.eager_limit ||
        operation_of(best, request.sending) == nullptr ||
        (!request.sending && best.ops.get != nullptr)) {
        return {};
    }
    // A key can outlive its message, and a put that a lost link had delayed would then still land.
    if (!request.sending && peer.session && best.ops.register_memory != nullptr) { return {}; }

    std::vector<wire::Exposure> exposures;
    const auto add = [&](Device &device) {
        const uint32_t access = request.sending ? WEFT_ACCESS_REMOTE_READ
                                                : WEFT_ACCESS_LOCAL_WRITE | WEFT_ACCESS_REMOTE_WRITE;
        if (const auto &registration = rail_of(request, device, access).registration) {
            const auto offset =
                device.ops.register_memory != nullptr ? request.buffer.at(0) - registration->base : 0;
            exposures.push_back({device.index, static_cast<uint64_t>(offset), registration->key});
        }
    };
    add(best);
    if (length > stripe && !exposures.empty()) {
        // A rail that would get no stripe is not worth a registration.
        const std::vector<Route> rails = peer.rails();
        for (const Route &rail : rails | std::views::take((length - 1) / stripe)) {
            add(*peer.network.devices[rail.local.device]);
        }
    }
    return exposures;
}

bool start_transfer(Request &request, const std::vector<wire::Exposure> &exposures) {
    if (exposures.empty() || request.buffer.packer != nullptr) { return false; }
    bulk_of(request).exposures = exposures;
    request.stage = Stage::transferring;
    request.peer->transfers.push_back(request);
    request.peer->schedule();
    if (request.peer->failover) { request.peer->failover->wake(); }
    return true;
}

bool push_transfers(Channel &peer) {
    // Later requests wait for these, which keeps a turn short however many there are.
    constexpr int window = 16;
    bool moved = false;
    auto next = peer.transfers.begin();
    for (int count = 0; count < window && next != peer.transfers.end(); ++count) {
        Request &request = *next;
        ++next;
        moved |= advance_transfer(request);
    }
    return moved;
}

void spoil_puts(Channel &peer, const Link &link) {
    for (Request &request : peer.transfers) {
        Bulk &bulk = *request.extras->bulk;
        const auto rail = bulk.rails.find(link.device.index);
        if (request.sending && rail != bulk.rails.end() && rail->second.used) { bulk.lost_from = 0; }
    }
}

void on_puts_confirmed(Request &send) {
    send.extras->bulk->confirmed = true;
    send.peer->schedule();
}

void on_transferred(Link *link, void *context, weft_result result) noexcept {
    auto &transfer = *static_cast<Bulk::Transfer *>(context);
    Request &request = *std::exchange(transfer.request, nullptr);
    Bulk &bulk = *request.extras->bulk;
    assert(bulk.transfers > 0 && link->transfers > 0);
    --bulk.transfers;
    --link->transfers;
    link->peer.schedule();
    if (result == WEFT_OK) { return; }
    if (link->session != nullptr) {
        bulk.lost_from = std::min(bulk.lost_from.value_or(UINT64_MAX), transfer.offset);
        return;
    }
    request.set_error({WEFT_ERR_PEER, "a transfer with {} over {} failed", link->peer.describe(),
                       link->device.plugin.name});
}

void *find_window(Link *link, uint32_t token, uint64_t offset, uint64_t length,
                  uint32_t access) noexcept {
    const Stage stage = access == WEFT_ACCESS_REMOTE_READ ? Stage::offered : Stage::accepted;
    const Channel &peer = Channel::of(*link);
    Request *request = peer.messenger.tokens.find(peer, token, stage);
    if (request == nullptr || !request->extras || !request->extras->bulk) { return nullptr; }
    const uint64_t size = request->passage.length;
    return offset <= size && length <= size - offset ? request->buffer.at(offset) : nullptr;
}

} // namespace weft
