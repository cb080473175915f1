#include "peers/link.hpp"

#include <cstring>

#include "peers/network.hpp"

using namespace weft;

void Link::activate() { device.network.engine.activate(device); }

weft_result Link::transmit(std::string_view head, std::string_view payload, uint32_t flags) {
    activate();
    const weft_result result = device.ops.send(device.handle, handle, head.data(), head.size(),
                                               payload.data(), payload.size(), flags);
    if (result == WEFT_OK && holding) { device.flushed(this); }
    return result;
}

weft_result Link::send_behind_held(std::string_view head, const void *payload, size_t size,
                                   uint32_t flags) {
    const std::string_view body(static_cast<const char *>(payload), size);
    if (session != nullptr && (!is_clear() || session->is_full())) { return WEFT_BUSY; }

    // The log must have the frame before any that a completed request may lead to.
    activate();
    const weft_result result =
        device.ops.send(device.handle, handle, head.data(), head.size(), payload, size, flags);
    if (result == WEFT_OK || result == WEFT_HELD) {
        ++peer.frames_sent;
        if (session != nullptr) { session->record(head, body); }
    }
    if (result == WEFT_OK && holding) { device.flushed(this); }
    return result;
}

void Link::tell(const wire::Header &header, std::string_view payload) {
    if (session == nullptr) {
        peer.frames_sent += state == State::up ? 1 : 0;
        return signal(header, payload);
    }
    assert(this == peer.out);
    const bool fits = sizeof header + payload.size() <= device.info.max_send;
    const weft_result result =
        fits ? send_behind_held(header.bytes(), payload.data(), payload.size(), 0) : WEFT_BUSY;
    if (result == WEFT_OK || result == WEFT_HELD) { return; }
    ++peer.frames_sent;
    session->defer(header.bytes(), payload);
    peer.update_direct_path();
    peer.schedule();
}

void Link::record(const wire::Header &header, std::string_view payload) const {
    session->record(header.bytes(), payload);
}

void Link::signal(const wire::Header &header, std::string_view payload) {
    if (state != State::up) { return; }
    if (controls.empty() && transmit(header.bytes(), payload, 0) != WEFT_BUSY) { return; }
    controls.emplace_back(header.bytes()).append(payload);
    peer.update_direct_path();
    peer.schedule();
}

bool Link::flush_controls() {
    bool moved = false;
    while (has_controls()) {
        const std::string_view frame = controls.front();
        constexpr size_t head = sizeof(wire::Header);
        if (transmit(frame.substr(0, head), frame.substr(head), 0) == WEFT_BUSY) { break; }
        controls.pop_front();
        moved = true;
    }
    return moved;
}

std::optional<weft_link_report> Link::inspect() const {
    if (device.link_ops.inspect == nullptr || handle == nullptr) { return std::nullopt; }
    weft_link_report report{};
    report.size = sizeof report;
    device.link_ops.inspect(device.handle, handle, &report);
    report.path[sizeof report.path - 1] = report.line[sizeof report.line - 1] = '\0';
    return report;
}

std::string Link::path() const {
    const auto report = inspect();
    const std::string label = report && report->path[0] != '\0' ? report->path : device.info.label;
    return label == device.plugin.name ? label : fmt::format("{} {}", device.plugin.name, label);
}

bool Link::is_answered() const {
    const auto report = state == State::dialling ? inspect() : std::nullopt;
    return report && report->health == WEFT_LINK_WELL;
}

/// Where the transport does not say, a quick failure is taken for the answer of the peer's host.
weft_link_health Link::how_dial_failed(Clock::duration took) const {
    if (const auto report = inspect()) { return static_cast<weft_link_health>(report->health); }
    return took < std::chrono::milliseconds(500) ? WEFT_LINK_REFUSED : WEFT_LINK_LOSSY;
}
