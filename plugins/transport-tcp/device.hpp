// Device 0 is reached at any of the host's addresses. Each further device is one more rail.
#pragma once

#include <map>

#include "address.hpp"
#include "link.hpp"

namespace weft::tcp {

class Device {
public:
    using Link = tcp::Link;

    Device(const weft_transport_host &host, uint32_t index, weft_device_info &info);

    [[nodiscard]] const weft_transport_host &host() const { return shared_.host; }
    static uint32_t reach(weft_bytes a, weft_bytes b, uint32_t scope) noexcept;

    static const void *extension(std::string_view name);

    void expose(weft_device_info &info);
    Link &connect(const weft_dial &dial);
    weft_result disconnect(Link &link);
    weft_result arm();

    weft_result send(Link &link, weft_bytes header, weft_bytes payload, uint32_t flags) {
        idle_turns_ = 0;
        return link.send(header, payload, flags);
    }

    weft_result put(Link &link, const weft_transfer &transfer) {
        idle_turns_ = 0;
        return link.put(transfer);
    }

    bool progress(uint32_t flags);

private:
    using Key = std::pair<uint64_t, uint64_t>;
    static Key key(weft_name name) { return {name.job, name.rank}; }

    std::vector<Interface> survey();
    void open_rail(uint32_t index, weft_device_info &info);
    void publish(const Ip &listen_on, const Address &address, weft_device_info &info);

    bool serve_due();
    bool poll();
    void admit(Listener::Caller caller);
    void on_timer();
    void schedule_silence_check();

    Settings settings_;
    Poller poller_;
    Listener listener_;
    Link::Shared shared_;
    std::map<Key, Link> links_;
    unsigned idle_turns_ = 0;
    std::optional<Clock::time_point> silence_check_;

    bool exposed_ = false;
    std::vector<Cidr> own_; // Every address of this host, once the network is in use.
    std::vector<uint8_t> address_;
    std::string label_;
};

} // namespace weft::tcp
