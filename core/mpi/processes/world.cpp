// The world model: from MPI_Init to MPI_Finalize.
#include "base/arguments.hpp"
#include "communicators/comm.hpp"
#include "point_to_point/send_buffer.hpp"
#include "runtime.hpp"

#include <pthread.h>

namespace weft::mpi {
namespace {

std::atomic<bool> initialized = false;
std::atomic<bool> finalized = false;
int thread_level = MPI_THREAD_SINGLE;
pthread_t main_thread;

void Init_thread(int *, char ***, int required, Out<int> provided) {
    if (initialized) { fail(MPI_ERR_OTHER, "MPI was already initialized"); }
    enter_runtime(Model::world, required >= MPI_THREAD_MULTIPLE);
    *provided = thread_level = std::clamp<int>(required, MPI_THREAD_SINGLE, highest_thread_level());
    main_thread = pthread_self();
    initialized = true;
}

void Init(int *argc, char ***argv) {
    int provided = 0;
    Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

void Finalize() {
    if (!initialized || finalized) {
        fail(MPI_ERR_OTHER, "it was called before MPI_Init or after MPI_Finalize");
    }
    // Libraries clean up in these callbacks, while all of MPI still works.
    delete_attributes(Comm::of(MPI_COMM_SELF));
    delete_attributes(*world);
    flush_send_buffer(*world);
    flush_send_buffer(*self);
    flush_process_buffer();
    leave_runtime();
    finalized = true;
}

void Initialized(Out<int> flag) { *flag = initialized; }
void Finalized(Out<int> flag) { *flag = finalized; }
void Query_thread(Out<int> provided) { *provided = thread_level; }
void Is_thread_main(Out<int> flag) { *flag = pthread_equal(main_thread, pthread_self()) != 0; }

void Abort(MPI_Comm, int code) {
    weft_abort(code, ("MPI_Abort was called with code " + std::to_string(code)).c_str());
}

} // namespace
} // namespace weft::mpi

#include "processes/world.inc"
