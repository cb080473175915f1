#include "endpoint.hpp"

#include <fmt/core.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <cassert>

namespace weft::libfabric {
namespace {

constexpr size_t slab_buffers = 16;

/// Removing an address drops its connection, on which the peer may be dialling again. So the latest
/// few stay.
constexpr size_t unused_addresses = 64;

/// A provider in software has buffers of its own for what it did not expect. An adapter has to stop its
/// senders, so it gets enough for all that one peer may send, within a quarter of `ulimit -l`.
size_t receive_depth(const Provider &provider, const Settings &settings) {
    constexpr size_t least = 64;
    if (settings.receive_depth > 0) { return settings.receive_depth; }
    if (provider.is("tcp") || provider.is("net") || provider.is("shm") || provider.is("verbs")) {
        return least;
    }
    return std::clamp<size_t>(kit::lock_limit() / 4 / buffer_size, least, window);
}

} // namespace

size_t Endpoint::first_buffers(const Provider &provider, const Settings &settings) {
    return (receive_depth(provider, settings) + slab_buffers) * buffer_size;
}

void Endpoint::check(ssize_t result, const char *what) const {
    if (result >= 0) { return; }
    std::string reason =
        fmt::format("{}: {}: {}", provider_.label, what, provider_.fi.strerror(-result));
    if (result == -FI_ENOMEM && kit::lock_limit() != RLIM_INFINITY) {
        throw kit::NoRoom(
            fmt::format("{}; raise `ulimit -l`, which is {} KiB", reason, kit::lock_limit() / 1024));
    }
    // Soft-RoCE gives all regions for local use the key 0, and ofi_rxm with atomics takes only one.
    if (result == -FI_ENOKEY) { throw kit::NoRoom(reason); }
    if (result == -FI_EINVAL && provider_.is("verbs")) {
        reason += "; if the adapter's completion queues are small, set FI_UNIVERSE_SIZE=16";
    }
    throw kit::Declined(reason);
}

template <class Object, class Open> Owned<Object> Endpoint::make(const char *what, Open open) const {
    Object *object = nullptr;
    check(open(&object), what);
    return Owned<Object>(object);
}

Endpoint::Endpoint(const Provider &provider, const weft_host &host, const Settings &settings)
    : provider_(provider), host_(host),
      registrations_(host, provider.pins_each_time() ? settings.cache_size : 0,
                     first_buffers(provider, settings) + provider.locked()) {
    fi_info *info = provider.info.get();
    fabric_ = make<fid_fabric>(
        "fi_fabric", [&](auto **out) { return provider.fi.fabric(info->fabric_attr, out, nullptr); });
    domain_ = make<fid_domain>(
        "fi_domain", [&](auto **out) { return fi_domain(fabric_.get(), info, out, nullptr); });

    // No wait object: shm has none, and the others would pay system calls for every completion.
    // No size either, which would override the site's FI_CXI_DEFAULT_CQ_SIZE.
    fi_cq_attr queue{};
    queue.format = FI_CQ_FORMAT_MSG;
    queue.wait_obj = FI_WAIT_NONE;
    completions_ = make<fid_cq>(
        "fi_cq_open", [&](auto **out) { return fi_cq_open(domain_.get(), &queue, out, nullptr); });
    fi_av_attr vector{};
    vector.type = info->domain_attr->av_type;
    vector_ = make<fid_av>(
        "fi_av_open", [&](auto **out) { return fi_av_open(domain_.get(), &vector, out, nullptr); });

    endpoint_ = make<fid_ep>(
        "fi_endpoint", [&](auto **out) { return fi_endpoint(domain_.get(), info, out, nullptr); });
    check(fi_ep_bind(get(), &vector_->fid, 0), "fi_ep_bind");
    check(fi_ep_bind(get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
    // With no queue for them, efa aborts on errors that belong to no operation of ours.
    if (provider.is("efa")) {
        fi_eq_attr events{};
        events_ = make<fid_eq>(
            "fi_eq_open", [&](auto **out) { return fi_eq_open(fabric_.get(), &events, out, nullptr); });
        check(fi_ep_bind(get(), &events_->fid, 0), "fi_ep_bind");
    }
    check(fi_enable(get()), "fi_enable");

    add_slab(std::min(receive_depth(provider, settings), info->rx_attr->size),
             Operation::Type::receive);
    add_slab(slab_buffers, Operation::Type::send);
    post_receives();
}

/// ofi_rxm over verbs can crash on a message that it first sees while it closes, even one of its own.
/// Those leave no entry in our queue, so an empty queue does not show that they have all been taken.
Endpoint::~Endpoint() {
    constexpr int quiet_enough = 256;
    for (int turn = 0, quiet = 0; turn < 100'000 && quiet < quiet_enough; ++turn) {
        fi_cq_msg_entry entry;
        fi_cq_err_entry error{};
        const ssize_t result = fi_cq_read(completions(), &entry, 1);
        if (result == -FI_EAVAIL) { fi_cq_readerr(completions(), &error, 0); }
        quiet = result == -FI_EAGAIN ? quiet + 1 : 0;
    }
}

void Endpoint::name(Address &address) const {
    size_t length = Address::max_name;
    check(fi_getname(&endpoint_->fid, address.name.data(), &length), "fi_getname");
    address.length = length;
}

fi_addr_t Endpoint::resolve(const Address &address) {
    auto peer = peers_.find(address.name);
    if (peer == peers_.end()) {
        fi_addr_t handle = FI_ADDR_NOTAVAIL;
        // shm takes its name as text, not through the pointer that the man page describes.
        if (fi_av_insert(vector_.get(), address.name.data(), 1, &handle, 0, nullptr) != 1) {
            throw std::runtime_error(provider_.label + " does not accept the peer's address");
        }
        peer = peers_.emplace(address.name, Peer{handle, 0}).first;
    }
    if (peer->second.users++ == 0) { std::erase(unused_, address.name); }
    return peer->second.handle;
}

void Endpoint::forget(const Address &address) {
    assert(peers_.at(address.name).users > 0);
    if (--peers_.at(address.name).users > 0) { return; }
    unused_.push_back(address.name);
    if (unused_.size() > unused_addresses) {
        fi_av_remove(vector_.get(), &peers_.at(unused_.front()).handle, 1, 0);
        peers_.erase(unused_.front());
        unused_.pop_front();
    }
}

Owned<fid_mr> Endpoint::register_memory(void *base, size_t length, uint64_t access) {
    // Where the key is ours to choose, it is all that keeps a stranger from the region.
    const fi_domain_attr &domain = *provider_.info->domain_attr;
    uint64_t key = 0;
    if ((domain.mr_mode & FI_MR_PROV_KEY) == 0) {
        host_.random(&key, sizeof key);
        key >>= 64 - 8 * std::clamp<size_t>(domain.mr_key_size, 1, 8);
    }
    Owned<fid_mr> region = make<fid_mr>("fi_mr_reg", [&](auto **out) {
        return fi_mr_reg(domain_.get(), base, length, access, 0, key, 0, out, nullptr);
    });
    if ((domain.mr_mode & FI_MR_ENDPOINT) != 0) {
        check(fi_mr_bind(region.get(), &endpoint_->fid, 0), "fi_mr_bind");
        check(fi_mr_enable(region.get()), "fi_mr_enable");
    }
    return region;
}

void Endpoint::add_slab(size_t count, Operation::Type type) {
    Slab slab{std::make_unique_for_overwrite<std::byte[]>(count * buffer_size),
              std::vector<Operation>(count)};
    void *descriptor = nullptr;
    if (registers_buffers()) {
        const uint64_t access =
            FI_SEND | FI_RECV | (provider_.carries_windows ? FI_READ | FI_WRITE : 0);
        regions_.push_back(register_memory(slab.memory.get(), count * buffer_size, access));
        descriptor = fi_mr_desc(regions_.back().get());
    }
    Slab &kept = slabs_.emplace_back(std::move(slab));
    for (size_t i = 0; i < count; ++i) {
        kept.operations[i] = {
            .type = type, .buffer = &kept.memory[i * buffer_size], .descriptor = descriptor};
        give_back(kept.operations[i]);
    }
}

bool Endpoint::grow() noexcept {
    try {
        add_slab(slab_buffers, Operation::Type::send);
        return true;
    } catch (const std::exception &) {
        return false; // Those in use will come back.
    }
}

} // namespace weft::libfabric
