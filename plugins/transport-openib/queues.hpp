// What all of a port's connections share: one completion queue, one receive queue, and the buffers.
#pragma once

#include <sys/mman.h>

#include <vector>

#include "port.hpp"

namespace weft::openib {

/// The top bits of a work request's id say whose it is, since a failed completion has no opcode.
inline constexpr uint64_t receive_id = uint64_t{1} << 63;
inline constexpr uint64_t datagram_id = uint64_t{1} << 62;

/// Declines if `ulimit -l` is so low that libibverbs would print a warning.
void check_memory_can_be_locked(const Settings &settings);

/// The limit, the need and the remedy, in words.
std::string lock_limit_advice(size_t need);

/// Registers memory. Throws Declined, or NoRoom.
Owned<ibv_mr> pin(ibv_pd &domain, void *base, size_t length, int access);

/// Anonymous memory, registered for local use.
class Pinned {
public:
    Pinned(ibv_pd &domain, size_t size, int ordering = 0);

    [[nodiscard]] std::byte *data() const { return memory_.get(); }
    [[nodiscard]] size_t size() const { return memory_.get_deleter().size; }
    [[nodiscard]] ibv_sge piece(const std::byte *start, size_t length) const {
        return {reinterpret_cast<uintptr_t>(start), static_cast<uint32_t>(length), region_->lkey};
    }

private:
    struct Unmap {
        size_t size;
        void operator()(std::byte *memory) const { munmap(memory, size); }
    };
    std::unique_ptr<std::byte, Unmap> memory_;
    Owned<ibv_mr> region_;
};

/// The peer's end of a connection, and the way there.
struct Route {
    ibv_ah_attr path{};
    uint16_t pkey_index = 0;
    ibv_mtu mtu = IBV_MTU_4096; ///< What the path allows, as far as is known.
    uint32_t queue_pair = 0;
    uint32_t receive_psn = 0;
    uint32_t send_psn = 0;
};

class Queues {
public:
    /// Entries of a send queue beyond SEND_DEPTH, so that credits, probes and goodbyes always fit.
    static constexpr uint32_t control_depth = 8;
    static constexpr uint32_t datagram_depth = 256;

    Queues(const Port &port, const Settings &settings);

    [[nodiscard]] ibv_pd &domain() const { return *domain_; }
    [[nodiscard]] ibv_cq &completions() const { return *completions_; }
    [[nodiscard]] int channel_fd() const { return channel_->fd; }
    [[nodiscard]] const Pinned &memory() const { return memory_; }
    [[nodiscard]] uint32_t inline_size() const { return inline_size_; }
    [[nodiscard]] uint8_t reads_served() const;

    /// A reliable queue pair in the INIT state, one of `count` that then exist.
    Owned<ibv_qp> make_pair(size_t count);
    void connect(ibv_qp &pair, const Route &route, ibv_mtu peer_mtu, uint8_t peer_reads) const;

    /// Makes the channel's descriptor unreadable again.
    void consume_notifications();

    [[nodiscard]] std::byte *buffer(uint64_t id) const {
        return memory_.data() + (id & ~receive_id) * buffer_size;
    }

    /// A used receive buffer goes back to the adapter at the next `repost`.
    void recycle(uint64_t id) {
        ibv_recv_wr &request = receives_[id & ~receive_id].request;
        request.next = std::exchange(recycled_, &request);
    }
    int repost() {
        ibv_recv_wr *refused = nullptr;
        return recycled_ == nullptr
                   ? 0
                   : ibv_post_srq_recv(shared_.get(), std::exchange(recycled_, nullptr), &refused);
    }

    std::vector<std::byte *> send_buffers; ///< The free ones.

private:
    struct Receive {
        ibv_recv_wr request;
        ibv_sge piece;
    };
    [[nodiscard]] size_t completions_needed(size_t pairs) const;

    const Port &port_;
    const Settings &settings_;
    Owned<ibv_pd> domain_;
    Pinned memory_;
    Owned<ibv_comp_channel> channel_;
    Owned<ibv_cq> completions_;
    Owned<ibv_srq> shared_;
    std::vector<Receive> receives_;
    ibv_recv_wr *recycled_ = nullptr;
    uint32_t inline_size_ = 256;
};

} // namespace weft::openib
