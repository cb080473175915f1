#include "windows/server.hpp"

#include "base/codec.hpp"
#include "windows/windows.hpp"

namespace weft {
namespace {

void require_of_frame(bool valid, const char *problem) {
    if (!valid) { throw Error(WEFT_ERR_PEER, "{}", problem); }
}

Effect effect_of(wire::Command command) {
    Effect effect{static_cast<weft_action>(command.verb), command.fetches != 0};
    if (effect.action == WEFT_ACCUMULATE) {
        require_of_frame(command.which <= WEFT_MAXLOC, "it asks for an unknown operation");
        effect.op =
            builtin_op(static_cast<weft_operator>(command.which), static_cast<weft_type>(command.type));
        require_of_frame(effect.op != nullptr, "it asks for an unknown operation");
        effect.element = effect.op->reducer.element;
    } else {
        effect.element = size_t{1} << command.type;
    }
    require_of_frame(effect.element <= Effect::largest_element, "its elements are too long");
    return effect;
}

uint64_t length_of(BlockList blocks, size_t element) {
    uint64_t length = 0;
    for (const weft_block &block : blocks) {
        require_of_frame(block.size <= wire::longest_fetch && (block.size & (element - 1)) == 0,
                         "a block of its access has a wrong size");
        length += block.size;
    }
    require_of_frame(length <= wire::longest_fetch, "a frame of its access is too long");
    return length;
}

} // namespace

void Server::reply(Channel &origin, wire::Reply reply, std::string_view body) const {
    if (origin.out == nullptr) { return; }
    const Comm &comm = window_.comm;
    origin.out->tell(
        wire::Header::make(wire::Kind::reply, comm.id, static_cast<uint32_t>(reply), comm.rank), body);
}

/// The origin may pass the news on to a process that reads this memory itself.
void Server::confirm(Channel &origin) const {
    std::atomic_thread_fence(std::memory_order_release);
    reply(origin, wire::Reply::done);
}

/// The way back may be over another device, with shorter messages.
void Server::reply_with_data(Channel &origin, const std::byte *data, uint64_t size,
                             size_t element) const {
    if (origin.out == nullptr) { return; }
    const uint64_t piece = (origin.out->device.info.max_send - sizeof(wire::Header)) & ~(element - 1);
    const std::string_view all(reinterpret_cast<const char *>(data), size);
    for (uint64_t at = 0; at < size; at += piece) {
        reply(origin, wire::Reply::data, all.substr(at, piece));
    }
    origin.out->bytes += size;
}

bool Server::admits(Channel &origin, int rank, wire::Command command, BlockList blocks) {
    if (!refused_.empty()) [[unlikely]] {
        if (command.continues != 0 && refused_.contains(rank)) { return false; }
        refused_.erase(rank);
    }
    const std::optional<Error> fault = window_.find_fault(window_.comm.rank, blocks);
    if (!fault) { return true; }
    refused_.insert(rank);
    reply(origin, wire::Reply::refused, std::string_view(fault->what()).substr(0, WEFT_MIN_SEND / 2));
    return false;
}

void Server::access(Channel &origin, const Effect &effect, BlockList blocks, std::string_view data,
                    uint64_t length) {
    const Member &own = window_.own();
    if (effect.action == WEFT_GET && blocks.size() == 1) {
        return reply_with_data(origin, own.at(blocks[0].offset), length, 1);
    }
    if (effect.fetches) { fetched_.resize(std::max<size_t>(fetched_.size(), length)); }
    const Access whole{effect, Buffer::of(data), {fetched_.data(), length}, length};
    if (length > 0) { own.access(whole, blocks, window_.mark); }
    if (effect.fetches) { reply_with_data(origin, fetched_.data(), length, effect.element); }
}

void Server::serve(Channel &origin, int rank, wire::Command command, std::string_view body) {
    switch (command.verb) {
    case wire::unlock: release(rank); [[fallthrough]];
    case wire::flush: return confirm(origin);
    case wire::lock: {
        const auto mode = command.which != 0 ? WEFT_LOCK_EXCLUSIVE : WEFT_LOCK_SHARED;
        const bool impatient = command.impatient != 0 && mode == WEFT_LOCK_SHARED;
        waiting_.push_back({origin, rank, {window_.own().guards->lock, mode, impatient}});
        grant();
        return;
    }
    default: require_of_frame(command.verb <= wire::check, "it asks a window for something unknown");
    }

    Reader in(body);
    blocks_.resize(command.blocks);
    for (weft_block &block : blocks_) { block = in.raw<weft_block>(); }
    const bool admitted = admits(origin, rank, command, blocks_);
    if (command.verb == wire::check) { return; }

    const Effect effect = effect_of(command);
    const uint64_t length = length_of(blocks_, effect.element);
    const std::string_view data = in.rest();
    require_of_frame(data.size() == effect.data_size(length), "its data does not fit its blocks");
    require_of_frame(effect.action != WEFT_COMPARE_SWAP || blocks_.size() == 1,
                     "it swaps several blocks");
    if (admitted) {
        access(origin, effect, blocks_, data, length);
    } else if (effect.fetches) {
        reply(origin, wire::Reply::skipped, Writer().raw(length).take());
    }
    if (command.confirms != 0) { confirm(origin); }
}

void Server::release(int rank) {
    const auto holder = holders_.extract(rank);
    require_of_frame(!holder.empty(), "it frees a lock that it does not hold");
    window_.own().guards->lock.release(holder.mapped());
    grant();
}

bool Server::grant() {
    const size_t before = waiting_.size();
    const std::optional<Error> &failure = window_.comm.failure;
    waiting_.remove_if([&](Waiting &one) {
        if (one.claim.try_enter()) {
            holders_[one.rank] = one.claim.mode;
            reply(one.origin, wire::Reply::locked);
            return true;
        }
        if (!failure || !one.claim.gives_up()) { return false; }
        reply(one.origin, wire::Reply::locked,
              std::string_view(failure->what()).substr(0, WEFT_MIN_SEND / 2));
        return true;
    });
    if (!waiting_.empty()) { window_.windows.engine.keep(*this); }
    return waiting_.size() < before;
}

bool Server::run() { return grant(); }

/// Nothing announces that another process has freed the lock in shared memory, or that time has passed.
Sleep Server::arm() { return waiting_.empty() ? Sleep::soundly : Sleep::briefly; }

} // namespace weft
