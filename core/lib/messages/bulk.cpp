// Long messages moved by `get` or `put`, striped over every rail that is up.
//
// One end exposes its buffer, and the other drives the transfers. Each rail takes the next stripe when
// it has finished one, so a faster rail carries more.
#include <algorithm>

#include "job.hpp"
#include "messages/memory.hpp"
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

/// A rail this much slower than the best would only hold up the last stripe.
constexpr uint64_t useless_slowdown = 8;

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
        rail->second.registration =
            register_buffer(device, request.buffer.data, request.passage.length, access);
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
        engine.heat(device);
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
    Peer &peer = *request.peer;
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
        request.complete();
    } else if (request.sending) {
        enqueue(request, Stage::delivering);
    } else {
        whole ? enqueue(request, Stage::finishing) : accept_rest(request);
    }
    return true;
}

} // namespace

std::vector<Route> rails_to(Peer &peer) {
    const Device &best = peer.out->device;
    const auto is_sibling = [&](const auto &device) {
        return device.get() != &best && &device->plugin == &best.plugin;
    };
    if (std::none_of(job->devices.begin(), job->devices.end(), is_sibling) || job->modex.busy()) {
        return {};
    }
    try {
        std::vector<Route> rails = peer.plan().routes;
        std::erase_if(rails, [&](const Route &route) {
            const auto &device = job->devices[route.local.device];
            return !is_sibling(device) ||
                   (device->info.bandwidth > 0 &&
                    device->info.bandwidth < best.info.bandwidth / useless_slowdown);
        });
        rails.resize(std::min(rails.size(), wire::max_exposures - 1));
        return rails;
    } catch (const Error &) { return {}; }
}

std::vector<wire::Exposure> expose(Request &request) {
    Peer &peer = *request.peer;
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
        for (const Route &rail : rails_to(peer)) { add(*job->devices[rail.local.device]); }
    }
    return exposures;
}

bool start_transfer(Request &request, const std::vector<wire::Exposure> &exposures) {
    if (exposures.empty() || request.buffer.packer != nullptr) { return false; }
    bulk_of(request).exposures = exposures;
    request.stage = Stage::transferring;
    request.peer->transfers.push_back(request);
    engine.schedule(*request.peer);
    return true;
}

bool push_transfers(Peer &peer) {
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
    --bulk.rails[link->device.index].transfers;
    --bulk.transfers;
    --link->transfers;
    engine.schedule(link->peer);
    if (result == WEFT_OK) { return; }
    request.set_error({WEFT_ERR_PEER, "a transfer with {} over {} failed", link->peer.describe(),
                       link->device.plugin.name});
}

void *find_window(Link *link, uint32_t token, uint64_t offset, uint64_t length,
                  uint32_t access) noexcept {
    const Stage stage = access == WEFT_ACCESS_REMOTE_READ ? Stage::offered : Stage::accepted;
    Request *request = find_token(link->peer, token, stage);
    if (request == nullptr || !request->extras || !request->extras->bulk) { return nullptr; }
    const uint64_t size = request->passage.length;
    return offset <= size && length <= size - offset ? request->buffer.at(offset) : nullptr;
}

} // namespace weft
