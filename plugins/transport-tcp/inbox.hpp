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
    /// It starts in the middle of a page. Some CPUs copy many times slower to just past the source's
    /// place in a page, and both the kernel's buffers and large ones of programs start near a page's.
    struct Buffer {
        static constexpr size_t page = 4096;

        std::unique_ptr<std::byte[]> memory;

        [[nodiscard]] std::byte *get() const {
            return memory.get() + (page / 2 - reinterpret_cast<uintptr_t>(memory.get())) % page;
        }
    };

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
