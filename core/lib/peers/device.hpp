// One opened device of a transport, and the host's side of the transport ABI.
#pragma once

#include <weft/plugin/ext/link.h>

#include "peers/card.hpp"
#include "plugins/catalog.hpp"
#include "progress/engine.hpp"

namespace weft {

struct Network;

struct Device : Source, weft_transport_host {
    /// The upcalls that carry data, which are for the floor above.
    struct Upcalls {
        decltype(weft_transport_host::receive) receive;
        decltype(weft_transport_host::flushed) flushed;
        decltype(weft_transport_host::completed) completed;
        decltype(weft_transport_host::landed) landed;
        decltype(weft_transport_host::window) window;
    };

    Network &network;
    Plugin &plugin;
    uint32_t index;           ///< Among all devices of this process.
    weft_link_ops link_ops{}; ///< Empty unless it has that extension.

    // Of links that are gone.
    uint64_t messages = 0;
    uint64_t bytes = 0;

    /// It is to be the next of the network's devices.
    Device(Network &home, Plugin &owner, uint32_t wanted_scopes);
    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;
    ~Device();

    /// Opens the plugin's device of that number. False if it declines.
    bool open(uint32_t number);
    void expose();
    [[nodiscard]] Endpoint endpoint() const;

    /// It sees a peer's death with nothing sent.
    [[nodiscard]] bool watches_peers() const;

    // For how long to go on dialling: a peer that has had a link, and one that has not.
    [[nodiscard]] std::chrono::seconds outage_timeout() const;
    [[nodiscard]] std::chrono::seconds contact_timeout() const;
};

} // namespace weft
