// The agent starts one host's ranks and relays their bytes, and those of the hosts behind it. It makes
// no decision but one: when the launcher has gone, nothing that it started stays alive.
#pragma once

#include "text.hpp"

namespace weft::run {

enum class Started { alone, in_step };

/// Serves the launcher on standard input and output, and returns an exit status.
int run_agent(const Environment &host_environment, Started started);

} // namespace weft::run
