// Asks the kernel about this host's network.
#pragma once

#include "ranking.hpp"

namespace weft::tcp {

/// Every IP address of every interface.
std::vector<Interface> read_interfaces();

} // namespace weft::tcp
