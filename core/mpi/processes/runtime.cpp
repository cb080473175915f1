#include "runtime.hpp"

#include "collectives/op.hpp"
#include "communicators/comm.hpp"
#include "names.hpp"
#include "point_to_point/send_buffer.hpp"
#include "point_to_point/transfer.hpp"
#include "tools/timing.hpp"

#include <unistd.h>

namespace weft::mpi {
namespace {

struct Runtime {
    std::mutex mutex;
    int users = 0;
    bool expects_threads = false;
    bool ended = false;
    pid_t stays_in = 0; ///< The process that has had a session, until it exits.
};

constinit Runtime runtime;

Comm *predefine_comm(weft_comm *native, MPI_Comm handle, const char *name) {
    Comm *comm = (new Comm(native))->predefine(handle);
    comm->name = name;
    return comm;
}

void begin_job(bool threads) {
    threaded = threads;
    check(weft_init(threaded ? WEFT_THREADS_MULTIPLE : WEFT_THREADS_SERIALIZED));
    check(weft_packer_set_background(&buffer_packer));
    check(weft_packer_set_background(&slice_packer));
    predefine_types();
    predefine_ops();
    self = predefine_comm(weft_self(), MPI_COMM_SELF, "MPI_COMM_SELF");
    world = predefine_comm(weft_world(), MPI_COMM_WORLD, "MPI_COMM_WORLD");
    if (weft_parent()) {
        parent = new Comm(weft_parent());
        parent->name = "MPI_COMM_PARENT";
        parent->hand_out();
    }
    if (weft_is_profiling()) { begin_timing(); }
}

void end_job() {
    flush_process_buffer();
    runtime.ended = true;
    if (timing) { end_timing(); }
    check(weft_finalize());
    unpublish_all();
    world = self = parent = nullptr;
}

/// A process that fails does not wait for the others. A user that is still there may leave from a later
/// exit handler.
void end_job_at_exit(int status, void *) {
    if (runtime.stays_in != getpid()) { return; }
    const Lock lock(runtime.mutex);
    runtime.stays_in = 0;
    try {
        if (runtime.users == 0 && status == 0) { end_job(); }
    } catch (const Error &) { weft_abort(1, latest_cause().text); }
}

} // namespace

void enter_runtime(Model model, bool threads) {
    const Lock lock(runtime.mutex);
    if (runtime.ended) {
        fail(MPI_ERR_OTHER,
             "MPI_Finalize has ended the job; to go on after it, begin a session before it");
    }
    if (!world) { begin_job(threads || runtime.expects_threads); }
    ++runtime.users;
    if (model == Model::session && std::exchange(runtime.stays_in, getpid()) == 0) {
        on_exit(end_job_at_exit, nullptr);
    }
}

void leave_runtime() {
    const Lock lock(runtime.mutex);
    assert(runtime.users > 0);
    if (--runtime.users == 0 && runtime.stays_in == 0) { end_job(); }
}

void expect_threads() {
    const Lock lock(runtime.mutex);
    runtime.expects_threads = true;
}

int highest_thread_level() { return threaded || !world ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED; }

} // namespace weft::mpi
