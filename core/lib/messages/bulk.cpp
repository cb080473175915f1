// Long messages moved by `get` or `put`, striped over every rail that is up.
//
// One end exposes its buffer, and the other drives the transfers. Each rail takes the next stripe when
// it has finished one, so a faster rail carries more.
#include <algorithm>

#include "messages/protocol.hpp"

namespace weft {

struct Bulk {
    struct Rail {
        std::shared_ptr<Registration> registration; ///< Null if the device cannot take part.
        uint32_t transfers = 0;
    };

    std::map<uint32_t, Rail> rails; ///< By local device.
    std::vector<wire::Exposure> exposures;
    uint32_t transfers = 0;
    bool declined = false;
};

namespace {

constexpr uint64_t stripe = uint64_t{512} << 10;
constexpr uint32_t transfers_per_rail = 2;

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
    if (link.state != Link::State::up || operation == nullptr || exposure == bulk.exposures.end()) {
        return false;
    }
    Bulk::Rail &rail = rail_of(request, device, request.sending ? 0 : WEFT_ACCESS_LOCAL_WRITE);
    Passage &passage = request.passage;
    const uint64_t most =
        std::min(device.info.max_transfer, bulk.exposures.size() > 1 ? stripe : UINT64_MAX);

    while (rail.registration && rail.transfers < transfers_per_rail && passage.moved < passage.length) {
        const weft_transfer transfer{.size = sizeof transfer,
                                     .buffer = request.buffer.at(passage.moved),
                                     .length = std::min(most, passage.length - passage.moved),
                                     .region = rail.registration->region,
                                     .key = device.ops.register_memory != nullptr ? &exposure->key
                                                                                  : nullptr,
                                     .offset = exposure->offset + passage.moved,
                                     .token = passage.remote_token,
                                     .context = &request};
        link.activate();
        const weft_result result = operation(device.handle, link.handle, &transfer);
        if (result != WEFT_OK) { return result != WEFT_DECLINED; }
        passage.moved += transfer.length;
        ++rail.transfers;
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

/// Says whether anything happened. The request may be gone afterwards.
bool advance_transfer(Request &request) {
    Bulk &bulk = *request.extras->bulk;
    Channel &peer = *request.peer;
    const bool failed = peer.failure.has_value();
    bool moved = false;
    if (!failed && !bulk.declined && request.passage.moved < request.passage.length) {
        if (bulk.exposures.size() > 1) { peer.dial_rails(); }
        bool served = false;
        for (Link &link : peer.links) { served |= load_rail(request, link, moved); }
        bulk.declined = !served;
    }
    const bool whole = request.passage.moved == request.passage.length;
    if (bulk.transfers > 0 || !(failed || whole || bulk.declined)) { return moved; }

    request.unlink();
    request.extras->bulk.reset();
    if (failed || (whole && request.sending)) {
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
        for (const Route &rail : peer.rails()) { add(*peer.network.devices[rail.local.device]); }
    }
    return exposures;
}

bool start_transfer(Request &request, const std::vector<wire::Exposure> &exposures) {
    if (exposures.empty() || request.buffer.packer != nullptr) { return false; }
    bulk_of(request).exposures = exposures;
    request.stage = Stage::transferring;
    request.peer->transfers.push_back(request);
    request.peer->schedule();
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

void on_transferred(Link *link, void *context, weft_result result) noexcept {
    Request &request = *static_cast<Request *>(context);
    Bulk &bulk = *request.extras->bulk;
    assert(bulk.transfers > 0 && link->transfers > 0);
    --bulk.rails[link->device.index].transfers;
    --bulk.transfers;
    --link->transfers;
    link->peer.schedule();
    if (result == WEFT_OK) { return; }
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
