// The queue of a stream, and its frames.
#include "windows/stream.hpp"

#include <algorithm>
#include <bit>

#include "base/codec.hpp"
#include "messages/protocol.hpp"
#include "windows/windows.hpp"

namespace weft {
namespace {

/// A target copies the replies that find its link busy, so only this many pieces are asked for ahead.
constexpr uint64_t pieces_ahead = 8;

size_t blocks_in_frame(const Device &device) {
    return std::clamp<size_t>(device.info.fragment / 2 / sizeof(weft_block), 1, wire::most_blocks);
}

wire::Command command_for(const Effect &effect) {
    wire::Command command;
    command.verb = effect.action;
    command.fetches = effect.fetches ? 1 : 0;
    if (effect.action == WEFT_ACCUMULATE) {
        command.which = effect.op->which;
        command.type = effect.op->type;
    } else {
        command.type = std::countr_zero(effect.element);
    }
    return command;
}

} // namespace

Stream::Stream(Window &window, int rank)
    : peer(window.comm.target(rank)), window_(window), rank_(rank) {}

weft_block Stream::Entry::take(Place &from, uint64_t most) const {
    const weft_block &block = blocks[from.block];
    const weft_block piece{block.offset + static_cast<int64_t>(from.within),
                           std::min(most, block.size - from.within)};
    from.within += piece.size;
    if (from.within == block.size) { from = {from.block + 1, 0}; }
    return piece;
}

Stream::Entry &Stream::add(Request *request) {
    if (spare_.empty()) { spare_.emplace_back(); }
    entries_.splice(entries_.end(), spare_, spare_.begin());
    if (unstarted_ == entries_.end()) { --unstarted_; }
    Entry &entry = entries_.back();
    entry.stream = this;
    entry.request = request;
    return entry;
}

void Stream::start(const Access &access, BlockList blocks, Request *request) {
    assert(access.length > 0);
    Entry &entry = add(request);
    static_cast<Access &>(entry) = access;
    if (blocks.size() == 1) {
        entry.sole_block = blocks[0];
        entry.blocks = {&entry.sole_block, 1};
    } else {
        std::ranges::copy_if(blocks, std::back_inserter(entry.many_blocks), &weft_block::size);
        entry.blocks = entry.many_blocks;
    }
    entry.confirms =
        !access.effect.fetches && ++writes_ == 1 && flushes_each_write_ && request == nullptr;
    entry.reports = access.effect.fetches;
    if (access.effect.action == WEFT_COMPARE_SWAP) {
        entry.data.data = std::memcpy(entry.operands.data(), access.data.data, access.data.size);
    }
    proceed();
    peer.messenger.engine.note_started(access.length);
}

void Stream::add_command(wire::Command command, Request &request) {
    Entry &entry = add(&request);
    entry.command = command;
    entry.reports = true;
    proceed();
}

void Stream::flush(bool remotely, Request &request) {
    flushes_each_write_ = std::exchange(writes_, 0) == 1 && remotely;
    if (remotely) { return add_command({.verb = wire::flush}, request); }
    add(&request).reports = true;
    proceed();
}

void Stream::lock(weft_lock_mode mode, bool impatient, Request &request) {
    add_command({.verb = wire::lock, .which = mode, .impatient = impatient ? 1U : 0U}, request);
}

void Stream::unlock(Request &request) {
    flushes_each_write_ = false;
    writes_ = 0;
    add_command({.verb = wire::unlock}, request);
}

void Stream::proceed() {
    push();
    retire();
    if (!idle()) { peer.messenger.engine.keep(*this); }
}

bool Stream::run() {
    const bool pushed = push();
    const bool retired = retire();
    if (!idle()) {
        peer.expected = true;
        peer.messenger.engine.keep(*this);
    }
    return pushed || retired;
}

bool Stream::push() {
    moved_ = false;
    if (any_lost_ && !rewind()) [[unlikely]] { return false; }
    while (unstarted_ != entries_.end() && !peer.failure &&
           (unstarted_->launched || advance(*unstarted_))) {
        unstarted_->launched = true;
        ++unstarted_;
        moved_ = true;
    }
    return moved_;
}

void Stream::recycle_first() {
    constexpr size_t most_spare = 4;
    if (spare_.size() == most_spare) { return entries_.pop_front(); }
    spare_.splice(spare_.begin(), entries_, entries_.begin());
    std::destroy_at(&spare_.front());
    std::construct_at(&spare_.front());
}

bool Stream::retire() {
    bool any = false;
    for (; !idle() && entries_.front().transfers == 0; any = true) {
        const Entry &entry = entries_.front();
        const bool started = unstarted_ != entries_.begin();
        const bool over = started && entry.awaited == 0 && !entry.awaits_answer && !entry.lost;
        if (!over && !peer.failure) { break; }

        std::optional<Error> error = peer.failure;
        if (!error && entry.reports && entry.request != nullptr) { error = std::exchange(fault_, {}); }
        Request *request = entry.request;
        if (!started) { ++unstarted_; }
        recycle_first();
        if (request == nullptr) { continue; }
        if (error) { request->set_error(*error); }
        peer.messenger.requests.complete(*request);
    }
    return any;
}

bool Stream::advance(Entry &entry) {
    if (entry.command) { return send_command(entry); }
    if (entry.length == 0) { return true; }
    if (entry.effect.atomic() && window_.atomics_adapter != nullptr) {
        return transfer_atomic(entry, *window_.atomics_adapter);
    }
    if (peer.out == nullptr) {
        peer.dial();
        return false;
    }
    if (peer.out->state != Link::State::up) { return false; }
    const weft_key *key = nullptr;
    if (const Adapter *adapter = adapter_for(entry, key)) { return transfer(entry, *adapter, *key); }
    return !entry.lost && send_checks(entry) && send_frames(entry);
}

bool Stream::transmit(wire::Command command, BlockList blocks, const void *data, size_t size,
                      uint32_t flags) {
    Link &link = *peer.out;
    if (link.state != Link::State::up) { return false; }
    command.blocks = blocks.size();
    const auto header = wire::Header::make(wire::Kind::access, window_.comm.id,
                                           std::bit_cast<uint32_t>(command), window_.comm.rank);
    char *head = window_.windows.frame_head.data();
    std::memcpy(head, &header, sizeof header);
    copy_bytes(head + sizeof header, blocks.data(), blocks.size_bytes());

    const weft_result result =
        link.send_behind_held({head, sizeof header + blocks.size_bytes()}, data, size, flags);
    if (result != WEFT_OK && result != WEFT_HELD) { return false; }
    link.bytes += size;
    return moved_ = true;
}

bool Stream::send_command(Entry &entry) {
    const wire::Command command = *entry.command;
    if (command.verb == wire::flush && !unconfirmed_) { return true; }
    if (peer.out == nullptr) {
        peer.dial();
        return false;
    }
    // A frame could overtake the adapter's work, and hand the lock on too early.
    if (command.verb == wire::unlock && transfers_ > 0) { return false; }
    if (!transmit(command, {}, nullptr, 0, 0)) { return false; }
    entry.awaits_answer = true;
    if (command.verb != wire::lock) { unconfirmed_ = false; }
    return true;
}

/// Only the target knows what is attached. So that a refused access touches nothing, it sees all the
/// blocks before any data, unless one frame holds both.
bool Stream::send_checks(Entry &entry) {
    if (!window_.dynamic) { return true; }
    const Device &device = peer.out->device;
    const size_t most = blocks_in_frame(device);
    if (entry.blocks.size() == 1 && entry.length <= Effect::largest_element) { return true; }
    while (entry.checked < entry.blocks.size()) {
        const BlockList rest = entry.blocks.subspan(entry.checked);
        const BlockList some = rest.first(std::min(most, rest.size()));
        const wire::Command check{.verb = wire::check, .continues = entry.checked > 0 ? 1U : 0U};
        if (!transmit(check, some, nullptr, 0, WEFT_SEND_MORE)) { return false; }
        entry.checked += some.size();
    }
    return true;
}

bool Stream::send_frames(Entry &entry) {
    const Effect &effect = entry.effect;
    const Device &device = peer.out->device;
    const size_t most_blocks = std::min(blocks_in_frame(device), entry.blocks.size());
    const uint64_t room =
        device.info.max_send - sizeof(wire::Header) - most_blocks * sizeof(weft_block);
    const uint64_t piece = std::min({piece_size(device, entry.length), room, wire::longest_fetch});
    const uint64_t most_bytes = std::max(piece & ~(effect.element - 1), effect.element);

    std::vector<weft_block> &pieces = window_.windows.frame_blocks;
    while (entry.started < entry.length) {
        if (effect.fetches && awaited_ >= pieces_ahead * device.info.fragment) { return false; }
        Place place = entry.place;
        uint64_t length = 0;
        pieces.clear();
        while (length < most_bytes && pieces.size() < most_blocks &&
               place.block < entry.blocks.size()) {
            length += pieces.emplace_back(entry.take(place, most_bytes - length)).size;
        }

        wire::Command command = command_for(effect);
        command.continues = entry.started > 0 || entry.checked > 0 ? 1 : 0;
        command.confirms = entry.confirms && entry.started + length == entry.length ? 1 : 0;
        const uint64_t size = effect.data_size(length);
        const void *data =
            size > 0 ? entry.data.read(entry.started, size, peer.messenger.bounce) : nullptr;
        // A flush or a turn follows, with which the frame can share a system call.
        if (!transmit(command, pieces, data, size, WEFT_SEND_MORE)) { return false; }

        entry.place = place;
        entry.started += length;
        entry.awaits_answer = command.confirms != 0;
        unconfirmed_ = !effect.fetches && !entry.awaits_answer;
        if (effect.fetches) {
            entry.awaited += length;
            awaited_ += length;
        }
    }
    ++peer.out->messages;
    return true;
}

/// `data` is null for bytes that were refused.
void Stream::on_data(const char *data, uint64_t size) {
    const auto entry = std::ranges::find_if(entries_, &Entry::awaited);
    if (entry == entries_.end() || size > entry->awaited) {
        throw Error(WEFT_ERR_PEER, "it sent more of a window than was asked for");
    }
    if (data != nullptr) { entry->result.write(entry->received, data, size); }
    entry->received += size;
    entry->awaited -= size;
    awaited_ -= size;
}

void Stream::on_reply(wire::Reply reply, std::string_view body) {
    const auto answer = [&](bool to_lock) -> Entry & {
        const auto entry = std::ranges::find_if(entries_, [&](const Entry &asked) {
            return asked.awaits_answer &&
                   (asked.command && asked.command->verb == wire::lock) == to_lock;
        });
        if (entry == entries_.end()) { throw Error(WEFT_ERR_PEER, "it answers what was not asked"); }
        entry->awaits_answer = false;
        return *entry;
    };
    switch (reply) {
    case wire::Reply::data: on_data(body.data(), body.size()); break;
    case wire::Reply::skipped: on_data(nullptr, Reader(body).raw<uint64_t>()); break;
    case wire::Reply::refused:
        if (!fault_) { fault_ = Error(WEFT_ERR_RANGE, "{}", body); }
        break;
    case wire::Reply::done: answer(false); break;
    case wire::Reply::locked:
        if (Entry &entry = answer(true); !body.empty()) {
            entry.request->set_error({WEFT_ERR_PEER, "{}", body});
        }
        break;
    default: throw Error(WEFT_ERR_PEER, "its reply is of an unknown kind");
    }
    retire();
}

} // namespace weft
