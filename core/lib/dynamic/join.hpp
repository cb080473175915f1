// Meeting other groups: by a port, by spawning them, or through a common communicator.
//
// Each way ends the same: two roots swap their groups' names and cards, and tell their own members.
#pragma once

#include <functional>
#include <string>

#include "coll/collectives.hpp"

namespace weft {

/// At the root: sends the description of this group, and returns that of the other.
using Swap = std::function<std::string(const std::string &ours)>;

/// An Error that `swap` throws at the root is thrown on every member.
Comm &join_groups(Collectives &collectives, Comm &comm, int root, const char *activity,
                  const Swap &swap);

/// `bridge` is called at the leader only, and checks the arguments that count only there.
Comm &create_intercomm(Collectives &collectives, Comm &comm, int leader,
                       const std::function<Comm &()> &bridge, int remote_leader, int tag);

void disconnect(Collectives &collectives, Comm &comm);

/// Blocking, and of any length. They throw an Error. `started` runs once the receive is posted.
void send_text(Channel &peer, const Envelope &envelope, std::string_view text, const char *activity);
std::string receive_text(Channel &peer, const Envelope &envelope, const char *activity,
                         const std::function<void()> &started = {});

} // namespace weft
