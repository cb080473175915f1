// Any libfabric provider that has reliable datagrams and RMA. docs/rdma.md describes the protocol.
#include <cstring>

#include "device.hpp"

namespace weft::libfabric {

Device::Device(const weft_transport_host &host, uint32_t index, weft_device_info &info)
    : host_(host), settings_(host.base->values) {
    const std::string wanted = wanted_provider(host, settings_);
    {
        Quarantine quarantine;
        provider_.emplace(settings_, wanted, index, local_rank(host), quarantine);
        provider_->check_memory_can_be_locked(Endpoint::first_buffers(*provider_, settings_),
                                              index + 1);
        endpoint_.emplace(*provider_, *host.base, settings_);
    }
    const fi_info &offer = *provider_->info;
    const size_t max_packet = std::min(buffer_size, offer.ep_attr->max_msg_size);
    if (max_packet < WEFT_MIN_SEND + sizeof(Header)) {
        throw kit::Declined(provider_->label + " has too small a limit on messages");
    }
    stream_ = provider_->is("tcp") || provider_->is("net");
    // The others may have to send it again in software, and would never say when it has left.
    if (applies(settings_.inject, stream_ || provider_->is("shm") || provider_->is("verbs"))) {
        inject_size_ = offer.tx_attr->inject_size;
    }

    address_.lifeline = random_token();
    address_.protocol = provider_->protocol();
    address_.host_only = provider_->host_only();
    endpoint_->name(address_);
    lifeline_.emplace(address_.lifeline);

    info.label = provider_->label.c_str();
    info.address = address_.bytes();
    info.scopes = WEFT_SCOPE_HOST | (address_.host_only != 0 ? 0 : WEFT_SCOPE_NETWORK);
    info.fd = -1;
    info.max_send = max_packet - sizeof(Header);
    info.bulk_threshold = settings_.bulk_threshold;
    info.max_transfer = provider_->max_transfer();
    if (offer.nic != nullptr && offer.nic->link_attr != nullptr) {
        info.bandwidth = offer.nic->link_attr->speed / 8;
    }
}

uint32_t Device::reach(weft_bytes a, weft_bytes b, uint32_t scope) {
    const auto first = parse_address(a);
    const auto second = parse_address(b);
    return first && second && can_reach(*first, *second, scope) ? 1 : 0;
}

weft_region *Device::register_memory(const weft_memory &memory, weft_key &key) {
    if (memory.kind != WEFT_MEMORY_HOST) { throw kit::Declined("only host memory can be registered"); }
    uint64_t access = provider_->carries_windows ? FI_WRITE : 0;
    if ((memory.access & WEFT_ACCESS_LOCAL_WRITE) != 0) { access |= FI_READ; }
    if ((memory.access & WEFT_ACCESS_REMOTE_READ) != 0) { access |= FI_REMOTE_READ; }
    // WEFT_ACCESS_REMOTE_WRITE is left out, since no peer has a `put`. Only windows can be written.
    Region &region = endpoint_->registrations().acquire(memory, [&] {
        return endpoint_->register_memory(memory.base, memory.length, access != 0 ? access : FI_SEND);
    });
    return publish(region, kit::AddressRange::of(memory.base, memory.length), key);
}

/// Makes the key for a part of a region.
weft_region *Device::publish(Region &region, kit::AddressRange range, weft_key &key) {
    const bool by_address = (provider_->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
    const RemoteKey remote{by_address ? range.begin : range.begin - region.range.begin, range.length(),
                           fi_mr_key(region.handle.get())};
    key.length = sizeof remote;
    std::memcpy(key.bytes, &remote, sizeof remote);
    ++regions_;
    return region.for_host();
}

void Device::deregister_memory(weft_region *region) {
    endpoint_->registrations().release(Region::from(region));
    --regions_;
}

} // namespace weft::libfabric

const weft_plugin weft_plugin_v1 =
    weft::kit::transport<weft::libfabric::Device>({.name = "libfabric",
                                                   .version = PLUGIN_VERSION,
                                                   .priority = 50,
                                                   .parameters = weft::libfabric::parameters});
