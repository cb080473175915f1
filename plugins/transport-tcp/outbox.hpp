// Writes a link's frames in order, and keeps what the socket does not take.
#pragma once

#include <sys/uio.h>
#include <weft/plugin/transport.h>

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "frame.hpp"

namespace weft::tcp {

/// Functions that write throw std::system_error when the connection is broken.
class Outbox {
public:
    /// Holds back up to `merge` bytes of messages that come with WEFT_SEND_MORE.
    explicit Outbox(size_t merge) : merge_(merge) {}

    /// As in weft_transport_ops. A large payload is copied only if the socket does not take it all.
    weft_result send(int socket, weft_bytes header, weft_bytes payload, bool more);

    /// As in weft_transport_ops. It takes one at a time, which bounds the wait of a later message.
    weft_result put(int socket, const weft_transfer &transfer);

    /// Returns whether the socket took anything.
    bool flush(int socket) { return !empty() && write(socket, {}).in_all != 0; }

    [[nodiscard]] bool empty() const { return !holds_messages() && !put_; }
    [[nodiscard]] size_t held() const { return bytes_.size() - start_; }
    [[nodiscard]] uint64_t left_to_put() const {
        return put_ ? sizeof put_->header + put_->header.length - put_->written : 0;
    }
    [[nodiscard]] bool holds_messages() const { return held() != 0; }

    /// Whether the last write found the socket full.
    [[nodiscard]] bool blocked() const { return blocked_; }

    /// The contexts of puts that the kernel has taken whole.
    std::vector<void *> take_finished() { return std::exchange(finished_, {}); }
    [[nodiscard]] bool has_finished() const { return !finished_.empty(); }

    /// Drops all that is unwritten, and returns the context of a put among it.
    std::optional<void *> abandon();

private:
    struct Put {
        PutHeader header;
        void *data;
        void *context;
        size_t behind;        // How many of the held bytes go first.
        uint64_t written = 0; // Of header and data.
    };
    struct Written {
        size_t in_all;
        size_t of_message;
    };

    void hold(std::span<const iovec> message, size_t skip);
    Written write(int socket, std::span<const iovec> message);
    size_t advance(size_t written);

    size_t merge_;
    std::vector<std::byte> bytes_; // Messages, unwritten from `start_` on.
    size_t start_ = 0;
    std::optional<Put> put_;
    std::vector<void *> finished_;
    bool blocked_ = false;
};

} // namespace weft::tcp
