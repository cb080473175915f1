// The environment of a rank.
#pragma once

#include "io/channel.hpp"

namespace weft::run {

/// The launcher's variables over those that this host gave the agent, and the program's over both.
Environment rank_environment(const Environment &host, const Environment &launcher,
                             const Program &program);

} // namespace weft::run
