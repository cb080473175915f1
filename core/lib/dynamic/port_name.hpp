// A port's name: its token, and as much of its owner's card as fits in 255 characters.
#pragma once

#include "peers/card.hpp"

namespace weft {

struct PortName {
    uint64_t token = 0;
    Card card;
};

std::string make_port_name(uint64_t token, const Card &owner);

/// Throws an Error that does not quote the name, which is a secret.
PortName parse_port_name(std::string_view text);

} // namespace weft
