#pragma once

#include "communicators/comm.hpp"
#include "communicators/group.hpp"
#include "storage.hpp"
#include "view.hpp"

namespace weft::mpi {

/// What the hints say of collective calls. Those of rank 0 hold for all.
struct Tuning {
    enum Choice : int32_t { automatic, enable, disable };

    int64_t buffer_size = 16 << 20;
    int64_t striping_unit = 0;
    int64_t aggregators = 1;
    Choice read = automatic, write = automatic;
};

struct File : Object<File, MPI_File, Kind::file> {
    Storage storage;
    std::string absolute_path;
    int mode;
    PrivateComm comm;
    Members members;
    Ref<Session> session;
    int rank;
    Ref<Errhandler> errhandler;

    Tuning tuning;
    std::vector<int> aggregators; ///< All ranks, in the order in which they are chosen.

    std::shared_ptr<const View> view;
    std::atomic<int64_t> pointer = 0; ///< In etypes, as is the shared one.

    /// Rank 0's memory is the shared pointer, and its lock serves the atomic mode.
    weft_window *window = nullptr;
    std::atomic<bool> used_shared_pointer = false; ///< By this process, since the view was set.
    bool atomic = false;
    std::mutex atomic_access;

    unsigned collective_calls = 0;
    std::atomic<int> running = 0; ///< Transfers.
    MPI_Request split_call = MPI_REQUEST_NULL;

    File(const Comm &parent, int access_mode);

    static File &of(MPI_File handle) {
        File *file = find(handle);
        if (!file || !world || file->handed_out() == 0) {
            fail_handle(MPI_ERR_FILE, "an open file", bits(handle), bits(MPI_FILE_NULL));
        }
        return *file;
    }

    /// For the functions that MPI_MODE_SEQUENTIAL rules out.
    static File &seekable(MPI_File handle);

    void take_hints(const Hints &hints);
    void require_no_split_call() const;

    /// Returns where the shared pointer was.
    int64_t advance_shared(int64_t etypes);
    void set_shared(int64_t etypes);
};

// The handler of MPI_FILE_NULL is that of each new file, and gets the errors that have none.
template <> Ref<Errhandler> &handler_slot<File>(MPI_File handle);
template <> void raise_on<File>(uintptr_t handle, int code);

/// Fails on all members with the error of the lowest that has one. Else says whether any has `flag`.
bool agree(weft_comm *comm, const Cause *failure, bool flag);

/// Takes a step that may fail on some members, and agrees on the outcome. `step` may return the flag.
bool together(weft_comm *comm, auto step) {
    bool flag = false;
    const std::optional<Cause> failure = failure_of([&] {
        if constexpr (std::is_void_v<decltype(step())>) {
            step();
        } else {
            flag = step();
        }
    });
    return agree(comm, failure ? &*failure : nullptr, flag);
}

} // namespace weft::mpi
