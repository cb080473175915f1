#include "messages/memory.hpp"

#include "base/error.hpp"

namespace weft {
namespace {

std::shared_ptr<Registration> register_range(Device &device, void *base, uint64_t size,
                                             uint32_t access) {
    auto registration = std::make_shared<Registration>(device);
    registration->base = static_cast<std::byte *>(base);
    if (device.ops.register_memory == nullptr) { return registration; }

    const weft_memory memory{sizeof memory, base, size, access, WEFT_MEMORY_HOST};
    weft_region *region = nullptr;
    if (device.ops.register_memory(device.handle, &memory, &region, &registration->key) != WEFT_OK) {
        device.base->log(device.base, WEFT_LOG_DEBUG,
                         "copies %zu bytes instead of registering them: %s", memory.length,
                         device.plugin.services->take_reason().c_str());
        return nullptr;
    }
    registration->region = region;
    return registration;
}

} // namespace

Blocks::Map::iterator Blocks::within(std::byte *begin, std::byte *end) {
    auto block = blocks_.lower_bound(end);
    if (block == blocks_.begin()) { return blocks_.end(); }
    --block;
    return block->first + block->second.size > begin ? block : blocks_.end();
}

Registration::~Registration() {
    if (region != nullptr) { device_.ops.deregister_memory(device_.handle, region); }
}

std::shared_ptr<Registration> Blocks::register_buffer(Device &device, void *data, uint64_t size,
                                                      uint32_t access) {
    auto *begin = static_cast<std::byte *>(data);
    if (const auto found = within(begin, begin + 1); found != blocks_.end()) {
        auto &[base, block] = *found;
        if (begin + size <= base + block.size) {
            const auto [cached, fresh] = block.registrations.try_emplace(&device);
            if (fresh) {
                cached->second = register_range(device, base, block.size,
                                                WEFT_ACCESS_LOCAL_WRITE | WEFT_ACCESS_REMOTE_READ |
                                                    WEFT_ACCESS_REMOTE_WRITE);
            }
            if (cached->second) { return cached->second; }
        }
    }
    return size >= device.info.bulk_threshold ? register_range(device, data, size, access) : nullptr;
}

void Blocks::add(void *base, uint64_t size, bool owned) {
    auto *begin = static_cast<std::byte *>(base);
    if (within(begin, begin + size) != blocks_.end()) {
        throw Error(WEFT_ERR_ARGUMENT, "the memory at {} overlaps memory that is registered", base);
    }
    blocks_.emplace(begin, Block{size, owned});
}

void Blocks::remove(void *base, bool owned) {
    const auto block = blocks_.find(static_cast<std::byte *>(base));
    if (block == blocks_.end() || block->second.owned != owned) {
        throw Error(WEFT_ERR_ARGUMENT, "the memory at {} is not from {}", base,
                    owned ? "weft_alloc" : "weft_register");
    }
    blocks_.erase(block);
}

void Blocks::deregister_all() {
    for (auto &[base, block] : blocks_) { block.registrations.clear(); }
}

} // namespace weft
