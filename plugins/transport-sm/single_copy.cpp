// Long messages read straight from the sender, for when that is unlikely to be running.
#include <sys/uio.h>

#include "device.hpp"

namespace weft::sm {

weft_region *Device::register_memory(const weft_memory &memory, weft_key &key) {
    const auto policy = static_cast<SingleCopy>(parameter(single_copy));
    if (memory.kind != WEFT_MEMORY_HOST) { throw kit::Declined("the memory is not the host's"); }
    if (policy == SingleCopy::never || (policy == SingleCopy::crowded && host_.crowded(&host_) == 0)) {
        return nullptr;
    }
    const bool readable = (memory.access & WEFT_ACCESS_REMOTE_READ) != 0;
    const iovec range{memory.base, readable ? memory.length : 0};
    key.length = sizeof range;
    std::memcpy(key.bytes, &range, sizeof range);
    return static_cast<weft_region *>(memory.base);
}

weft_result Device::get(Link &link, const weft_transfer &transfer) {
    if (link.state != Link::State::up) {
        return link.state < Link::State::up ? WEFT_BUSY : WEFT_FAILED;
    }
    iovec remote{};
    if (link.pid == 0 || transfer.key->length != sizeof remote) { return WEFT_DECLINED; }
    std::memcpy(&remote, transfer.key->bytes, sizeof remote);
    if (transfer.offset > remote.iov_len || transfer.length > remote.iov_len - transfer.offset) {
        return WEFT_DECLINED;
    }

    remote = {static_cast<std::byte *>(remote.iov_base) + transfer.offset, transfer.length};
    const iovec local{transfer.buffer, transfer.length};
    if (process_vm_readv(link.pid, &local, 1, &remote, 1, 0) != static_cast<ssize_t>(transfer.length)) {
        host_.base->log(host_.base, WEFT_LOG_INFO, "copies twice from now on: process_vm_readv: %s",
                        std::strerror(errno));
        link.pid = 0;
        return WEFT_DECLINED;
    }
    try {
        completions_.emplace_back(link.peer, transfer.context);
    } catch (const std::bad_alloc &) { return WEFT_DECLINED; }
    news_ = true;
    return WEFT_OK;
}

} // namespace weft::sm
