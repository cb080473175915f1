// The host's side of a transport's link.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "peers/device.hpp"
#include "peers/session.hpp"

struct weft_peer {
    enum class State : uint8_t { dialling, up, ended, closing };

    weft::Peer &peer;
    weft::Device &device;
    weft_link *handle =
        nullptr; ///< Null again once it is disconnected, if it is still the peer's `out`.
    weft::Session *session = nullptr;
    uint64_t messages = 0;
    uint64_t bytes = 0;

    State state = State::dialling;
    bool was_up = false; ///< It has said hello.
    bool heard_goodbye = false;
    bool holding = false;                    ///< The transport has frames that have not left.
    uint32_t transfers = 0;                  ///< Under way.
    std::optional<uint32_t> remote_device{}; ///< From its hello.
    std::list<std::string> controls{};       ///< Frames that found it busy.
    std::string reason{};                    ///< Why it ended.

    // In a session.
    uint32_t epoch = UINT32_MAX; ///< Of the peer's latest `resume` here.
    bool heard = false;          ///< Since the last review.
    bool on_probation = false;   ///< Its route has failed before, so it serves only if no other can.
    bool abandoned = false;      ///< By this end, so its transport may take long to let go of it.

    /// Only while it is clear.
    [[gnu::always_inline]] weft_result send(const weft::wire::Header &header, const void *payload,
                                            size_t size, uint32_t flags) {
        if (!device.active) [[unlikely]] { activate(); }
        const weft_result result =
            device.ops.send(device.handle, handle, &header, sizeof header, payload, size, flags);
        if (session != nullptr && (result == WEFT_OK || result == WEFT_HELD)) {
            record(header, {static_cast<const char *>(payload), size});
        }
        return result;
    }

    /// The same at any time, and while earlier frames may be held: WEFT_OK means that those have left
    /// too. `head` is a header, and may have more behind it.
    weft_result send_behind_held(std::string_view head, const void *payload, size_t size,
                                 uint32_t flags);

    /// Sends a frame that no request waits for, now or as soon as there is room.
    void tell(const weft::wire::Header &header, std::string_view payload = {});

    /// The same past the session, for a frame that is of no use on another link.
    void signal(const weft::wire::Header &header, std::string_view payload = {});

    /// Hands a frame to the transport, and does no more.
    weft_result transmit(std::string_view head, std::string_view payload, uint32_t flags);

    /// Says whether any went.
    bool flush_controls();
    [[nodiscard]] bool has_controls() const { return state == State::up && !controls.empty(); }

    /// A frame that is sent now overtakes none.
    [[nodiscard]] bool is_clear() const {
        return state == State::up && controls.empty() && (session == nullptr || session->caught_up());
    }

    [[nodiscard]] bool is_lingering() const { return abandoned && handle != nullptr; }

    void activate();

    // None of these may be called from an upcall.

    /// Nothing unless the transport has the extension.
    [[nodiscard]] std::optional<weft_link_report> inspect() const;

    /// Such as "tcp eth0".
    [[nodiscard]] std::string path() const;

    /// It is being dialled, and the peer's host is known to have answered.
    [[nodiscard]] bool is_answered() const;
    [[nodiscard]] weft_link_health how_dial_failed(weft::Clock::duration took) const;

private:
    /// Out of line, since `send` is inlined where links mostly have no session.
    void record(const weft::wire::Header &header, std::string_view payload) const;
};
