// Buffered sends.
#pragma once

#include "communicators/comm.hpp"
#include "datatypes/datatype.hpp"

namespace weft::mpi {

/// Sends a copy, charged to the communicator's buffer, or else its session's, or else the process's.
void send_buffered(Comm &comm, int dest, int tag, const Buffer &data);

/// These wait until the messages in a buffer have left, if one is attached.
void flush_send_buffer(Comm &comm);
void flush_send_buffer(Session &session);
void flush_process_buffer();

} // namespace weft::mpi
