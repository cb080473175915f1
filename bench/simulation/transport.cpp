// Carries packets between simulated ranks, and counts them.
#include <map>
#include <weft/kit/transport.hpp>

#include "cluster.hpp"

namespace {

using namespace weft;
using namespace weft::simulation;

class Memory {
public:
    struct Link {
        uint32_t rank = 0;
        weft_peer *peer = nullptr;
        bool up = false;
    };

    Memory(const weft_transport_host &host, uint32_t index, weft_device_info &info) : host_(host) {
        if (index > 0) { throw kit::Declined("there is one device"); }
        info.scopes = WEFT_SCOPE_PROCESS | WEFT_SCOPE_HOST | WEFT_SCOPE_NETWORK;
        info.fd = -1;
        info.max_send = size_t{64} << 10;
    }

    [[nodiscard]] const weft_transport_host &host() const { return host_; }

    Link &connect(const weft_dial &dial) {
        Link &link = greet(static_cast<uint32_t>(dial.name.rank));
        link.peer = dial.peer;
        return link;
    }

    weft_result disconnect(const Link &link) {
        if (link.up) { simulation::send(link.rank, {Packet::Kind::hang_up, self().number}); }
        links_.erase(uint32_t{link.rank});
        return WEFT_OK;
    }

    static weft_result send(const Link &link, weft_bytes header, weft_bytes payload,
                            uint32_t /*flags*/) {
        if (!link.up) { return WEFT_BUSY; }
        const Uncounted uncounted;
        std::string data(static_cast<const char *>(header.data), header.size);
        data.append(static_cast<const char *>(payload.data), payload.size);
        self().counts.messages += 1;
        self().counts.bytes += std::ssize(data);
        simulation::send(link.rank, {Packet::Kind::message, self().number, std::move(data)});
        return WEFT_OK;
    }

    bool progress(uint32_t /*flags*/) {
        if (self().inbox.empty()) { return false; }
        for (const Packet &packet : self().inbox) { take(packet); }
        const Uncounted uncounted;
        self().inbox = std::vector<Packet>();
        return true;
    }

    static weft_result arm() { return self().inbox.empty() ? WEFT_OK : WEFT_BUSY; }

private:
    /// Each end sends one dial, whichever begins.
    Link &greet(uint32_t rank) {
        simulation::send(rank, {Packet::Kind::dial, self().number});
        self().counts.links += 1;
        return links_[rank] = {rank};
    }

    void take(const Packet &packet) {
        const auto found = links_.find(packet.source);
        if (found == links_.end() && packet.kind == Packet::Kind::dial) {
            Link &link = greet(packet.source);
            link.up = true;
            link.peer = host_.accepted(&host_, {host_.self.job, packet.source}, kit::handle(link));
        }
        if (found == links_.end()) { return; }
        Link &link = found->second;
        link.up = packet.kind != Packet::Kind::hang_up;
        switch (packet.kind) {
        case Packet::Kind::dial: return host_.connected(link.peer);
        case Packet::Kind::message:
            return host_.receive(link.peer, packet.data.data(), packet.data.size());
        case Packet::Kind::hang_up: return host_.ended(link.peer, "the peer has hung up");
        }
    }

    const weft_transport_host &host_;
    std::map<uint32_t, Link> links_;
};

} // namespace

const weft_plugin weft_plugin_v1 = kit::transport<Memory>(
    {.name = "simulated", .version = "1.0.0", .flags = WEFT_PLUGIN_WATCHES_PEERS});
