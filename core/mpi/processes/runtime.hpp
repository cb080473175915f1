// The job, which the world model and all sessions share. A process joins its job only once. So after a
// session, which another may follow, it stays until it exits.
#pragma once

namespace weft::mpi {

enum class Model { world, session };

/// Joins the job if that has not been done. `threads` counts only then.
void enter_runtime(Model model, bool threads);
void leave_runtime();

/// Has the job allow for threads, whatever its first user asks for, if it has not begun.
void expect_threads();
int highest_thread_level();

} // namespace weft::mpi
