// What goes on while a program is blocked or outside Weft. All ranks call these, and rank 0 gets a
// percentage.
#pragma once

#include <weft/weft.h>

#include <cstddef>

namespace weft::bench {

/// The share of a CPU that a process uses in a long receive.
double cpu_while_blocked(weft_comm *comm, size_t milliseconds);

/// The share of a CPU that other threads take while the program computes, with nothing pending.
double cpu_while_computing(weft_comm *comm, size_t milliseconds);

/// The share of a nonblocking operation's time that is hidden when all who take part sleep that long.
double overlap_of_send(weft_comm *comm, size_t bytes);
double overlap_of_allreduce(weft_comm *comm, size_t bytes);

} // namespace weft::bench
