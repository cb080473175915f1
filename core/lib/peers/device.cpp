#include "peers/device.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "peers/network.hpp"

namespace weft {
namespace {

Network &network_of(const weft_transport_host *host) {
    return static_cast<const Device *>(host)->network;
}

int is_crowded(const weft_transport_host *host) { return network_of(host).engine.crowded ? 1 : 0; }

void sign_greeting(const weft_transport_host *host, const Link *listener, weft_bytes message,
                   uint8_t proof[16]) {
    // A peer is dialled by its card, so that is at hand.
    const Card &card = listener != nullptr ? listener->peer.card() : network_of(host).card;
    keyed_hash({card.secret.data(), card.secret.size()}, message, proof);
}

Link *accept_link(const weft_transport_host *host, weft_name name, weft_link *handle) {
    Network &network = network_of(host);
    Peer &peer = network.directory.find(name);
    Link &link = peer.add_link(*network.devices[static_cast<const Device *>(host)->index]);
    link.handle = handle;
    peer.on_connected(link);
    return &link;
}

void choose_defaults(weft_device_info &info) {
    const size_t room = info.max_send - sizeof(wire::Header);
    const auto fill = [](size_t &hint, size_t value) { hint = hint != 0 ? hint : value; };
    fill(info.fragment, std::min(room, size_t{64} << 10));
    info.fragment = std::min(info.fragment, room);
    fill(info.min_fragment, info.fragment);
    info.min_fragment = std::min(info.min_fragment, info.fragment);
    fill(info.eager_limit, size_t{64} << 10);
    fill(info.max_transfer, size_t{1} << 30);
}

/// A transport's own limit holds if it has one by that name.
std::chrono::seconds limit_of(const Plugin &plugin, std::string_view parameter, int64_t usual) {
    const std::string name = variable_prefix("transport", plugin.name).append(parameter);
    const std::vector<Setting> &settings = plugin.services->settings();
    const auto own = std::ranges::find(settings, name, &Setting::name);
    return std::chrono::seconds(own != settings.end() && own->number > 0 ? own->number : usual);
}

} // namespace

Device::Device(Network &home, Plugin &owner, uint32_t wanted_scopes)
    : Source{.ops = owner.library->ops<weft_transport_ops>()},
      weft_transport_host{.size = sizeof(weft_transport_host),
                          .base = owner.services.get(),
                          .self = home.card.name,
                          .scopes = wanted_scopes,
                          .crowded = is_crowded,
                          .sign = sign_greeting,
                          .accepted = accept_link,
                          .connected = [](Link *link) { link->peer.on_connected(*link); },
                          .receive = home.upcalls.receive,
                          .flushed = home.upcalls.flushed,
                          .ended = [](Link *link, const char *why) { link->peer.on_ended(*link, why); },
                          .completed = home.upcalls.completed,
                          .landed = home.upcalls.landed,
                          .window = home.upcalls.window},
      network(home), plugin(owner), index(static_cast<uint32_t>(home.devices.size())) {}

Device::~Device() {
    if (handle != nullptr) { ops.close(handle); }
}

bool Device::open(uint32_t number) {
    info.size = sizeof info;
    weft_device *opened = nullptr;
    const weft_result result = ops.open(this, number, &opened, &info);
    if (result == WEFT_DECLINED) { return false; }
    if (result != WEFT_OK) {
        throw Error(WEFT_ERR_SETTING, "transport {}: {}", plugin.name, plugin.services->take_reason());
    }
    handle = opened;
    if (info.max_send < WEFT_MIN_SEND || info.address.size > WEFT_MAX_ADDRESS) {
        throw Error(WEFT_ERR_SETTING,
                    "transport {} breaks the ABI's limits; check {} with weft-conform", plugin.name,
                    plugin.path);
    }
    if (info.label == nullptr) { info.label = plugin.name.c_str(); }
    choose_defaults(info);
    if (const void *table = ops.extension != nullptr ? ops.extension(WEFT_LINK_EXTENSION) : nullptr) {
        link_ops = read_sized<weft_link_ops>(table);
    }
    return true;
}

bool Device::watches_peers() const {
    return (plugin.library->descriptor().flags & WEFT_PLUGIN_WATCHES_PEERS) != 0;
}

std::chrono::seconds Device::outage_timeout() const {
    const int64_t chosen = network.settings["FAILOVER_TIMEOUT"].number;
    return chosen > 0 ? std::chrono::seconds(chosen) : limit_of(plugin, "SILENCE_TIMEOUT", 60);
}

std::chrono::seconds Device::contact_timeout() const { return limit_of(plugin, "CONNECT_TIMEOUT", 20); }

void Device::expose() {
    if ((scopes & WEFT_SCOPE_NETWORK) != 0) { return; }
    scopes |= WEFT_SCOPE_NETWORK;
    if (ops.expose == nullptr) { return; }

    // Peers on this host can still be reached, so this is no reason to stop.
    if (ops.expose(handle, &info) != WEFT_OK) {
        base->log(base, WEFT_LOG_WARNING, "cannot listen to the network: %s",
                  plugin.services->take_reason().c_str());
    }
    choose_defaults(info);
}

Endpoint Device::endpoint() const {
    const auto *address = static_cast<const char *>(info.address.data);
    return {.device = index,
            .plugin = plugin.name,
            .protocol = plugin.library->descriptor().protocol,
            .priority = static_cast<uint32_t>(plugin.services->priority()),
            .scopes = info.scopes,
            .address = std::string(address, address + info.address.size)};
}

} // namespace weft
