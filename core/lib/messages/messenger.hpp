// What a process's messages share, whichever peer they travel to.
#pragma once

#include <array>
#include <functional>
#include <set>

#include "messages/channel.hpp"
#include "messages/memory.hpp"
#include "messages/requests.hpp"
#include "messages/tokens.hpp"
#include "peers/network.hpp"

namespace weft {

struct Messenger {
    /// It throws an Error if the frame is malformed, which ends the link.
    using FrameHandler = std::function<void(Channel &, const wire::Header &, std::string_view body)>;

    Network &network;
    Engine &engine;
    Requests &requests;
    Blocks &blocks;

    Matcher matcher;
    Tokens tokens;
    CreditPool credit;
    std::vector<std::byte> bounce;                    ///< A piece between its packer and the transport.
    std::set<const weft_packer *> background_packers; ///< Those that the progress thread may run.
    Clock::time_point next_probe;                     ///< Of the peers that it waits for.
    uint64_t probes = 0;

    // From the floors above.
    std::array<FrameHandler, wire::kind_count> frame_handlers;
    std::function<void(const Channel &)> on_death = [](const Channel &) {};

    /// Makes itself the network's receiver, so the devices must not be open yet.
    Messenger(Network &below, Requests &pool, Blocks &memory);
    Messenger(const Messenger &) = delete;
    Messenger &operator=(const Messenger &) = delete;

    void handle(wire::Kind kind, FrameHandler handler) {
        frame_handlers[static_cast<size_t>(kind)] = std::move(handler);
    }

    /// As the directory's functions.
    Channel &find(weft_name name) { return static_cast<Channel &>(network.directory.find(name)); }
    [[nodiscard]] Channel *known(weft_name name) const {
        return static_cast<Channel *>(network.directory.known(name));
    }
    template <class Visit> void for_each_channel(Visit visit) {
        network.directory.for_each([&](Peer &peer) { visit(static_cast<Channel &>(peer)); });
    }

    /// Frees what was never received or waited for.
    void clear();
};

} // namespace weft
