// MPI-2's C++ classes, whose callbacks go through the other MPI's library of C++.
#include <mpi.h>

#include <algorithm>
#include <cstdio>

namespace {

int handled = 0, deleted = 0;

void take_larger(const void *in, void *inout, int, const MPI::Datatype &) {
    *static_cast<int *>(inout) = std::max(*static_cast<const int *>(in), *static_cast<int *>(inout));
}

void note_error(MPI::Comm &, int *code, ...) { handled = MPI::Get_error_class(*code); }

int note_deletion(MPI::Comm &, int, void *value, void *) {
    deleted = *static_cast<int *>(value);
    return MPI::SUCCESS;
}

} // namespace

int main() {
    MPI::Init();
    MPI::Intracomm comm = MPI::COMM_WORLD.Dup();
    int rank = comm.Get_rank(), largest = 0, seven = 7;

    MPI::Op op;
    op.Init(take_larger, true);
    comm.Allreduce(&rank, &largest, 1, MPI::INT, op);

    comm.Set_errhandler(MPI::Comm::Create_errhandler(note_error));
    MPI_Send(&rank, 1, MPI_INT, 99, 0, comm);

    const int key = MPI::Comm::Create_keyval(MPI::Comm::NULL_COPY_FN, note_deletion, nullptr);
    comm.Set_attr(key, &seven);
    comm.Free();

    if (rank == 0) {
        std::printf("%d %d %d\n", largest, static_cast<int>(handled == MPI_ERR_RANK), deleted);
    }
    MPI::Finalize();
}
