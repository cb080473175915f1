#pragma once

#include "environment/errhandler.hpp"

#include <memory>

namespace weft::mpi {

class SendBuffer;

/// All sessions share the one job. A group or a communicator that comes from one keeps it alive.
struct Session : Object<Session, MPI_Session, Kind::session> {
    Ref<Errhandler> errhandler;
    std::shared_ptr<SendBuffer> send_buffer;
    int thread_level = MPI_THREAD_MULTIPLE;

    static Session &of(MPI_Session handle) {
        Session *session = find(handle);
        if (!session || session->handed_out() == 0) {
            fail(MPI_ERR_SESSION, "handle %#zx is not a session, or was finalized",
                 static_cast<size_t>(bits(handle)));
        }
        return *session;
    }
};

} // namespace weft::mpi
