// Turns a link's incoming bytes into upcalls. It does no I/O.
#pragma once

#include <weft/plugin/transport.h>

#include <memory>
#include <span>
#include <vector>

#include "frame.hpp"

namespace weft::tcp {

/// The links of a device all read into the last of these buffers. One that is left with part of a
/// message takes the buffer away until the rest has come, so memory does not grow with idle peers.
struct ReadBuffers {
    using Buffer = std::unique_ptr<std::byte[]>;

    size_t read_size = 0; // How much to ask for when it is not known what comes.
    std::vector<Buffer> spare = {};
};

class Inbox {
public:
    Inbox(const weft_transport_host &host, ReadBuffers &buffers) : host_(host), buffers_(buffers) {}

    /// Where the next bytes belong. Both functions throw if the peer breaks the protocol.
    std::span<std::byte> space(weft_peer *peer) {
        if (kept_ == 0 && put_.length == 0 && !buffers_.spare.empty()) [[likely]] {
            return {buffers_.spare.back().get(), buffers_.read_size};
        }
        return other_space(peer);
    }

    /// `size` bytes have been written to the start of `space`.
    void arrived(weft_peer *peer, size_t size);

    [[nodiscard]] bool inside_put() const { return put_.length != 0; }

private:
    std::span<std::byte> other_space(weft_peer *peer);
    std::span<std::byte> deliver(weft_peer *peer, std::span<std::byte> bytes);
    void keep(std::span<std::byte> rest);
    [[nodiscard]] std::span<std::byte> put_window(weft_peer *peer) const;
    void put_arrived(weft_peer *peer, size_t size);

    const weft_transport_host &host_;
    ReadBuffers &buffers_;
    ReadBuffers::Buffer partial_; // Starts with `kept_` bytes of a message or a header.
    size_t kept_ = 0;
    PutHeader put_; // The put that is arriving, if its length is not 0.
    uint64_t put_done_ = 0;
};

} // namespace weft::tcp
