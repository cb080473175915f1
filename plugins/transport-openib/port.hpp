// Finds this host's usable ports.
#pragma once

#include <algorithm>
#include <string>

#include "selection.hpp"
#include "settings.hpp"
#include "verbs.hpp"

namespace weft::openib {

class Survey;

struct Port {
    /// The usable port of this rank, counting from the best. Throws Declined if there is none.
    static Port open(const Settings &settings, uint32_t scopes, uint32_t index);

    /// Why the port cannot carry traffic now, or an empty string.
    [[nodiscard]] std::string trouble() const;

    [[nodiscard]] size_t max_transfer() const { return std::min(attributes.max_msg_sz, 1U << 30); }
    [[nodiscard]] bool has_atomics() const { return limits.atomic_cap != IBV_ATOMIC_NONE; }

    /// All that the adapter can let a peer do.
    [[nodiscard]] int remote_access() const {
        return IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
               (has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
    }

    std::shared_ptr<Survey> survey; ///< Kept for the further ports, while this one is open.
    ibv_device *adapter = nullptr;
    std::shared_ptr<ibv_context> context;
    std::string label;
    uint8_t number = 0;
    ibv_device_attr limits{};
    ibv_port_attr attributes{};
    GidEntry gid;
    uint16_t pkey = 0;
    uint16_t pkey_index = 0;
    uint8_t traffic_class = 0;
    uint32_t receive_depth = 0;
    int ordering = 0; ///< The access flag for the memory of messages, if there is one.
    Merit merit;
};

struct InterfaceAddress {
    Gid ip;
    uint8_t prefix;
    unsigned interface;
};

std::vector<InterfaceAddress> interface_addresses();

/// The port's address, but for what the connection manager adds.
Address address_of(const Port &port, Manager manager);

} // namespace weft::openib
