// One domain of a provider, as the host sees it. plugin.cpp opens it, connections.cpp makes, watches
// and ends links, traffic.cpp is the data path, and rma.cpp is that of windows.
#pragma once

#include <rdma/fi_rma.h>

#include <unordered_map>
#include <weft/kit/transport.hpp>

#include "endpoint.hpp"
#include "lifeline.hpp"

namespace weft::libfabric {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point never = Clock::time_point::max();

struct Link {
    enum class State : uint8_t {
        connecting,
        open,
        leaving, ///< Our goodbye is on its way.
        failed,  ///< The host has yet to hear of it.
        ended,
    };

    State state = State::connecting;
    bool opened = false;     ///< The host has been told that it is connected.
    bool held = false;       ///< The host awaits `flushed`.
    bool unanswered = false; ///< Something was sent since the last round of checks.
    bool in_doubt = false;   ///< Nothing shows yet that it arrived.
    bool parted = false;     ///< The peer has said goodbye.
    uint32_t credits = window;
    uint32_t owed = 0; ///< Credits that the peer has yet to be told of.
    uint32_t next_sent = 0;
    uint32_t next_received = 0;
    uint32_t sends = 0;  ///< Those that the provider has not completed.
    uint32_t writes = 0; ///< Among `transfers`.
    uint64_t token = 0;
    uint64_t peer_token = 0;
    uint64_t rival_token = 0; ///< From a hello that was not for this link.
    fi_addr_t handle = FI_ADDR_NOTAVAIL;
    weft_peer *peer = nullptr; ///< Null while the host knows nothing of the link.
    std::vector<Operation *> transfers;
    std::map<uint32_t, std::vector<std::byte>> early; ///< Packets that overtook others.

    weft_name name{};
    Address address;
    bool local = false;                   ///< The peer's lifeline is within reach.
    bool stranger = false;                ///< It exists only to tell a dialler so.
    bool listed = false;                  ///< It is among the links that have chores.
    std::deque<GreetingPacket> greetings; ///< Those that the provider has not taken yet.
    Clock::duration hello_interval{};
    Clock::time_point next_hello = never;
    Clock::time_point refused_since = never;
    Clock::time_point broken_since = never; ///< When the provider first failed an operation on it.
    Clock::time_point next_nudge;
    std::string doom; ///< Why it will fail at the next round, unless more arrives.
    std::string reason;
};

class Device {
public:
    using Link = libfabric::Link;

    Device(const weft_transport_host &host, uint32_t index, weft_device_info &info);

    [[nodiscard]] const weft_transport_host &host() const { return host_; }
    static uint32_t reach(weft_bytes a, weft_bytes b, uint32_t scope);

    Link &connect(const weft_dial &dial);
    weft_result disconnect(Link &link);
    weft_result send(Link &link, weft_bytes header, weft_bytes payload, uint32_t flags);
    weft_result get(Link &link, const weft_transfer &transfer);
    bool progress(uint32_t flags);

    weft_region *register_memory(const weft_memory &memory, weft_key &key);
    void deregister_memory(weft_region *region);

    static const void *extension(std::string_view name);
    void query(weft_rma_info &info);
    weft_region *grant(void *base, size_t length, weft_key &key);
    void withdraw(weft_region *region) { deregister_memory(region); }
    weft_result start(Link *link, const weft_rma_operation &operation);

private:
    struct RemoteKey {
        uint64_t base; ///< What the provider calls its first byte.
        uint64_t length;
        uint64_t key;
    };
    using State = Link::State;
    using NameKey = std::pair<uint64_t, uint64_t>;

    // plugin.cpp
    weft_region *publish(Region &region, kit::AddressRange range, weft_key &key);

    // rma.cpp
    [[nodiscard]] bool has_atomics() const;
    bool caches_registrations();
    Link &loopback();
    void nudge(Link &link);
    weft_result start_on(Link &link, const weft_rma_operation &wanted);
    ssize_t post_copy(const Link &link, const weft_rma_operation &wanted, const fi_rma_iov &remote,
                      Operation &operation);
    ssize_t post_atomic(const Link &link, const weft_rma_operation &wanted, const fi_rma_iov &remote,
                        Operation &operation);

    // traffic.cpp
    std::optional<fi_rma_iov> admit(Link &link, const weft_key &key, uint64_t offset, uint64_t length);
    weft_result track(Link &link, Operation &operation, ssize_t error);
    void report(Link &link, const Operation &operation, weft_result result) const;
    weft_result transmit(Link &link, const Header &header, weft_bytes first, weft_bytes second,
                         bool confirm);
    bool send_control(Link &link, Kind kind, bool confirm);
    void return_credits(Link &link);
    weft_result refusal(Link &link, ssize_t error);
    bool poll();
    void on_error();
    void finished(Operation &operation, weft_result result);
    void received(weft_bytes packet);
    void deliver(Link &link, weft_bytes packet);
    void deliver_early(Link &link);
    Link *link_of(uint64_t token);

    // connections.cpp
    [[nodiscard]] uint64_t random_token() const;
    [[nodiscard]] Proof prove(const weft_peer *listener, const GreetingPacket &packet) const;
    Link *find(weft_name name);
    Link *find_alive(weft_name name);
    Link &add(weft_name name, const Address &address);
    void relocate(Link &link, const Address &address);
    void greet(Link &link, Kind kind);
    void on_greeting(const GreetingPacket &packet);
    void on_hello(const GreetingPacket &hello);
    void open(Link &link);
    void list(Link &link);
    bool do_chores();
    bool settle(Link &link);
    [[nodiscard]] bool awaits_transfers(const Link &link) const;
    void end(Link &link);
    void watch();
    void check_alive(Link &link, Clock::time_point now);
    void fail(Link &link, std::string reason);
    void remove(Link &link);

    const weft_transport_host &host_;
    const Settings settings_;
    std::optional<Provider> provider_;
    std::optional<Lifeline> lifeline_;
    std::optional<Endpoint> endpoint_;
    Address address_;
    size_t inject_size_ = 0; ///< 0 unless what is injected is known to leave by itself.
    bool stream_ = false;    ///< The provider writes to the kernel's sockets.
    size_t regions_ = 0;

    std::unordered_map<uint64_t, Link> links_; ///< By our token.
    std::map<NameKey, Link *> by_name_;
    Link *latest_ = nullptr; ///< Saves a look-up by token.
    size_t strangers_ = 0;
    size_t outstanding_ = 0;
    std::vector<uint64_t> chores_; ///< Links with something to send or report outside `send`.
    Clock::time_point next_round_;
    Clock::time_point next_hello_ = never;
};

} // namespace weft::libfabric
