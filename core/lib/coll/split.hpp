// The ways of making a communicator for which the members must hear each other's choices.
#pragma once

#include "coll/collectives.hpp"

namespace weft {

/// Null for WEFT_NO_COLOR, and on an intercommunicator for a color that the remote group lacks.
Comm *split(Collectives &collectives, Comm &comm, int color, int key);
Comm &merge(Collectives &collectives, Comm &inter, bool high);

} // namespace weft
