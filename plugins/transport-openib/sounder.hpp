// Tells a broken network from a peer that is computing, since neither answers a dial.
//
// It calls a port on which nobody listens, through librdmacm. The peer's kernel rejects that whatever
// the process is doing. This needs an IP address, which only a RoCE GID is sure to be.
#pragma once

#include "cma.hpp"
#include "port.hpp"
#include "wireup.hpp"

namespace weft::openib {

/// One dial's question to the peer's kernel.
struct Sounding {
    CmaOwned<rdma_cm_id> id;
    Clock::time_point next = Wireup::never;     ///< When to ask, if no question is under way.
    Clock::time_point deadline = Wireup::never; ///< For the answer.
};

class Sounder {
public:
    /// Most dials are answered sooner, and never load the library.
    static constexpr Clock::duration interval = std::chrono::seconds(3);

    Sounder(const Port &port, const Settings &settings) : port_(port), settings_(settings) {}

    /// To be called about once a second. False if there is no way to tell.
    bool is_cut_off(Sounding &sounding, const Gid &peer, Clock::time_point now);

private:
    void ask(Sounding &sounding, const Gid &peer);
    void take_events(Clock::time_point now);

    const Port &port_;
    const Settings &settings_;
    CmaOwned<rdma_event_channel> channel_;
};

} // namespace weft::openib
