// Looks after all the processes below this one.
#pragma once

#include <sys/types.h>

#include <map>
#include <string_view>

namespace weft::run {

/// Makes orphans our children, so that none escapes by forking twice or starting a session.
void adopt_orphans();

/// Kills and reaps every descendant.
void kill_descendants();

/// Whether the process, or one below it, has loaded the real Open MPI.
bool has_open_mpi(pid_t pid);

/// For each process group: "stopped" if a member is, else "running" if a member is, else "sleeping".
std::map<pid_t, std::string_view> group_states();

} // namespace weft::run
