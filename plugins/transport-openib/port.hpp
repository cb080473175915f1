// Finds this host's usable ports.
#pragma once

#include <string>

#include "selection.hpp"
#include "settings.hpp"
#include "verbs.hpp"

namespace weft::openib {

struct Port {
    /// The usable port of this rank, counting from the best. Throws Declined if there is none.
    static Port open(const Settings &settings, uint32_t index);

    /// Why the port cannot carry traffic now, or an empty string.
    [[nodiscard]] std::string trouble() const;

    std::shared_ptr<ibv_context> context;
    std::string label;
    uint8_t number = 0;
    ibv_device_attr limits{};
    ibv_port_attr attributes{};
    GidEntry gid;
    uint16_t pkey = 0;
    uint16_t pkey_index = 0;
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
