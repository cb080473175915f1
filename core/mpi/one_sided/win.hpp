#pragma once

#include "communicators/comm.hpp"
#include "communicators/group.hpp"
#include "datatypes/datatype.hpp"

#include <map>

namespace weft::mpi {

/// A member of a window, as an origin sees it.
struct Target {
    enum class State : uint8_t { closed, opening, open };

    char *base = nullptr; ///< Null unless this process can load and store its memory.
    int64_t size = 0;
    int64_t unit = 1;
    int64_t padding = 0; ///< Before its memory in Weft's window, for alignment.

    /// Epochs that cover many targets open each at its first access, and so cost nothing for the rest.
    std::atomic<State> state = State::closed;
    bool by_lock = false;    ///< MPI_Win_lock has opened it.
    bool holds_lock = false; ///< Of Weft's, which MPI_MODE_NOCHECK spares.
};

/// The buffers of an access that goes through a packer, until it is over.
struct Packing {
    Buffer origin, result;
    Ref<Datatype> origin_type, result_type;
};

struct Win : Object<Win, MPI_Win, Kind::win> {
    /// The access epoch, apart from those of MPI_Win_lock.
    enum class Epoch : uint8_t { none, fence, start, lock_all };

    weft_window *native = nullptr;
    PrivateComm comm; ///< For fences, and for the messages of post and complete.
    Members members;
    Ref<Session> session;
    int rank;
    std::vector<Target> targets;

    // The predefined attributes, which programs get by address.
    void *base = nullptr;
    MPI_Aint size = 0;
    int unit = 1;
    int flavor;
    int model = MPI_WIN_UNIFIED;

    Ref<Errhandler> errhandler;
    std::string name;
    Hints hints;
    Attributes attributes;

    // `mutex` guards the rest. It is not held while waiting.
    std::mutex mutex;
    Epoch epoch = Epoch::none;
    bool checks_locks = true;               ///< In an epoch of lock_all.
    std::vector<int> opened;                ///< By `epoch`.
    int locked = 0;                         ///< Targets of MPI_Win_lock.
    std::map<int, weft_request *> posts;    ///< What each target of MPI_Win_start will send.
    std::optional<weft_request *> exposure; ///< What ends the epoch of MPI_Win_post.
    std::multimap<int, std::unique_ptr<Packing>> packings; ///< By target, until its next flush.
    std::atomic<bool> has_packings = false;
    std::atomic<unsigned> flushes = 0;

    Win(const Comm &parent, int kind);

    static Win &of(MPI_Win handle) {
        Win *win = find(handle);
        if (!win || !world) [[unlikely]] {
            fail_handle(MPI_ERR_WIN, "a window", bits(handle), bits(MPI_WIN_NULL));
        }
        return *win;
    }

    bool has_target(int target) const { return static_cast<size_t>(target) < targets.size(); }

    Target &target(int target) {
        if (!has_target(target)) [[unlikely]] {
            fail(MPI_ERR_RANK, "the target is %d, but ranks run from 0 to %zu", target,
                 targets.size() - 1);
        }
        return targets[target];
    }

    /// Waits until the target may be accessed. False if no epoch covers it.
    bool open(int target);

    /// Fails with MPI_ERR_RMA_SYNC if an epoch is under way that has to be ended.
    void require_no_epoch();

    bool predefined_attribute(int key, std::optional<void *> &value) const;
};

} // namespace weft::mpi
