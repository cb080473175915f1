// The agent starts one host's ranks and relays their bytes. It makes no decision but one: when the
// launcher has gone, nothing that it started stays alive.
#pragma once

#include "text.hpp"

namespace weft::run {

/// Serves the launcher on standard input and output, and returns an exit status.
int run_agent(const Environment &host_environment);

} // namespace weft::run
