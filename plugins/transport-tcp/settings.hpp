// The plugin's parameters, checked. plugin.cpp declares and explains them.
#pragma once

#include <weft/plugin/plugin.h>

#include <chrono>

#include "ranking.hpp"

namespace weft::tcp {

/// Inclusive. Port 0 lets the kernel choose.
struct PortRange {
    uint16_t first = 0;
    uint16_t last = 0;
};

struct Settings {
    /// Throws std::invalid_argument.
    static Settings read(const weft_host &host);

    InterfaceList include;
    InterfaceList exclude;
    PortRange ports;
    size_t rails;
    std::chrono::seconds connect_timeout;
    std::chrono::seconds silence_timeout;
    size_t merge;
    size_t eager_limit;
    size_t fragment;
    size_t put_threshold;
    size_t put_size;
    size_t read_size;
    int socket_buffer;
    size_t direct_links;
};

} // namespace weft::tcp
