#include "windows/adapters.hpp"

#include <algorithm>

#include "base/codec.hpp"

namespace weft {
namespace {

bool is_preferred(const Device &device, uint32_t scopes) {
    const auto outranks = [&](const auto &other, uint32_t scope) {
        return (other->info.scopes & scope) != 0 &&
               other->plugin.services->priority() > device.plugin.services->priority();
    };
    return std::ranges::any_of(std::array{WEFT_SCOPE_HOST, WEFT_SCOPE_NETWORK}, [&](uint32_t scope) {
        return (scopes & device.info.scopes & scope) != 0 &&
               std::ranges::none_of(device.network.devices,
                                    [&](const auto &other) { return outranks(other, scope); });
    });
}

} // namespace

std::vector<Adapter> find_adapters(Network &network) {
    std::vector<Adapter> adapters;
    for (const auto &device : network.devices) {
        const weft_extension_function extension = device->ops.extension;
        const void *table = extension != nullptr ? extension(WEFT_RMA_EXTENSION) : nullptr;
        if (table == nullptr) { continue; }
        Adapter adapter{device.get(), read_sized<weft_rma_ops>(table), {}};
        adapter.info.size = sizeof adapter.info;
        if (adapter.ops.query(device->handle, &adapter.info) == WEFT_OK) {
            adapters.push_back(adapter);
        } else {
            device->base->log(device->base, WEFT_LOG_INFO, "carries windows in messages: %s",
                              device->plugin.services->take_reason().c_str());
        }
    }
    return adapters;
}

Grants::~Grants() {
    for (const auto &[adapter, region] : own_) {
        adapter->ops.withdraw(adapter->device->handle, region);
    }
}

std::string Grants::offer(const std::vector<Adapter> &adapters, uint32_t scopes, void *base,
                          uint64_t size) {
    Writer keys;
    std::vector<const Adapter *> usable;
    for (const Adapter &adapter : adapters) {
        Device &device = *adapter.device;
        if (!is_preferred(device, scopes)) { continue; }
        weft_region *region = nullptr;
        weft_key key{};
        if (size > 0 && adapter.ops.grant(device.handle, base, size, &region, &key) != WEFT_OK) {
            device.base->log(device.base, WEFT_LOG_INFO, "carries a window in messages: %s",
                             device.plugin.services->take_reason().c_str());
            continue;
        }
        usable.push_back(&adapter);
        if (size == 0) { continue; }
        own_.emplace_back(&adapter, region);
        keys.number(device.index).raw(key);
    }
    // Two adapters' atomics need not be atomic with each other.
    const bool aligned = reinterpret_cast<uintptr_t>(base) % sizeof(uint64_t) == 0;
    if (usable.size() == 1 && (usable[0]->info.flags & WEFT_RMA_ATOMICS) != 0 && aligned) {
        sole_ = usable[0];
    }
    return Writer().number(sole_ != nullptr ? 1 : 0).number(own_.size()).take() + keys.take();
}

void Grants::learn(int rank, std::string_view offer) {
    Reader in(offer);
    all_have_atomics_ &= in.number(1) != 0;
    for (uint64_t count = in.number(max_devices); count > 0; --count) {
        const auto device = static_cast<uint32_t>(in.number(max_devices));
        const weft_key &key = keys_[{rank, device}] = in.raw<weft_key>();
        if (key.length > WEFT_MAX_KEY) { throw Error(WEFT_ERR_PEER, "a window's key is too long"); }
    }
}

const weft_key *Grants::key(int rank, uint32_t device) const {
    const auto found = keys_.find({rank, device});
    return found != keys_.end() ? &found->second : nullptr;
}

} // namespace weft
