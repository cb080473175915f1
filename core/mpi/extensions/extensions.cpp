// Callbacks with a state of their own, and questions about what Weft does not have.
#include "collectives/op.hpp"
#include "io/file.hpp"
#include "one_sided/win.hpp"
#include "point_to_point/request.hpp"

namespace weft::mpi {
namespace {

std::shared_ptr<void> owned(void *state, MPIX_Destructor_function *destroy) {
    return {state, [destroy](void *ended) {
                if (destroy) { destroy(ended); }
            }};
}

void Op_create_x(MPIX_User_function_x *function, MPIX_Destructor_function *destroy, int commutative,
                 void *state, Out<MPI_Op> handle) {
    not_null(function, "user_fn_x");
    auto *op = new Op;
    op->function = [function, kept = owned(state, destroy)](void *in, void *inout, int count,
                                                            MPI_Datatype type) {
        function(in, inout, count, type, kept.get());
    };
    op->commutative = commutative;
    *handle = op->hand_out();
}

template <class T>
void with_state(void (*function)(typename T::Handle, int, void *), MPIX_Destructor_function *destroy,
                void *state, Out<MPI_Errhandler> handle) {
    not_null(function, "the handler's function");
    auto *handler = new Errhandler;
    handler->serves = T::kind;
    handler->function = [function, kept = owned(state, destroy)](uintptr_t object, int code) {
        function(from_bits<typename T::Handle>(object), code, kept.get());
    };
    *handle = handler->hand_out();
}

/// Buffers must be in host memory.
int gpu_support() { return 0; }

void unavailable(auto...) {
    fail_always(MPI_ERR_UNSUPPORTED_OPERATION, "Weft does not have this extension");
}

#ifdef WEFT_MPICH_ABI
void answer_no(int, Out<int> flag) { *flag = 0; }

int Request_is_complete(MPI_Request handle) {
    const Request *request = Request::find(handle);
    return !request || request->poll();
}

/// There is only the default stream, which has Weft's own progress thread.
void Stream_progress(int) { check(weft_progress()); }
#endif

} // namespace
} // namespace weft::mpi

#include "extensions/extensions.inc"
