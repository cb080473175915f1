#include "queues.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

namespace weft::openib {
namespace {

constexpr uint32_t least_inline = 16; // The proof that opens a connection.

size_t pool_size(uint32_t receive_depth, const Settings &settings) {
    return size_t{buffer_size} * (receive_depth + settings.send_buffers);
}

} // namespace

void check_memory_can_be_locked(const Settings &settings) {
    if (geteuid() != 0 && kit::lock_limit() <= 32768) {
        const uint32_t depth =
            settings.receive_depth > 0 ? settings.receive_depth : least_receive_depth;
        throw kit::Declined(lock_limit_advice(pool_size(depth, settings)));
    }
}

std::string lock_limit_advice(size_t need) {
    const size_t kib = (need + 1023) / 1024;
    if (kit::lock_limit() == RLIM_INFINITY) {
        return fmt::format("no memory to lock {} KiB more", kib);
    }
    return fmt::format("cannot lock {} KiB more under a limit of {} KiB; raise `ulimit -l` (memlock in "
                       "limits.conf, or LimitMEMLOCK for the daemon that starts ranks)",
                       kib, kit::lock_limit() / 1024);
}

Owned<ibv_mr> pin(ibv_pd &domain, void *base, size_t length, int access) {
    // Only this form takes optional flags, and drops those that the kernel lacks.
    Owned<ibv_mr> region(
        verbs().reg_mr_iova2(&domain, base, length, reinterpret_cast<uintptr_t>(base), access));
    if (region) { return region; }
    if (errno == ENOMEM) { throw kit::NoRoom(lock_limit_advice(length)); }
    throw kit::Declined(fmt::format("ibv_reg_mr: {}", std::strerror(errno)));
}

Pinned::Pinned(ibv_pd &domain, size_t size, int ordering) : memory_(nullptr, Unmap{size}) {
    void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory == MAP_FAILED ? errno : 0, "mmap");
    memory_.reset(static_cast<std::byte *>(memory));
    // A child has no use for it, and a fork would have to copy pinned pages at once.
    madvise(memory, size, MADV_DONTFORK);
    region_ = pin(domain, memory, size, IBV_ACCESS_LOCAL_WRITE | ordering);
}

Queues::Queues(const Port &port, const Settings &settings)
    : port_(port), settings_(settings),
      domain_(own(verbs().alloc_pd(port.context.get()), "ibv_alloc_pd")),
      memory_(*domain_, pool_size(port.receive_depth, settings), port.ordering),
      channel_(own(verbs().create_comp_channel(port.context.get()), "ibv_create_comp_channel")),
      receives_(port.receive_depth) {
    if (std::cmp_greater(port.receive_depth, port.limits.max_srq_wr) ||
        std::cmp_greater(settings.send_depth + control_depth, port.limits.max_qp_wr) ||
        std::cmp_greater(completions_needed(1), port.limits.max_cqe)) {
        throw kit::Declined(fmt::format(
            "RECEIVE_DEPTH or SEND_DEPTH is too large for {}, which takes {} receives, {} sends and {} "
            "completions",
            port.label, port.limits.max_srq_wr, port.limits.max_qp_wr, port.limits.max_cqe));
    }
    never_block(channel_->fd);
    const auto entries = [&](size_t pairs) {
        return static_cast<int>(std::min<int64_t>(completions_needed(pairs), port.limits.max_cqe));
    };
    const auto create = [&](size_t pairs) {
        return own(verbs().create_cq(port.context.get(), entries(pairs), nullptr, channel_.get(), 0),
                   "ibv_create_cq");
    };
    // The queue grows with the peers. An adapter that cannot resize it gets a large one now.
    completions_ = create(1);
    if (verbs().resize_cq(completions_.get(), entries(4)) != 0) { completions_ = create(1024); }

    ibv_srq_init_attr shared{};
    shared.attr.max_wr = port.receive_depth;
    shared.attr.max_sge = 1;
    shared_ = own(verbs().create_srq(domain_.get(), &shared), "ibv_create_srq");
    for (uint64_t index = 0; index < receives_.size(); ++index) {
        Receive &receive = receives_[index];
        receive.piece = memory_.piece(buffer(index), buffer_size);
        receive.request = {receive_id | index, nullptr, &receive.piece, 1};
        recycle(index);
    }
    require(repost(), "ibv_post_srq_recv");
    for (uint32_t index = 0; index < settings.send_buffers; ++index) {
        send_buffers.push_back(buffer(port.receive_depth + index));
    }
}

/// Unsignalled sends count too: they all complete if their queue pair fails.
size_t Queues::completions_needed(size_t pairs) const {
    return port_.receive_depth + 2 * datagram_depth + pairs * (settings_.send_depth + control_depth);
}

uint8_t Queues::reads_served() const { return std::min(port_.limits.max_qp_rd_atom, 16); }

Owned<ibv_qp> Queues::make_pair(size_t count) {
    if (const size_t need = completions_needed(count); std::cmp_greater(need, completions_->cqe)) {
        const int entries = std::min<int64_t>(2 * need, port_.limits.max_cqe);
        require(std::cmp_less(entries, need) ? ENOSPC : verbs().resize_cq(completions_.get(), entries),
                "enlarging the completion queue for another peer");
    }

    ibv_qp_init_attr wanted{};
    wanted.qp_type = IBV_QPT_RC;
    wanted.send_cq = wanted.recv_cq = completions_.get();
    wanted.srq = shared_.get();
    ibv_qp *made = nullptr;
    // No verb tells how much an adapter can send inline, short of trying. Some fail, and hns gives
    // less.
    for (uint32_t size = inline_size_;; size /= 2) {
        wanted.cap = {settings_.send_depth + control_depth, 0, 2, 0, size};
        made = verbs().create_qp(domain_.get(), &wanted);
        if (made != nullptr) { inline_size_ = std::min(size, wanted.cap.max_inline_data); }
        if (made != nullptr || size / 2 < least_inline) { break; }
    }
    if (made == nullptr && errno == ENOMEM) {
        throw kit::NoRoom("ibv_create_qp: " + lock_limit_advice(wanted.cap.max_send_wr * 512));
    }
    Owned<ibv_qp> pair = own(made, "ibv_create_qp");
    if (inline_size_ < least_inline) {
        throw std::runtime_error(fmt::format("the adapter cannot send {} bytes inline", least_inline));
    }

    // This alone opens no memory: each region grants its own access besides.
    ibv_qp_attr init{};
    init.qp_state = IBV_QPS_INIT;
    init.pkey_index = port_.pkey_index;
    init.port_num = port_.number;
    init.qp_access_flags = port_.remote_access();
    require(verbs().modify_qp(made, &init,
                              IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
            "ibv_modify_qp to INIT");
    return pair;
}

void Queues::connect(ibv_qp &pair, const Route &route, ibv_mtu peer_mtu, uint8_t peer_reads) const {
    ibv_qp_attr state{};
    state.qp_state = IBV_QPS_RTR;
    state.ah_attr = route.path;
    state.pkey_index = route.pkey_index;
    state.path_mtu = std::min({port_.attributes.active_mtu, peer_mtu, route.mtu});
    state.dest_qp_num = route.queue_pair;
    state.rq_psn = route.receive_psn;
    state.max_dest_rd_atomic = reads_served();
    state.min_rnr_timer = 12; // 0.64 ms
    require(verbs().modify_qp(&pair, &state,
                              IBV_QP_STATE | IBV_QP_AV | IBV_QP_PKEY_INDEX | IBV_QP_PATH_MTU |
                                  IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                  IBV_QP_MIN_RNR_TIMER),
            "ibv_modify_qp to RTR");

    state.qp_state = IBV_QPS_RTS;
    state.sq_psn = route.send_psn;
    state.timeout = settings_.ack_timeout;
    state.retry_cnt = settings_.retry_count;
    state.rnr_retry = 7; // For ever: a receiver that has no buffer is slow, not dead.
    state.max_rd_atomic = std::min<int>(port_.limits.max_qp_init_rd_atom, peer_reads);
    require(verbs().modify_qp(&pair, &state,
                              IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                  IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
            "ibv_modify_qp to RTS");
}

void Queues::consume_notifications() {
    ibv_cq *queue = nullptr;
    void *context = nullptr;
    // One read is enough: the descriptor stays readable if there are more.
    if (verbs().get_cq_event(channel_.get(), &queue, &context) == 0) {
        verbs().ack_cq_events(queue, 1);
    }
}

} // namespace weft::openib
