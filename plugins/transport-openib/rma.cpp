// rma/1: the adapter's writes, reads and atomics on windows.
#include <fmt/core.h>

#include <bit>
#include <cassert>
#include <cstring>
#include <weft/kit/rma.hpp>

#include "device.hpp"

namespace weft::openib {
namespace {

ibv_wr_opcode opcode_for(weft_rma_kind kind) {
    constexpr std::array opcodes{IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
                                 IBV_WR_ATOMIC_CMP_AND_SWP};
    return opcodes[kind];
}

void aim(ibv_send_wr &request, const weft_rma_operation &operation, uint64_t address, uint32_t rkey) {
    switch (operation.kind) {
    case WEFT_RMA_FETCH_ADD: request.wr.atomic = {address, operation.operand, 0, rkey}; break;
    case WEFT_RMA_COMPARE_SWAP:
        request.wr.atomic = {address, operation.compare, operation.operand, rkey};
        break;
    default: request.wr.rdma = {address, rkey};
    }
}

} // namespace

const void *Device::extension(std::string_view name) {
    return name == WEFT_RMA_EXTENSION ? &kit::rma_ops<Device> : nullptr;
}

void Device::query(weft_rma_info &info) {
    info.flags = WEFT_RMA_PASSIVE;
    info.max_copied = buffer_size;
    info.max_length = port_.max_transfer();
    if (!port_.has_atomics()) { return; }
    try {
        loopback();
        info.flags |= WEFT_RMA_ATOMICS;
    } catch (const std::runtime_error &error) {
        log(WEFT_LOG_INFO,
            fmt::format("no atomics, since the port cannot reach itself: {}", error.what()));
    }
}

/// Never with relaxed ordering, under which a put could be overtaken by what tells of it.
weft_region *Device::grant(void *base, size_t length, weft_key &key) {
    const auto range = kit::AddressRange::of(base, length);
    Region &region = registrations_->acquire_uncached(range, [&] {
        return pin(queues_->domain(), base, length, IBV_ACCESS_LOCAL_WRITE | port_.remote_access());
    });
    return publish(region, range, key);
}

/// A queue pair that is connected to itself, since few adapters' atomics are atomic with a processor's.
/// The host knows nothing of its link, which is therefore removed if it fails, and then made anew.
Link &Device::loopback() {
    Link &link = find_or_add(host_.self);
    if (link.state != State::connecting) { return link; }
    try {
        add_pair(link);
        Route route{.pkey_index = port_.pkey_index, .queue_pair = link.pair->qp_num};
        route.path.port_num = port_.number;
        route.path.sl = settings_.service_level;
        route.path.dlid = address_.lid;
        route.path.is_global = address_.global;
        route.path.grh.dgid = std::bit_cast<ibv_gid>(port_.gid.gid);
        route.path.grh.sgid_index = port_.gid.index;
        route.path.grh.hop_limit = 255;
        connect_pair(link, route, port_.attributes.active_mtu, queues_->reads_served());
    } catch (...) {
        remove(link);
        throw;
    }
    link.state = State::open;
    return link;
}

weft_result Device::start(Link *link, const weft_rma_operation &operation) {
    if (link != nullptr) { return start_on(*link, operation); }
    return kit::guarded(*host_.base, [&] {
        if (!broken_.empty()) { throw std::runtime_error(broken_); }
        return start_on(loopback(), operation);
    });
}

weft_result Device::start_on(Link &link, const weft_rma_operation &operation) {
    if (link.state != State::open || link.outstanding() >= settings_.send_depth) {
        return refuse(link);
    }
    const auto remote = locate(link, *operation.key, operation.offset, operation.length);
    if (!remote) { return refuse(link); }

    const weft_bytes local{operation.buffer, operation.length};
    const bool writes = operation.kind == WEFT_RMA_WRITE;
    const bool goes_inline = writes && local.size <= queues_->inline_size();
    Work work{.context = operation.context, .done = operation.done};
    ibv_sge piece{};
    if (goes_inline) {
        piece = unregistered(local);
    } else if (operation.region != nullptr) {
        piece = registered(local, operation.region);
    } else {
        assert(local.size <= buffer_size);
        if ((work.buffer = take_buffer(link)) == nullptr) { return WEFT_BUSY; }
        piece = queues_->memory().piece(work.buffer, local.size);
        if (writes) {
            std::memcpy(work.buffer, local.data, local.size);
        } else {
            work.result = operation.buffer;
            work.length = local.size;
        }
    }

    ibv_send_wr &request = stage(link, opcode_for(operation.kind), work);
    aim(request, operation, remote->address, remote->rkey);
    attach(request, piece);
    if (goes_inline) { request.send_flags |= IBV_SEND_INLINE; }
    batch_.signal = true;
    post();
    return WEFT_OK;
}

} // namespace weft::openib
