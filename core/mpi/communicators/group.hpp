#pragma once

#include "base/object.hpp"

#include <private/members.hpp>

namespace weft::mpi {

struct Comm;
struct Session;

/// Processes in rank order.
using Members = MemberList<weft_process>;

Members local_members(const Comm &comm);
Members remote_members(const Comm &comm);
const Members &members_of(MPI_Group group);
Session *session_of(MPI_Group group); ///< Null in the world model.
MPI_Group make_group(Members members, Session *session);

/// The rank in `group` of a process or of each, or MPI_UNDEFINED.
int rank_in(const Members &group, weft_process process);
std::vector<int> ranks_in(const Members &group, const Members &processes);

/// This process's rank, or MPI_UNDEFINED.
int own_rank(const Members &group);

/// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_members(const Members &a, const Members &b);

} // namespace weft::mpi
