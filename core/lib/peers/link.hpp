// The host's side of a transport's link.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "peers/device.hpp"
#include "peers/frame.hpp"

namespace weft {
class Peer;
using Link = weft_peer;
} // namespace weft

struct weft_peer {
    enum class State : uint8_t { dialling, up, ended, closing };

    weft::Peer &peer;
    weft::Device &device;
    weft_link *handle = nullptr;
    uint64_t messages = 0;
    uint64_t bytes = 0;

    State state = State::dialling;
    bool was_up = false;
    bool heard_goodbye = false;
    bool holding = false;                    ///< The transport has frames that have not left.
    uint32_t transfers = 0;                  ///< Under way.
    std::optional<uint32_t> remote_device{}; ///< From its hello.
    std::list<std::string> controls{};       ///< Frames that found it busy.
    std::string reason{};                    ///< Why it ended.

    weft_result send(const weft::wire::Header &header, const void *payload, size_t size,
                     uint32_t flags) {
        if (!device.active) [[unlikely]] { activate(); }
        return device.ops.send(device.handle, handle, &header, sizeof header, payload, size, flags);
    }

    /// The same while earlier frames may be held: WEFT_OK means that those have left too.
    weft_result send_behind_held(const weft::wire::Header &header, const void *payload, size_t size,
                                 uint32_t flags);

    /// The same for a header with more behind it.
    weft_result send_behind_held(std::string_view head, const void *payload, size_t size,
                                 uint32_t flags);

    /// Sends a frame that no request waits for, now or as soon as there is room.
    void tell(const weft::wire::Header &header, std::string_view payload = {});

    /// Says whether any went.
    bool flush_controls();
    [[nodiscard]] bool has_controls() const { return state == State::up && !controls.empty(); }

    void activate();
};
