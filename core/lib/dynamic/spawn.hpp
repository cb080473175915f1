// Spawning: the launcher starts the children, and they connect to a port that only they are told of.
#pragma once

#include <span>

#include "dynamic/ports.hpp"

namespace weft {

class Spawner {
public:
    Spawner(Network &network, Ports &ports);
    Spawner(const Spawner &) = delete;
    Spawner &operator=(const Spawner &) = delete;

    /// The root's side of a Swap.
    std::string spawn(std::span<const weft_program> programs, const std::string &ours);

private:
    void ask_launcher(std::span<const weft_program> programs);
    std::string await_children(const std::string &ours);

    Network &network_;
    Ports &ports_;
    std::string port_; ///< Of the spawn under way.
    std::optional<Error> failure_;
};

} // namespace weft
