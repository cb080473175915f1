// rma/1: the provider's writes, reads and atomics on windows.
#include <rdma/fi_atomic.h>

#include <cassert>
#include <cstring>
#include <weft/kit/rma.hpp>

#include "device.hpp"

namespace weft::libfabric {

const void *Device::extension(std::string_view name) {
    return name == WEFT_RMA_EXTENSION ? &kit::rma_ops<Device> : nullptr;
}

/// Never WEFT_RMA_PASSIVE: progress is manual, and ofi_rxm does atomics in software even over verbs.
void Device::query(weft_rma_info &info) {
    if (!provider_->carries_windows) {
        throw kit::Declined(provider_->label +
                            (settings_.windows == Where::always
                                 ? " cannot write to a peer's memory"
                                 : " is ruled out by WEFT_TRANSPORT_LIBFABRIC_WINDOWS"));
    }
    if (caches_registrations()) {
        throw kit::Declined(provider_->label +
                            " caches registrations, which would keep a freed window open");
    }
    info.flags = has_atomics() ? WEFT_RMA_ATOMICS : 0;
    info.max_length = provider_->max_transfer();
    info.max_copied = std::min(buffer_size, info.max_length);
}

/// The capability alone does not say for which types and operations.
bool Device::has_atomics() const {
    fid_ep *endpoint = endpoint_->get();
    size_t count = 0;
    return (provider_->info->caps & FI_ATOMIC) != 0 &&
           fi_fetch_atomicvalid(endpoint, FI_UINT64, FI_SUM, &count) == 0 &&
           fi_compare_atomicvalid(endpoint, FI_UINT64, FI_CSWAP, &count) == 0;
}

/// A cache gives the same memory the same key. The variables would not tell, since the program may have
/// started libfabric before we did.
bool Device::caches_registrations() {
    const auto memory = std::make_unique<uint64_t>();
    const auto enrol = [&] {
        return endpoint_->register_memory(memory.get(), sizeof *memory, FI_REMOTE_READ);
    };
    const Owned<fid_mr> first = enrol();
    return fi_mr_key(first.get()) == fi_mr_key(enrol().get());
}

weft_region *Device::grant(void *base, size_t length, weft_key &key) {
    const auto range = kit::AddressRange::of(base, length);
    Region &region = endpoint_->registrations().acquire_uncached(range, [&] {
        return endpoint_->register_memory(base, length,
                                          FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE);
    });
    return publish(region, range, key);
}

/// The way to this endpoint itself, since a provider's atomics need not be atomic with a processor's.
/// The host knows nothing of the link, which is therefore removed if it fails, and then made anew.
Link &Device::loopback() {
    if (Link *link = find(host_.self)) { return *link; }
    Link &link = add(host_.self, address_);
    by_name_[{host_.self.job, host_.self.rank}] = &link;
    link.state = State::open;
    return link;
}

weft_result Device::start(Link *link, const weft_rma_operation &operation) {
    if (link != nullptr) { return start_on(*link, operation); }
    return kit::guarded(*host_.base, [&] { return start_on(loopback(), operation); });
}

weft_result Device::start_on(Link &link, const weft_rma_operation &wanted) {
    const auto remote = admit(link, *wanted.key, wanted.offset, wanted.length);
    Operation *operation = remote ? endpoint_->take() : nullptr;
    if (operation == nullptr) { return refusal(link, 0); }

    const bool writes = wanted.kind == WEFT_RMA_WRITE;
    operation->type = writes ? Operation::Type::write : Operation::Type::fetch;
    operation->context = wanted.context;
    operation->done = wanted.done;
    operation->result = writes || wanted.region != nullptr ? nullptr : wanted.buffer;
    operation->length = wanted.length;
    const bool copies = writes || wanted.kind == WEFT_RMA_READ;
    const ssize_t error = copies ? post_copy(link, wanted, *remote, *operation)
                                 : post_atomic(link, wanted, *remote, *operation);
    const weft_result result = track(link, *operation, error);
    const bool in_software = stream_ || (!copies && provider_->is("verbs"));
    if (result == WEFT_OK && in_software && link.peer != nullptr) { nudge(link); }
    return result;
}

/// A target's queue shows nothing of what its provider serves, so the target would go to sleep, and
/// each operation would wait a millisecond. A packet now and then keeps it awake.
void Device::nudge(Link &link) {
    constexpr auto interval = std::chrono::microseconds(25); // Half of what a wait spins by default.
    const Clock::time_point now = Clock::now();
    if (now < link.next_nudge) { return; }
    link.next_nudge = now + interval;
    send_control(link, Kind::credits, false);
}

ssize_t Device::post_copy(const Link &link, const weft_rma_operation &wanted, const fi_rma_iov &remote,
                          Operation &operation) {
    iovec local{operation.buffer, wanted.length};
    void *descriptor = operation.descriptor;
    assert(wanted.region != nullptr || wanted.length <= buffer_size);
    if (wanted.region != nullptr) {
        local.iov_base = wanted.buffer;
        descriptor = endpoint_->descriptor(wanted.region);
    } else if (wanted.kind == WEFT_RMA_WRITE) {
        std::memcpy(operation.buffer, wanted.buffer, wanted.length);
    }
    const fi_msg_rma message{
        &local, endpoint_->descriptors(descriptor), 1, link.handle, &remote, 1, &operation, 0};
    return wanted.kind == WEFT_RMA_WRITE
               ? fi_writemsg(endpoint_->get(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
               : fi_readmsg(endpoint_->get(), &message, FI_COMPLETION);
}

ssize_t Device::post_atomic(const Link &link, const weft_rma_operation &wanted,
                            const fi_rma_iov &remote, Operation &operation) {
    // The buffer is registered, so it holds all three words. The result comes first, for `report`.
    const std::array<uint64_t, 3> words{0, wanted.operand, wanted.compare};
    std::memcpy(operation.buffer, words.data(), sizeof words);
    fi_ioc result{operation.buffer, 1};
    const fi_ioc operand{operation.buffer + sizeof(uint64_t), 1};
    const fi_ioc compare{operation.buffer + 2 * sizeof(uint64_t), 1};

    const bool adds = wanted.kind == WEFT_RMA_FETCH_ADD;
    const fi_rma_ioc target{remote.addr, 1, remote.key};
    void **descriptor = endpoint_->descriptors(operation.descriptor);
    const fi_msg_atomic message{&operand,   descriptor, 1,         link.handle,
                                &target,    1,          FI_UINT64, adds ? FI_SUM : FI_CSWAP,
                                &operation, 0};
    constexpr uint64_t flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
    return adds ? fi_fetch_atomicmsg(endpoint_->get(), &message, &result, descriptor, 1, flags)
                : fi_compare_atomicmsg(endpoint_->get(), &message, &compare, descriptor, 1, &result,
                                       descriptor, 1, flags);
}

} // namespace weft::libfabric
