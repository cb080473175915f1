#include "outbox.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <system_error>

namespace weft::tcp {
namespace {

/// Up to here, one copy and send() cost less than sendmsg() with its vector.
constexpr size_t copy_limit = 2048;

/// What may wait for a full socket, beside the rest of one message.
constexpr size_t queue_limit = size_t{64} << 10;

iovec part(const void *data, size_t size) { return {const_cast<void *>(data), size}; }

size_t taken(ssize_t result) {
    if (result >= 0) [[likely]] { return result; }
    if (errno == EAGAIN) { return 0; }
    throw std::system_error(errno, std::generic_category());
}

} // namespace

weft_result Outbox::send(int socket, weft_bytes header, weft_bytes payload, bool more) {
    assert(header.size + payload.size <= max_message);
    const MessageLength length = header.size + payload.size;
    const size_t size = sizeof length + length;
    const std::array message = {part(&length, sizeof length), part(header.data, header.size),
                                part(payload.data, payload.size)};

    if (blocked_ ? held() + size <= queue_limit : more && held() + size <= merge_) {
        hold(message, 0);
        return WEFT_HELD;
    }

    size_t written = 0;
    if (empty() && size <= copy_limit) [[likely]] {
        std::array<std::byte, copy_limit> frame;
        std::byte *end = frame.data();
        for (const auto &[data, count] : message) {
            end = std::copy_n(static_cast<const std::byte *>(data), count, end);
        }
        written = taken(::send(socket, frame.data(), size, MSG_NOSIGNAL));
        blocked_ = written < size;
    } else {
        written = write(socket, message).of_message;
    }
    if (written == size) [[likely]] { return WEFT_OK; }

    // Busy only with something waiting, whose leaving then tells the host that there is room.
    if (written == 0 && !empty()) { return WEFT_BUSY; }
    hold(message, written);
    return WEFT_HELD;
}

weft_result Outbox::put(int socket, const weft_transfer &transfer) {
    if (put_) { return WEFT_BUSY; }
    put_ = {.header = {.token = transfer.token, .offset = transfer.offset, .length = transfer.length},
            .data = transfer.buffer,
            .context = transfer.context,
            .behind = held()};
    try {
        flush(socket);
    } catch (const std::exception &) {
        put_.reset(); // A put that fails at once is not completed.
        throw;
    }
    return WEFT_OK;
}

std::optional<void *> Outbox::abandon() {
    bytes_ = std::vector<std::byte>();
    start_ = 0;
    blocked_ = false;
    if (!put_) { return std::nullopt; }
    return std::exchange(put_, std::nullopt)->context;
}

void Outbox::hold(std::span<const iovec> message, size_t skip) {
    if (start_ > held()) { bytes_.erase(bytes_.begin(), bytes_.begin() + std::exchange(start_, 0)); }
    for (const auto &[data, size] : message) {
        const auto *const first = static_cast<const std::byte *>(data);
        const size_t skipped = std::min(skip, size);
        bytes_.insert(bytes_.end(), first + skipped, first + size);
        skip -= skipped;
    }
}

/// Offers the socket all that waits, and then `message`, in one system call.
Outbox::Written Outbox::write(int socket, std::span<const iovec> message) {
    std::array<iovec, 7> parts;
    msghdr gathered{};
    gathered.msg_iov = parts.data();
    size_t offered = 0;
    const auto add = [&](const void *data, size_t skip, size_t end) {
        if (skip >= end) { return; }
        assert(gathered.msg_iovlen < parts.size());
        parts[gathered.msg_iovlen++] = part(static_cast<const std::byte *>(data) + skip, end - skip);
        offered += end - skip;
    };

    const size_t split = put_ ? start_ + put_->behind : bytes_.size();
    add(bytes_.data(), start_, split);
    if (put_) {
        add(&put_->header, put_->written, sizeof(PutHeader));
        add(put_->data, put_->written - std::min<uint64_t>(put_->written, sizeof(PutHeader)),
            put_->header.length);
        add(bytes_.data(), split, bytes_.size());
    }
    for (const auto &[data, size] : message) { add(data, 0, size); }

    const size_t written = taken(sendmsg(socket, &gathered, MSG_NOSIGNAL));
    blocked_ = written < offered;
    return {.in_all = written, .of_message = advance(written)};
}

/// Forgets what was written of the waiting bytes, and returns how many more were written.
size_t Outbox::advance(size_t written) {
    const auto take = [&](uint64_t most) {
        const size_t count = std::min<uint64_t>(written, most);
        written -= count;
        return count;
    };
    if (put_) {
        assert(put_->behind <= held());
        const size_t ahead = take(put_->behind);
        start_ += ahead;
        put_->behind -= ahead;

        const uint64_t size = sizeof(PutHeader) + put_->header.length;
        put_->written += take(size - put_->written);
        if (put_->written == size) {
            finished_.push_back(put_->context);
            put_.reset();
        }
    }
    start_ += take(held());
    if (held() == 0) {
        start_ = 0;
        bytes_.clear();
        // The rest of one large message must not stay allocated for every peer.
        if (bytes_.capacity() > 2 * std::max(merge_, queue_limit)) { bytes_.shrink_to_fit(); }
    }
    return written;
}

} // namespace weft::tcp
