// What the collectives of a process share, whichever communicator they run on.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "coll/bell.hpp"
#include "coll/inquiry.hpp"
#include "coll/parking.hpp"
#include "coll/team.hpp"
#include "communicators/registry.hpp"

namespace weft {

class Collectives {
public:
    Communicators &communicators;
    Messenger &messenger;
    Network &network;
    Engine &engine;

    std::list<CollPlugin> plugins; ///< Those that are open.
    Bell bell;
    Inquiries inquiries;
    Parking parking{engine};
    size_t running_calls = 0;

    /// From the floors above: the plugins have made their offers on a communicator.
    std::function<void(Team &)> on_attached = [](Team &) {};

    explicit Collectives(Communicators &below);
    Collectives(const Collectives &) = delete;
    Collectives &operator=(const Collectives &) = delete;

    Team &team_of(Comm &comm) {
        if (!comm.team) [[unlikely]] { make_team(comm); }
        return *Team::of(comm);
    }

    /// This process's plugins and their settings, for the other members. The first call opens them.
    const std::string &manifest();

    /// The communicators must be gone.
    void close();

private:
    void make_team(Comm &comm);

    std::optional<std::string> manifest_;
};

} // namespace weft
