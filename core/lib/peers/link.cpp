#include "peers/link.hpp"

#include <cstring>

#include "peers/network.hpp"

using namespace weft;

void Link::activate() { device.network.engine.activate(device); }

weft_result Link::send_behind_held(const wire::Header &header, const void *payload, size_t size,
                                   uint32_t flags) {
    return send_behind_held({reinterpret_cast<const char *>(&header), sizeof header}, payload, size,
                            flags);
}

weft_result Link::send_behind_held(std::string_view head, const void *payload, size_t size,
                                   uint32_t flags) {
    activate();
    const weft_result result =
        device.ops.send(device.handle, handle, head.data(), head.size(), payload, size, flags);
    if (result == WEFT_OK && holding) { device.flushed(this); }
    return result;
}

void Link::tell(const wire::Header &header, std::string_view payload) {
    if (state != State::up) { return; }
    if (controls.empty() && send_behind_held(header, payload.data(), payload.size(), 0) != WEFT_BUSY) {
        return;
    }
    controls.emplace_back(reinterpret_cast<const char *>(&header), sizeof header).append(payload);
    peer.update_direct_path();
    peer.schedule();
}

bool Link::flush_controls() {
    bool moved = false;
    while (has_controls()) {
        const std::string &frame = controls.front();
        wire::Header header{};
        std::memcpy(&header, frame.data(), sizeof header);
        const std::string_view payload = std::string_view(frame).substr(sizeof header);
        if (send_behind_held(header, payload.data(), payload.size(), 0) == WEFT_BUSY) { break; }
        controls.pop_front();
        moved = true;
    }
    return moved;
}
