// One opened device of a transport, and the host's side of the transport ABI.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "peers/card.hpp"
#include "plugins/catalog.hpp"

namespace weft {

struct Device : weft_transport_host {
    weft_transport_ops ops;
    weft_device *handle = nullptr;

    // Only hot devices are polled on every turn. See Engine::cool.
    bool hot = false;
    bool stirred = false;
    uint32_t quiet_ticks = 0;
    uint32_t links = 0;

    Plugin &plugin;
    uint32_t index; ///< Among all devices of this process.
    weft_device_info info{};

    // Of links that are gone.
    uint64_t messages = 0;
    uint64_t bytes = 0;

    Device(Plugin &owner, uint32_t place, uint32_t wanted_scopes);
    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;
    ~Device();

    /// Opens the plugin's device of that number. False if it declines.
    bool open(uint32_t number);
    void expose();
    [[nodiscard]] Endpoint endpoint() const;

    bool poll(uint32_t flags) {
        if (ops.progress(handle, flags) == 0) { return false; }
        stirred = true;
        return true;
    }
};

/// Every device of every usable transport. A plugin without one keeps its reason as its `problem`.
std::vector<std::unique_ptr<Device>> open_devices(uint32_t scopes);

} // namespace weft
