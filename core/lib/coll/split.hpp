// The ways of making a communicator for which the members must hear each other's choices.
#pragma once

#include "coll/collectives.hpp"

namespace weft {

/// Null for WEFT_NO_COLOR, and on an intercommunicator for a color that the remote group lacks.
Comm *split(Collectives &collectives, Comm &comm, int color, int key);
Comm *split_by_host(Collectives &collectives, Comm &comm, int color, int key);
Comm &create_group(Collectives &collectives, const Comm &parent, const std::shared_ptr<Group> &group,
                   int tag);
Comm &merge(Collectives &collectives, Comm &inter, bool high);

} // namespace weft
