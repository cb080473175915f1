// The functions that read and write: each says where, with whom, and how it ends.
#include "file_access.hpp"

namespace weft::mpi {
namespace {

enum class Way { read, write };
enum class Company { alone, all };

using Prepared = std::unique_ptr<FileAccess>;

void launch(Prepared access, Company company, MPI_Status *status) {
    access->choose(company == Company::all, true);
    run(*access, status);
    if (access->failure) { fail_again(*access->failure); }
}

void launch(Prepared access, Company company, MPI_Request *request) {
    not_null(request, "request");
    access->choose(company == Company::all, false);
    const Owner owner = Owner::of<File>(access->file->handle);
    *request = Request::start(owner, std::move(access));
}

/// The first half of a split call.
void launch(Prepared access, Company company) {
    MPI_Request &request = access->file->split_call;
    launch(std::move(access), company, &request);
}

Prepared prepare(File &file, Way way, Company company, const void *data, MPI_Count count,
                 MPI_Datatype type) {
    if (company == Company::all) { file.require_no_split_call(); }
    return std::make_unique<FileAccess>(file, way == Way::write, Buffer(data, count, type));
}

template <Way way, Company company>
void at_offset(MPI_File file, MPI_Offset offset, const void *data, MPI_Count count, MPI_Datatype type,
               auto... ending) {
    Prepared access = prepare(File::seekable(file), way, company, data, count, type);
    access->place(offset);
    launch(std::move(access), company, ending...);
}

template <Way way, Company company>
void at_pointer(MPI_File file, const void *data, MPI_Count count, MPI_Datatype type, auto... ending) {
    Prepared access = prepare(File::seekable(file), way, company, data, count, type);
    access->place(access->file->pointer.fetch_add(access->etypes()));
    launch(std::move(access), company, ending...);
}

template <Way way>
void at_shared(MPI_File file, const void *data, MPI_Count count, MPI_Datatype type, auto ending) {
    Prepared access = prepare(File::of(file), way, Company::alone, data, count, type);
    access->place(access->file->advance_shared(access->etypes()));
    launch(std::move(access), Company::alone, ending);
}

/// The last rank learns the total, and with it that all have finished their earlier calls.
int64_t place_in_order(File &file, int64_t etypes) {
    const int last = static_cast<int>(file.members.size()) - 1;
    int64_t through = etypes;
    check(weft_scan(file.comm.native(), WEFT_IN_PLACE, &through, 1,
                    weft_op_builtin(WEFT_SUM, WEFT_INT64), nullptr));
    int64_t start = file.rank == last ? file.advance_shared(through) : 0;
    check(weft_bcast(file.comm.native(), &start, sizeof start, last, nullptr));
    return start + through - etypes;
}

template <Way way>
void in_order(MPI_File file, const void *data, MPI_Count count, MPI_Datatype type, auto... ending) {
    Prepared access = prepare(File::of(file), way, Company::all, data, count, type);
    access->place(place_in_order(*access->file, access->etypes()));
    launch(std::move(access), Company::all, ending...);
}

void end_split(MPI_File handle, const void *, MPI_Status *status) {
    File &file = File::of(handle);
    if (file.split_call == MPI_REQUEST_NULL) {
        fail(MPI_ERR_IO, "no split collective call on %s has been begun", file.storage.path.c_str());
    }
    Request &request = Request::of(std::exchange(file.split_call, MPI_REQUEST_NULL));
    request.wait();
    const int code = request.operation->outcome(request.result, status, true);
    request.release();
    if (code != MPI_SUCCESS) { throw Error{code}; }
}

} // namespace
} // namespace weft::mpi

#include "io/access.inc"
