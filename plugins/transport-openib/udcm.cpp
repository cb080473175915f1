// Connection messages as unreliable datagrams, on one queue pair for all peers. It needs no IP
// address and no query to the subnet administrator.
#include <bit>
#include <cstring>

#include "carrier.hpp"

namespace weft::openib {
namespace {

constexpr uint32_t queue_key = 0x57454654; // With the top bit set, it would need privilege.
constexpr uint32_t psn_mask = 0xffffff;

class Udcm final : public Carrier {
public:
    Udcm(const Port &port, const Settings &settings, const Queues &queues, Address &address);

    std::unique_ptr<Call> call(const Address &peer) override;
    std::optional<Incoming> completed(const ibv_wc &completion) override;

private:
    class Exchange;

    /// Every datagram is received behind room for a routing header, whether or not it has one.
    struct Slot {
        ibv_grh header;
        Message message;
    };
    static constexpr uint32_t depth = Queues::datagram_depth; ///< Slots to receive; as many to send.

    [[nodiscard]] Slot &slot(uint32_t index) const {
        return reinterpret_cast<Slot *>(memory_.data())[index];
    }
    [[nodiscard]] uint64_t id(uint32_t index) const {
        return datagram_id | uint64_t{generation_} << 32 | index;
    }
    void start();
    void listen(uint32_t index);
    void localize(ibv_ah_attr &path) const;
    void transmit(ibv_ah_attr path, uint32_t queue_pair, const Message &message);

    const Port &port_;
    const Settings &settings_;
    ibv_pd &domain_;
    const Address &address_;
    Pinned memory_;
    std::array<Owned<ibv_ah>, depth> handles_; ///< Each has to outlive its send.
    Owned<ibv_qp> pair_;
    uint32_t sent_ = 0;
    uint16_t generation_ = 0; ///< Tells completions from before a restart.
};

class Udcm::Exchange final : public Call {
public:
    Exchange(Udcm &udcm, const ibv_ah_attr &path, uint32_t queue_pair)
        : udcm_(udcm), path_(path), queue_pair_(queue_pair) {
        udcm.localize(path_);
    }

    void send(const Message &message) override {
        try {
            udcm_.transmit(path_, queue_pair_, message);
            failures_ = 0;
        } catch (const std::system_error &) {
            // On RoCE, making an address handle asks the peer's kernel for its MAC address.
            if (++failures_ == 3) { throw; }
        }
    }

    void reject(const Message &rejection) noexcept override {
        try {
            udcm_.transmit(path_, queue_pair_, rejection);
        } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch): the peer asks again
        }
    }

    Route route(const Message &ours, const Message &theirs) override {
        return {.path = path_,
                .pkey_index = udcm_.port_.pkey_index,
                .queue_pair = theirs.queue_pair,
                .receive_psn = static_cast<uint32_t>(theirs.nonce & psn_mask),
                .send_psn = static_cast<uint32_t>(ours.nonce & psn_mask)};
    }

private:
    Udcm &udcm_;
    ibv_ah_attr path_;
    uint32_t queue_pair_;
    int failures_ = 0;
};

Udcm::Udcm(const Port &port, const Settings &settings, const Queues &queues, Address &address)
    : port_(port), settings_(settings), domain_(queues.domain()), address_(address),
      memory_(domain_, 2 * depth * sizeof(Slot)) {
    ibv_qp_init_attr wanted{};
    wanted.qp_type = IBV_QPT_UD;
    wanted.send_cq = wanted.recv_cq = &queues.completions();
    wanted.cap = {depth, depth, 1, 1, 0};
    wanted.sq_sig_all = 1;
    pair_ = own(verbs().create_qp(&domain_, &wanted), "ibv_create_qp for udcm");
    start();
    address.service = pair_->qp_num;
}

/// Also recovers from an error, and keeps the queue pair's number, which peers know.
void Udcm::start() {
    ibv_qp_attr state{};
    state.pkey_index = port_.pkey_index;
    state.port_num = port_.number;
    state.qkey = queue_key;
    const auto move_to = [&](ibv_qp_state next, int attributes) {
        state.qp_state = next;
        require(verbs().modify_qp(pair_.get(), &state, IBV_QP_STATE | attributes),
                "ibv_modify_qp for udcm");
    };
    if (generation_++ > 0) { move_to(IBV_QPS_RESET, 0); }
    handles_ = {};
    move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
    for (uint32_t index = 0; index < depth; ++index) { listen(index); }
    move_to(IBV_QPS_RTR, 0);
    move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN);
}

void Udcm::listen(uint32_t index) {
    ibv_sge piece = memory_.piece(reinterpret_cast<std::byte *>(&slot(index)), sizeof(Slot));
    ibv_recv_wr request{id(index), nullptr, &piece, 1};
    ibv_recv_wr *refused = nullptr;
    require(ibv_post_recv(pair_.get(), &request, &refused), "ibv_post_recv for udcm");
}

/// Fills in what this end decides.
void Udcm::localize(ibv_ah_attr &path) const {
    path.port_num = port_.number;
    path.sl = settings_.service_level;
    path.grh.sgid_index = port_.gid.index;
    path.grh.traffic_class = port_.traffic_class;
    path.grh.hop_limit = 255;
}

std::unique_ptr<Call> Udcm::call(const Address &peer) {
    ibv_ah_attr path{};
    path.dlid = peer.lid;
    path.is_global = (address_.global | peer.global) != 0;
    path.grh.dgid = std::bit_cast<ibv_gid>(peer.gid);
    return std::make_unique<Exchange>(*this, path, peer.service);
}

void Udcm::transmit(ibv_ah_attr path, uint32_t queue_pair, const Message &message) {
    Owned<ibv_ah> &handle = handles_[sent_ % depth];
    if (handle) { return; } // The queue is full, and this is one more lost datagram.
    Owned<ibv_ah> made = own(verbs().create_ah(&domain_, &path), "no path to the peer");

    const uint32_t index = depth + sent_ % depth;
    slot(index).message = message;
    ibv_sge piece = memory_.piece(reinterpret_cast<std::byte *>(&slot(index).message), sizeof message);
    ibv_send_wr request{};
    request.wr_id = id(index);
    request.sg_list = &piece;
    request.num_sge = 1;
    request.opcode = IBV_WR_SEND;
    request.wr.ud = {made.get(), queue_pair, queue_key};
    ibv_send_wr *refused = nullptr;
    require(ibv_post_send(pair_.get(), &request, &refused), "ibv_post_send for udcm");
    handle = std::move(made);
    ++sent_;
}

std::optional<Incoming> Udcm::completed(const ibv_wc &completion) {
    const auto index = static_cast<uint32_t>(completion.wr_id);
    if (completion.wr_id != id(index)) { return {}; }
    if (completion.status != IBV_WC_SUCCESS) {
        start();
        return {};
    }
    if (index >= depth) {
        handles_[index - depth].reset();
        return {};
    }

    Slot datagram = slot(index);
    listen(index);
    if (completion.byte_len != sizeof datagram) { return {}; }
    const auto message = parse_message({&datagram.message, sizeof datagram.message});
    ibv_wc source = completion;
    ibv_ah_attr path{};
    if (!message || verbs().init_ah_from_wc(port_.context.get(), port_.number, &source,
                                            &datagram.header, &path) != 0) {
        return {};
    }
    return Incoming{.message = message,
                    .caller = std::make_unique<Exchange>(*this, path, source.src_qp)};
}

} // namespace

std::unique_ptr<Carrier> make_udcm(const Port &port, const Settings &settings, const Queues &queues,
                                   Address &address) {
    return std::make_unique<Udcm>(port, settings, queues, address);
}

} // namespace weft::openib
