// The choice of transport: one function of two cards, which gives both ends the same answer.
#pragma once

#include <functional>
#include <map>

#include "peers/card.hpp"

namespace weft {

/// The most devices over which one message is striped.
constexpr size_t max_rails = 8;

struct Route {
    Endpoint local;
    Endpoint remote;
};

struct Plan {
    uint32_t scope = 0;
    std::vector<Route> routes;                   ///< Best first. No device is in two.
    std::map<std::string, std::string> refusals; ///< For each local plugin without a route, why.
};

/// A plugin's own `reach`, for two of its endpoints.
using Reach = std::function<uint32_t(const Endpoint &local, const Endpoint &remote, uint32_t scope)>;

Plan plan_routes(const Card &self, const Card &peer, const Reach &reach);

} // namespace weft
