// How a peer gets its links: each route in turn, and an account of them all if none works.
#include <algorithm>

#include "peers/network.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

/// How long the launcher gets to tell of a death, which explains a refused dial better than a guess.
/// It is also the pause between two rounds of dials.
constexpr auto launchers_verdict = 300ms;

/// A rail this much slower than the best would only hold up the last stripe.
constexpr uint64_t useless_slowdown = 8;

} // namespace

const Plan &Peer::plan() {
    const auto ask_plugin = [&](const Endpoint &local, const Endpoint &remote, uint32_t scope) {
        const auto reach = network.devices[local.device]->ops.reach;
        if (reach == nullptr) { return 1U; }
        return reach({local.address.data(), local.address.size()},
                     {remote.address.data(), remote.address.size()}, scope);
    };
    if (!plan_) { plan_ = std::make_unique<Plan>(plan_routes(network.card, card(), ask_plugin)); }
    return *plan_;
}

void Peer::dial() {
    if (!std::exchange(wanted_, true) && out == nullptr) { schedule(); }
}

void Peer::await() {
    if (!std::exchange(awaited_, true)) { network.directory.await(name); }
}

std::optional<std::string> Peer::try_route(const Route &route) {
    Device &device = *network.devices[route.local.device];
    assert(link_on(device.index) == nullptr);
    Link &link = add_link(device);
    const weft_dial dial{sizeof dial,
                         &link,
                         name,
                         {route.remote.address.data(), route.remote.address.size()},
                         plan_->scope};
    if (device.ops.connect(device.handle, &dial, &link.handle) == WEFT_OK) { return std::nullopt; }
    --device.links;
    links.pop_back();
    return fmt::format("{}: {}", device.plugin.name, device.plugin.services->take_reason());
}

bool Peer::dial_next() {
    if (!wanted_ || failure || !links.empty() || (!card_ && network.modex.busy())) { return false; }
    try {
        while (!verdict_due_ && next_route_ < plan().routes.size()) {
            last_dial_ = Clock::now();
            first_dial_ = first_dial_.value_or(last_dial_);
            const auto problem = try_route(plan().routes[next_route_++]);
            if (!problem) { return true; }
            attempts_.push_back(*problem);
        }
    } catch (const Error &error) { attempts_.emplace_back(error.what()); }

    network.control.catch_up();
    if (!failure && awaits_verdict()) { return false; }
    if (!failure && may_dial_again()) {
        next_route_ = 0;
        verdict_due_.reset();
        attempts_.clear();
        network_at_fault_ = went_unanswered_ = false;
        return true;
    }

    if (went_unanswered_) {
        lose_to_silence(unreachable());
        return true;
    }

    // A peer that refuses every dial is taken for dead. One without a route may serve others well.
    lose(unreachable(), next_route_ > 0);
    return true;
}

/// An outage fails a dial as readily as a wrong address does.
bool Peer::may_dial_again() const {
    if (!network_at_fault_ || !first_dial_ || !card_ || !plan_ || plan_->routes.empty() ||
        !network.keeps_session_with(*card_)) {
        return false;
    }
    const Device &best = *network.devices[plan_->routes.front().local.device];
    return Clock::now() < *first_dial_ + best.contact_timeout();
}

bool Peer::awaits_verdict() {
    if (attempts_.empty() || !(is_watched_by_launcher() || may_dial_again())) { return false; }
    if (!verdict_due_) { verdict_due_ = Clock::now() + launchers_verdict; }
    return Clock::now() < *verdict_due_;
}

void Peer::warn_of_fall(const Link &link) {
    if (attempts_.empty() || !plan_ || plan_->routes.empty()) { return; }
    const std::string &best = plan_->routes.front().local.plugin;
    const std::string &used = link.device.plugin.name;
    if (used == best || std::exchange(network.warned_of_fall, true)) { return; }
    link.device.base->log(link.device.base, WEFT_LOG_WARNING,
                          "carries the messages to %s, and perhaps others, since %s failed (%s)",
                          describe().c_str(), best.c_str(), attempts_.front().c_str());
}

std::vector<Route> Peer::rails() {
    const Device &best = out->device;
    const auto is_sibling = [&](const auto &device) {
        return device.get() != &best && &device->plugin == &best.plugin;
    };
    if (std::ranges::none_of(network.devices, is_sibling) || network.modex.busy()) { return {}; }
    try {
        std::vector<Route> routes = plan().routes;
        std::erase_if(routes, [&](const Route &route) {
            const auto &device = network.devices[route.local.device];
            const uint64_t bandwidth = device->info.bandwidth;
            return !is_sibling(device) ||
                   (bandwidth > 0 && bandwidth < best.info.bandwidth / useless_slowdown);
        });
        routes.resize(std::min(routes.size(), max_rails - 1));
        return routes;
    } catch (const Error &) { return {}; }
}

void Peer::dial_rails() {
    if (std::exchange(rails_dialled_, true)) { return; }
    for (const Route &route : rails()) {
        if (link_on(route.local.device) == nullptr) { try_route(route); }
    }
}

Error Peer::unreachable() const {
    std::string reasons;
    if (plan_) {
        for (const auto &[plugin, refusal] : plan_->refusals) {
            reasons += fmt::format("\n  {}: {}", plugin, refusal);
        }
    }
    for (const Plugin &plugin : network.catalog.plugins()) {
        if (plugin.kind != WEFT_KIND_TRANSPORT || plugin.usable() || plugin.hidden) { continue; }
        reasons += fmt::format("\n  {}: {}", plugin.name, plugin.problem);
    }
    for (const std::string &attempt : attempts_) { reasons += "\n  " + attempt; }

    const char *advice = "Check that it still runs.";
    if (attempts_.empty()) {
        advice = "Give both a transport in common: see WEFT_TRANSPORT and weft-info.";
    } else if (plan_ && plan_->scope == WEFT_SCOPE_NETWORK) {
        advice = "Check that it still runs, and the firewall: see weft-info --check.";
    }
    return {WEFT_ERR_UNREACHABLE,
            "{} cannot reach {}{}\n  {}",
            network.describe_self(),
            describe(),
            reasons,
            advice};
}

} // namespace weft
