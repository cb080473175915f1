// Hands a file, such as shared memory, to the members of a communicator on one host.
#pragma once

#include <weft/kit/fd.hpp>

#include "coll/call.hpp"

namespace weft {

/// Gives every member rank 0's `file`. It stays empty where it did not arrive.
kit::Task spread_file(Call &call, kit::Fd &file);

/// The same as a blocking call of its own. Throws an Error.
void share_file(Collectives &collectives, Comm &comm, kit::Fd &file);

} // namespace weft
