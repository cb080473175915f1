// A host that records what an Inbox tells it, and offers one window.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "inbox.hpp"

class Recorder {
public:
    static constexpr uint32_t token = 7;

    std::vector<std::string> messages;
    std::vector<char> window;
    uint64_t landed = 0;

    Recorder(size_t window_size, weft::tcp::ReadBuffers &buffers)
        : window(window_size), inbox_(host_, buffers) {
        host_.receive = [](weft_peer *peer, const void *message, size_t size) {
            self(peer).messages.emplace_back(static_cast<const char *>(message), size);
        };
        host_.landed = [](weft_peer *peer, uint32_t, uint64_t length) { self(peer).landed += length; };
        host_.window = [](weft_peer *peer, uint32_t asked, uint64_t offset, uint64_t length,
                          uint32_t access) -> void * {
            std::vector<char> &window = self(peer).window;
            const bool inside = offset <= window.size() && length <= window.size() - offset;
            return asked == token && inside && access == WEFT_ACCESS_REMOTE_WRITE
                       ? window.data() + offset
                       : nullptr;
        };
    }

    /// Feeds the bytes as a socket would, in as many reads as the inbox asks for.
    void feed(std::string_view bytes) {
        auto *const peer = reinterpret_cast<weft_peer *>(this);
        while (!bytes.empty()) {
            const auto space = inbox_.space(peer);
            const size_t size = std::min(space.size(), bytes.size());
            std::memcpy(space.data(), bytes.data(), size);
            bytes.remove_prefix(size);
            inbox_.arrived(peer, size);
        }
    }

private:
    static Recorder &self(weft_peer *peer) { return *reinterpret_cast<Recorder *>(peer); }

    weft_transport_host host_{};
    weft::tcp::Inbox inbox_;
};
