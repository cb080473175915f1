// One port, as the host sees it. device.cpp has its life, events and memory, connections.cpp makes and
// ends links, traffic.cpp is the data path, and rma.cpp is that of windows.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <weft/kit/poller.hpp>
#include <weft/kit/transport.hpp>

#include "link.hpp"

namespace weft::openib {

class Device {
public:
    using Link = openib::Link;

    Device(const weft_transport_host &host, uint32_t index, weft_device_info &info);

    [[nodiscard]] const weft_transport_host &host() const { return host_; }
    static uint32_t reach(weft_bytes a, weft_bytes b, uint32_t scope);

    Link &connect(const weft_dial &dial);
    weft_result disconnect(Link &link);
    weft_result send(Link &link, weft_bytes header, weft_bytes payload, uint32_t flags);
    weft_result get(Link &link, const weft_transfer &transfer);
    bool progress(uint32_t flags);
    weft_result arm();

    weft_region *register_memory(const weft_memory &memory, weft_key &key);
    void deregister_memory(weft_region *region);

    static const void *extension(std::string_view name);
    void query(weft_rma_info &info);
    weft_region *grant(void *base, size_t length, weft_key &key);
    void withdraw(weft_region *region) { deregister_memory(region); }
    weft_result start(Link *link, const weft_rma_operation &operation);

private:
    /// A message's immediate data holds this in its low byte, and above it the credits that it returns.
    enum class Packet : uint8_t { data, credits, ready, goodbye };

    struct RemoteKey {
        uint64_t base;
        uint64_t length;
        uint64_t rkey;
    };

    /// A place in a peer's memory.
    struct Remote {
        uint64_t address;
        uint32_t rkey;
    };

    /// Work requests for one link, which will share a doorbell.
    struct Batch {
        static constexpr size_t capacity = 16;
        Link *link = nullptr;
        size_t count = 0;
        bool signal = false;
        std::array<ibv_send_wr, capacity> requests{};
        std::array<std::array<ibv_sge, 2>, capacity> pieces{};
    };

    struct Retired {
        Owned<ibv_qp> pair;
        Clock::time_point until;
    };

    using Step = Wireup::Step;
    using Phase = Wireup::Phase;
    using State = Link::State;
    using NameKey = std::pair<uint64_t, uint64_t>;

    // traffic.cpp
    std::optional<Remote> locate(Link &link, const weft_key &key, uint64_t offset, uint64_t length);
    ibv_send_wr &stage(Link &link, ibv_wr_opcode opcode, const Work &work);
    ibv_send_wr &stage_packet(Link &link, Packet packet, std::byte *buffer);
    std::byte *take_buffer(Link &link);
    void post();
    void send_control(Link &link, Packet packet);
    void send_ready(Link &link, const Proof &proof);
    void return_credits(Link &link);
    void probe(Link &link);
    weft_result refuse(Link &link);
    void flush();
    int poll();
    void drain();
    Link *link_of(uint32_t queue_pair);
    void received(Link &link, const ibv_wc &completion);
    void release(Link &link, uint64_t through, weft_result result);

    // rma.cpp
    Link &loopback();
    weft_result start_on(Link &link, const weft_rma_operation &operation);

    // connections.cpp
    [[nodiscard]] Wireup::Moment moment() const;
    [[nodiscard]] Proof prove(const weft_peer *listener, const Transcript &transcript) const;
    Link *find(weft_name name);
    Link &find_or_add(weft_name name);
    void handle(Incoming incoming);
    void on_datagram(const ibv_wc &completion);
    void on_request(const Message &request, std::unique_ptr<Call> caller);
    void on_reply(const Message &reply, const Incoming &incoming);
    void on_rejection(const Message &rejection, Link *link);
    void on_ready(Link &link, weft_bytes proof);
    void warn_of_silence(const Link &link, Clock::time_point now);
    void on_timer(Link &link, Clock::time_point now);
    void reject(Call &caller, const Message &message, Kind why) const;
    void follow(Link &link, Step step);
    void add_pair(Link &link);
    void connect_pair(Link &link, const Route &route, ibv_mtu peer_mtu, uint8_t peer_reads);
    void renew(Link &link, Kind kind, std::unique_ptr<Call> call);
    void connect_pair(Link &link, const Message &theirs);
    void open(Link &link);
    void fail(Link &link, std::string reason);
    void report_failures();
    void retire(Link &link);
    void remove(Link &link);

    // device.cpp
    static weft_region *publish(Region &region, kit::AddressRange range, weft_key &key);
    bool handle_events();
    void handle_async_event();
    void fail_all(const std::string &reason);
    void schedule(Clock::time_point time) { timer_->expire_by(time); }
    void tick();
    void log(weft_log_level level, const std::string &line) const;

    const weft_transport_host &host_;
    const Settings settings_;
    const Port port_;
    Address address_;
    std::optional<Queues> queues_;
    std::optional<Registrations> registrations_;
    std::unique_ptr<Carrier> carrier_;
    Sounder sounder_{port_, settings_};
    const uint32_t window_; ///< How many receive buffers one peer may fill.

    std::map<NameKey, Link> links_;
    std::unordered_map<uint32_t, Link *> by_queue_pair_;
    Link *latest_ = nullptr; ///< Saves a look-up in the above.
    std::vector<Link *> held_;
    std::vector<Link *> failed_;
    std::deque<Retired> retired_;

    Batch batch_;
    std::array<ibv_wc, 16> polled_{};
    int unhandled_ = 0; ///< Completions that `arm` left in `polled_`.

    std::optional<kit::Epoll> events_;
    std::optional<kit::Timer> timer_;
    std::string broken_; ///< Why the whole device has failed, if it has.
    bool warned_of_silence_ = false;
};

} // namespace weft::openib
