// Collectives made of nested calls on the groups of a hierarchy.
#pragma once

#include <weft/kit/coll_comm.hpp>

#include "hierarchy.hpp"

namespace weft::hier {

using kit::Comm;
using kit::Task;

inline constexpr size_t max_levels = 3;

/// A hierarchy with the host's teams for it.
struct Ladder : Hierarchy {
    /// For each level. Null where this rank meets no other.
    std::array<const weft_team *, max_levels> teams{};
};

Task barrier(Comm comm, const Ladder &ladder);
Task bcast(Comm comm, const Ladder &ladder, size_t segment);
Task reduce(Comm comm, const Ladder &ladder, size_t segment);
Task allreduce(Comm comm, const Ladder &ladder, size_t segment);

/// It takes its buffers apart from the call, so that any call can use it to exchange facts.
Task allgather(Comm comm, const Ladder &ladder, size_t segment, kit::ConstBytes own, void *all);

} // namespace weft::hier
