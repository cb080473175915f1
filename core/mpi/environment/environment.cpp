// What the library tells about itself, and its clock.
#include "base/arguments.hpp"
#include "info/info.hpp"

#include <ctime>
#include <unistd.h>

namespace weft::mpi {
namespace {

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

double seconds(int (*read)(clockid_t, timespec *)) {
    timespec time{};
    read(CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

double Wtime() { return seconds(clock_gettime); }
double Wtick() { return seconds(clock_getres); }

/// It is there for tools to replace.
int Pcontrol(int) { return MPI_SUCCESS; }

} // namespace
} // namespace weft::mpi

#include "environment/environment.inc"
