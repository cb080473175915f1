#include "inbox.hpp"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace weft::tcp {
namespace {

constexpr size_t max_spare_buffers = 8;

template <class Value> Value load(const std::byte *bytes) {
    Value value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

} // namespace

std::span<std::byte> Inbox::other_space(weft_peer *peer) {
    if (put_.length != 0) { return put_window(peer); }
    if (kept_ == 0) {
        // Only the pages that are read into become resident.
        const size_t capacity =
            sizeof(MessageLength) + max_message + sizeof(PutHeader) + buffers_.read_size;
        buffers_.spare.push_back(
            {std::make_unique_for_overwrite<std::byte[]>(capacity + ReadBuffers::Buffer::page)});
        return {buffers_.spare.back().get(), buffers_.read_size};
    }

    std::byte *const end = partial_.get() + kept_;
    const size_t length = kept_ < sizeof(MessageLength) ? 0 : load<MessageLength>(partial_.get());
    if (length == PutHeader::mark || length <= buffers_.read_size / 4) {
        return {end, buffers_.read_size};
    }
    // A long message is likely followed by another: stop after its header, to have little to move.
    return {end, sizeof(MessageLength) + length - kept_ + sizeof(PutHeader)};
}

void Inbox::arrived(weft_peer *peer, size_t size) {
    if (put_.length != 0) {
        put_arrived(peer, size);
    } else if (kept_ != 0) {
        keep(deliver(peer, {partial_.get(), kept_ + size}));
    } else if (const auto rest = deliver(peer, {buffers_.spare.back().get(), size}); !rest.empty()) {
        partial_ = std::move(buffers_.spare.back());
        buffers_.spare.pop_back();
        keep(rest);
    }
}

/// Returns what is left, which is less than a message or a put's header.
std::span<std::byte> Inbox::deliver(weft_peer *peer, std::span<std::byte> bytes) {
    while (bytes.size() >= sizeof(MessageLength)) {
        const auto length = load<MessageLength>(bytes.data());
        if (length <= max_message) [[likely]] {
            if (bytes.size() < sizeof length + length) { break; }
            host_.receive(peer, bytes.data() + sizeof length, length);
            bytes = bytes.subspan(sizeof length + length);
            continue;
        }
        if (length != PutHeader::mark) {
            throw std::runtime_error("the peer sent an overlong message");
        }
        if (bytes.size() < sizeof put_) { break; }

        put_ = load<PutHeader>(bytes.data());
        if (put_.length == 0 || put_.offset > UINT64_MAX - put_.length) {
            throw std::runtime_error("the peer sent a put with an impossible range");
        }
        const size_t here = std::min<uint64_t>(put_.length, bytes.size() - sizeof put_);
        std::memcpy(put_window(peer).data(), bytes.data() + sizeof put_, here);
        put_arrived(peer, here);
        bytes = bytes.subspan(sizeof put_ + here);
    }
    return bytes;
}

void Inbox::keep(std::span<std::byte> rest) {
    assert(rest.size() < sizeof(MessageLength) + max_message);
    kept_ = rest.size();
    if (kept_ == 0) {
        if (buffers_.spare.size() < max_spare_buffers) {
            buffers_.spare.push_back(std::move(partial_));
        }
        partial_ = {};
    } else if (rest.data() != partial_.get()) {
        std::memmove(partial_.get(), rest.data(), kept_);
    }
}

/// Asked anew for each read, since the host's answer lasts only until `progress` returns.
std::span<std::byte> Inbox::put_window(weft_peer *peer) const {
    const uint64_t missing = put_.length - put_done_;
    void *const window =
        host_.window(peer, put_.token, put_.offset + put_done_, missing, WEFT_ACCESS_REMOTE_WRITE);
    if (window == nullptr) {
        throw std::runtime_error("the peer wrote outside the memory offered to it");
    }
    return {static_cast<std::byte *>(window), missing};
}

void Inbox::put_arrived(weft_peer *peer, size_t size) {
    assert(size <= put_.length - put_done_);
    put_done_ += size;
    if (put_done_ == put_.length) {
        put_done_ = 0;
        host_.landed(peer, put_.token, std::exchange(put_.length, 0));
    }
}

} // namespace weft::tcp
