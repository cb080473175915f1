// Start, end, and what the library tells about itself.
#include "comm.hpp"
#include "datatype.hpp"
#include "entry.hpp"
#include "names.hpp"
#include "op.hpp"
#include "send_buffer.hpp"

#include <cstring>
#include <ctime>
#include <pthread.h>
#include <unistd.h>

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

void Get_version(Out<int> version, Out<int> subversion) {
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
}

void Get_library_version(char *version, Out<int> length) {
    *length = copy_text(std::string("Weft ") + weft_version(), version, MPI_MAX_LIBRARY_VERSION_STRING);
}

void Get_processor_name(char *name, Out<int> length) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    *length = copy_text(host, name, MPI_MAX_PROCESSOR_NAME);
}

void Get_hw_resource_info(Out<MPI_Info> info) { *info = Hints{}.hand_out(); }

void Alloc_mem(MPI_Aint size, MPI_Info, void *pointer) {
    // Even an empty block needs an address that MPI_Free_mem takes.
    check(weft_alloc(std::max<MPI_Aint>(not_negative(size, "size"), 1),
                     static_cast<void **>(not_null(pointer, "baseptr"))));
}

void Free_mem(void *memory) {
    if (memory && weft_free(memory) != WEFT_SUCCESS) { fail(MPI_ERR_BASE, "%s", weft_error_message()); }
}

void Get_address(const void *location, Out<MPI_Aint> address) {
    *address = reinterpret_cast<MPI_Aint>(location);
}

void Abi_get_version(Out<int> version, Out<int> subversion) {
#ifdef WEFT_MPICH_ABI
    *version = *subversion = -1;
#else
    *version = MPI_ABI_VERSION;
    *subversion = MPI_ABI_SUBVERSION;
#endif
}

void Abi_get_info(Out<MPI_Info> info) {
    Hints hints;
    hints.set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
    hints.set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
    hints.set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
    *info = hints.hand_out();
}

void Abi_get_fortran_info(Out<MPI_Info> info) {
    Hints hints;
    for (const std::string type : {"logical", "integer", "real"}) {
        hints.set("mpi_" + type + "_size", "4");
    }
    hints.set("mpi_double_precision_size", "8");
    for (const std::string type :
         {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1", "integer2",
          "integer4", "integer8", "integer16", "real2", "real4", "real8", "real16", "complex4",
          "complex8", "complex16", "complex32", "double_complex"}) {
        hints.set("mpi_" + type + "_supported", "true");
    }
    *info = hints.hand_out();
}

void Abi_get_fortran_booleans(int size, void *yes, void *no, Out<int> is_set) {
    if (size < 1 || size > 16 || (size & (size - 1))) { fail(MPI_ERR_ARG, "logical_size is %d", size); }
    memset(not_null(no, "logical_false"), 0, size);
    memset(not_null(yes, "logical_true"), 0, size);
    static_cast<char *>(yes)[__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : size - 1] = 1;
    *is_set = 1;
}

void Abi_set_fortran_info(MPI_Info) { fail(MPI_ERR_ABI, "Fortran's types are fixed as gfortran's"); }
void Abi_set_fortran_booleans(int, void *, void *) { Abi_set_fortran_info(MPI_INFO_NULL); }

double seconds(int (*read)(clockid_t, timespec *)) {
    timespec time{};
    read(CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

} // namespace

// clang-format off
WEFT_MPI_ENVIRONMENT
WEFT_EXPORT(int, Finalize, void) WEFT_GUARDED(Finalize, Finalize(), MPI_COMM_NULL)
WEFT_EXPORT(int, Pcontrol, int, ...) { return MPI_SUCCESS; }
WEFT_EXPORT(double, Wtime, void) { return seconds(clock_gettime); }
WEFT_EXPORT(double, Wtick, void) { return seconds(clock_getres); }
WEFT_EXPORT(MPI_Aint, Aint_add, MPI_Aint address, MPI_Aint offset) { return bits(address) + offset; }
WEFT_EXPORT(MPI_Aint, Aint_diff, MPI_Aint a, MPI_Aint b) { return bits(a) - bits(b); }
// clang-format on

} // namespace weft::mpi
