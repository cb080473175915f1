// The part of a stream that an adapter carries.
#include <algorithm>

#include "windows/windows.hpp"

namespace weft {
namespace {

/// Shorter blocks travel better together, in frames.
constexpr uint64_t shortest_block = 256;

/// Memory that is not registered goes through the adapter's buffers, unless those are smaller.
constexpr uint64_t shortest_piece = 4096;

} // namespace

/// Null if the access goes in frames. The answer holds for the rest of it.
const Adapter *Stream::adapter_for(Entry &entry, const weft_key *&key) {
    if (entry.in_frames) { return nullptr; }
    Link &link = *peer.out;
    if (peer.session) {
        // What it has registered and started is for one link.
        if (entry.epoch != 0 && entry.epoch != peer.session->epoch()) {
            note_lost(entry);
            return nullptr;
        }
        entry.epoch = peer.session->epoch();
    }
    const Adapter *adapter = window_.windows.adapter_of(link.device);
    const Buffer &buffer = entry.effect.fetches ? entry.result : entry.data;
    if (adapter != nullptr && link.remote_device) {
        key = window_.grants.key(rank_, *link.remote_device);
    }

    const size_t count = entry.blocks.size();
    entry.in_frames = key == nullptr || entry.effect.atomic() || buffer.packer != nullptr ||
                      (count > 1 && entry.length / count < shortest_block);
    if (!entry.in_frames && entry.length > adapter->info.max_copied && entry.started == 0 &&
        !entry.registration) {
        entry.registration = peer.messenger.blocks.register_buffer(
            link.device, buffer.data, entry.length, entry.effect.fetches ? WEFT_ACCESS_LOCAL_WRITE : 0);
        entry.in_frames = !entry.registration && adapter->info.max_copied < shortest_piece;
    }
    return entry.in_frames ? nullptr : adapter;
}

bool Stream::start_operation(Entry &entry, const Adapter &adapter, weft_rma_operation operation) {
    operation.size = sizeof operation;
    operation.done = on_transferred;
    operation.context = &entry;
    Link *link = entry.link;
    peer.messenger.engine.activate(*adapter.device);
    const weft_result result =
        adapter.ops.start(adapter.device->handle, link != nullptr ? link->handle : nullptr, &operation);
    // With a link, its end will fail the entry.
    if (result == WEFT_FAILED && link == nullptr) {
        fault_ =
            Error(WEFT_ERR_PEER, "an atomic on this process's part of {} failed ({}: {})", window_.name,
                  adapter.device->plugin.name, adapter.device->plugin.services->take_reason());
        return true;
    }
    if (result != WEFT_OK) { return false; }
    ++entry.transfers;
    ++transfers_;
    if (link != nullptr) {
        ++link->transfers;
        if (peer.failover) { peer.failover->wake(); }
        link->bytes += entry.effect.writes() ? operation.length : 0;
    }
    entry.started += operation.length;
    return moved_ = true;
}

void Stream::on_transferred(void *context, weft_result result) {
    Entry &entry = *static_cast<Entry *>(context);
    Stream &stream = *entry.stream;
    --entry.transfers;
    --stream.transfers_;
    if (entry.link != nullptr && --entry.link->transfers == 0 && entry.link->state != Link::State::up) {
        stream.peer.schedule();
    }
    // Nobody knows whether an adapter's atomic has happened, so it cannot be done again.
    if (result != WEFT_OK && stream.peer.session && !entry.effect.atomic()) {
        stream.note_lost(entry);
    } else if (result != WEFT_OK && !stream.fault_) {
        stream.fault_ = Error(WEFT_ERR_PEER, "an access to {} on {} failed", stream.window_.name,
                              stream.peer.describe());
    }
    stream.peer.messenger.engine.schedule(stream);
}

void Stream::note_lost(Entry &entry) { any_lost_ = entry.lost = true; }

/// Has the lost entries start again, in frames. Replies are matched by their order, so it says false
/// until those of the later entries have come.
bool Stream::rewind() {
    const auto awaits_reply = [](const Entry &entry) {
        const bool locks = entry.command && entry.command->verb == wire::lock;
        return entry.awaited > 0 || (entry.awaits_answer && !locks);
    };
    if (transfers_ > 0 || peer.failure || std::ranges::any_of(entries_, awaits_reply)) { return false; }
    unstarted_ = std::ranges::find_if(entries_, &Entry::lost);
    for (Entry &entry : entries_) {
        if (!std::exchange(entry.lost, false)) { continue; }
        entry.place = {};
        entry.started = 0;
        entry.launched = false;
        entry.in_frames = true;
        entry.confirms = !entry.effect.fetches; // A flush behind it may have started already.
    }
    any_lost_ = false;
    return true;
}

bool Stream::transfer(Entry &entry, const Adapter &adapter, const weft_key &key) {
    const bool reading = entry.effect.fetches;
    const uint64_t most = entry.registration ? adapter.info.max_length : adapter.info.max_copied;
    entry.link = peer.out;
    while (entry.started < entry.length) {
        Place place = entry.place;
        const weft_block piece = entry.take(place, most);
        weft_rma_operation operation{};
        operation.kind = reading ? WEFT_RMA_READ : WEFT_RMA_WRITE;
        operation.key = &key;
        operation.offset = static_cast<uint64_t>(piece.offset);
        operation.length = piece.size;
        operation.buffer = (reading ? entry.result : entry.data).at(entry.started);
        operation.region = entry.registration ? entry.registration->region : nullptr;
        if (!start_operation(entry, adapter, operation)) { return false; }
        entry.place = place;
    }
    ++entry.link->messages;
    return true;
}

/// An adapter keeps no order, so an atomic waits for all that is before it.
bool Stream::transfer_atomic(Entry &entry, const Adapter &adapter) {
    if (transfers_ > 0) { return false; }
    uint32_t target_device = adapter.device->index;
    if (rank_ != window_.comm.rank) {
        peer.dial();
        if (peer.out == nullptr || peer.out->state != Link::State::up || !peer.out->remote_device) {
            return false;
        }
        entry.link = peer.out;
        target_device = *peer.out->remote_device;
    }
    const weft_key *key = window_.grants.key(rank_, target_device);
    if (key == nullptr || (entry.link != nullptr && &entry.link->device != adapter.device)) {
        fault_ = Error(WEFT_ERR_UNREACHABLE, "the atomics of {} need {}, which does not reach {}",
                       window_.name, adapter.device->plugin.name, peer.describe());
        return true;
    }

    const weft_action action = entry.effect.action;
    weft_rma_operation operation{};
    operation.kind = action == WEFT_COMPARE_SWAP ? WEFT_RMA_COMPARE_SWAP : WEFT_RMA_FETCH_ADD;
    operation.key = key;
    operation.offset = static_cast<uint64_t>(entry.blocks[0].offset);
    operation.length = sizeof(uint64_t);
    operation.buffer = entry.effect.fetches ? entry.result.data : entry.operands.data();
    if (action != WEFT_FETCH) { std::memcpy(&operation.operand, entry.data.at(0), sizeof(uint64_t)); }
    if (action == WEFT_COMPARE_SWAP) {
        std::memcpy(&operation.compare, entry.data.at(sizeof(uint64_t)), sizeof(uint64_t));
    }
    return start_operation(entry, adapter, operation);
}

} // namespace weft
