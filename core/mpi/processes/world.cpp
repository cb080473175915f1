// The world model: from MPI_Init to MPI_Finalize.
#include "base/arguments.hpp"
#include "collectives/op.hpp"
#include "communicators/comm.hpp"
#include "datatypes/datatype.hpp"
#include "names.hpp"
#include "point_to_point/send_buffer.hpp"
#include "point_to_point/transfer.hpp"

#include <pthread.h>

namespace weft::mpi {
namespace {

std::atomic<bool> initialized = false;
std::atomic<bool> finalized = false;
int thread_level = MPI_THREAD_SINGLE;
pthread_t main_thread;

Comm *predefine_comm(weft_comm *native, MPI_Comm handle, const char *name) {
    Comm *comm = (new Comm(native))->predefine(handle);
    comm->name = name;
    return comm;
}

void Init_thread(int *, char ***, int required, Out<int> provided) {
    if (initialized) { fail(MPI_ERR_OTHER, "MPI was already initialized"); }
    *provided = thread_level = std::clamp<int>(required, MPI_THREAD_SINGLE, MPI_THREAD_MULTIPLE);
    threaded = thread_level == MPI_THREAD_MULTIPLE;
    main_thread = pthread_self();
    check(weft_init(threaded ? WEFT_THREADS_MULTIPLE : WEFT_THREADS_SERIALIZED));
    check(weft_packer_set_background(&buffer_packer));
    predefine_types();
    predefine_ops();
    self = predefine_comm(weft_self(), MPI_COMM_SELF, "MPI_COMM_SELF");
    world = predefine_comm(weft_world(), MPI_COMM_WORLD, "MPI_COMM_WORLD");
    if (weft_parent()) {
        parent = new Comm(weft_parent());
        parent->name = "MPI_COMM_PARENT";
        parent->hand_out();
    }
    initialized = true;
}

void Init(int *argc, char ***argv) {
    int provided = 0;
    Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

void Finalize() {
    // Libraries clean up in these callbacks, while all of MPI still works.
    delete_attributes(Comm::of(MPI_COMM_SELF));
    delete_attributes(*world);
    flush_send_buffer(*world);
    flush_send_buffer(*self);
    flush_process_buffer();
    check(weft_finalize());
    unpublish_all();
    world = self = parent = nullptr;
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
