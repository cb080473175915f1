// Meeting other groups: by a port, by spawning them, or through a common communicator.
//
// Each way ends the same: two roots swap their groups' names and cards, and tell their own members.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "comm.hpp"

namespace weft {

// ---- Groups (join.cpp) ----

/// At the root: sends the description of this group, and returns that of the other.
using Swap = std::function<std::string(const std::string &ours)>;

/// An Error that `swap` throws at the root is thrown on every member.
Comm &join_groups(Comm &comm, int root, const char *activity, const Swap &swap);

/// `bridge` is called at the leader only, and checks the arguments that count only there.
Comm &create_intercomm(Comm &comm, int leader, const std::function<Comm &()> &bridge, int remote_leader,
                       int tag);

void disconnect(Comm &comm);

/// Blocking, and of any length. They throw an Error. `started` runs once the receive is posted.
void send_text(Peer &peer, const Envelope &envelope, std::string_view text, const char *activity);
std::string receive_text(Peer &peer, const Envelope &envelope, const char *activity,
                         const std::function<void()> &started = {});

// ---- Ports (port.cpp) ----

std::string open_port();
void close_port(std::string_view name);
void close_ports();
void on_knock(Peer &peer, uint64_t token, uint64_t reply_context);

/// The two roots' sides of a Swap. Accepting gives up, with an Error, when `problem` names one.
std::string accept_at(std::string_view port, const std::string &ours, Activity activity,
                      const std::function<std::optional<Error>()> &problem = {});
std::string connect_to(std::string_view port, const std::string &ours);

// ---- Spawning (spawn.cpp) ----

std::string spawn_children(std::span<const weft_program> programs, const std::string &ours);
Comm &join_parent(const char *port);
void on_spawn_failed(std::string_view port, std::string_view cause);

} // namespace weft
