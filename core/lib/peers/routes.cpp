#include "peers/routes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace weft {
namespace {

struct Candidate {
    const Endpoint *local;
    const Endpoint *remote;
    uint32_t score;
};

const char *place_of(uint32_t scope) {
    return scope == WEFT_SCOPE_PROCESS ? "the peer is this process"
           : scope == WEFT_SCOPE_HOST  ? "the peer is another process on this host"
                                       : "the peer is on another host";
}

/// Why two endpoints of one plugin are no pair, or nothing if they may be.
std::string obstacle(const Endpoint &local, const Endpoint &remote, uint32_t scope) {
    if (local.protocol != remote.protocol) {
        return fmt::format("the peer has protocol {}, and this process has protocol {}",
                           remote.protocol, local.protocol);
    }
    if ((local.scopes & remote.scopes & scope) == 0) { return place_of(scope); }
    return {};
}

} // namespace

Plan plan_routes(const Card &self, const Card &peer, const Reach &reach) {
    Plan plan;
    plan.scope = self.name == peer.name   ? WEFT_SCOPE_PROCESS
                 : self.host == peer.host ? WEFT_SCOPE_HOST
                                          : WEFT_SCOPE_NETWORK;

    std::vector<Candidate> candidates;
    for (const Endpoint &local : self.endpoints) {
        std::string &refusal =
            plan.refusals.try_emplace(local.plugin, "the peer has no such device").first->second;
        for (const Endpoint &remote : peer.endpoints) {
            if (local.plugin != remote.plugin) { continue; }
            if (plan.scope == WEFT_SCOPE_PROCESS && local.device != remote.device) { continue; }
            refusal = obstacle(local, remote, plan.scope);
            if (!refusal.empty()) { continue; }
            refusal = "no device here suits one of the peer's";
            if (const uint32_t score = reach(local, remote, plan.scope); score > 0) {
                candidates.push_back({&local, &remote, score});
            }
        }
    }

    // Nothing in this key depends on which end asks.
    const auto order = [&](const Candidate &pair) {
        const Endpoint &first = self.name < peer.name ? *pair.local : *pair.remote;
        return std::tuple(-int64_t{pair.local->priority} - pair.remote->priority,
                          std::string_view(first.plugin), -int64_t{pair.score},
                          pair.local->device + pair.remote->device, first.device);
    };
    std::sort(candidates.begin(), candidates.end(),
              [&](const Candidate &a, const Candidate &b) { return order(a) < order(b); });

    for (const Candidate &pair : candidates) {
        const auto shares_device = [&](const Route &route) {
            return route.local.device == pair.local->device ||
                   route.remote.device == pair.remote->device;
        };
        if (std::any_of(plan.routes.begin(), plan.routes.end(), shares_device)) { continue; }
        plan.routes.push_back({*pair.local, *pair.remote});
        plan.refusals.erase(pair.local->plugin);
    }
    return plan;
}

} // namespace weft
