// Synchronization: fences, post and start, locks, and flushes.
#include "point_to_point/request.hpp"
#include "win.hpp"

#include <sched.h>

namespace weft::mpi {
namespace {

using Epoch = Win::Epoch;
using State = Target::State;

enum Tag { post_tag, complete_tag };

/// Keeps the first error of several steps that must all be taken.
class FirstError {
public:
    void note(weft_error error) {
        if (error != WEFT_SUCCESS && !cause_) {
            translate(error);
            cause_ = std::make_unique<Cause>(latest_cause());
        }
    }

    void raise() const {
        if (cause_) [[unlikely]] { fail_again(*cause_); }
    }

private:
    std::unique_ptr<Cause> cause_;
};

void check_assertions(int given, int allowed) {
    if (given & ~allowed) {
        fail(MPI_ERR_ASSERT, "assert is %#x, which this function does not take", given);
    }
}

using Packings = decltype(Win::packings);

[[gnu::noinline]] Packings take_packings(Win &win, int rank) {
    const Lock lock(win.mutex);
    Packings taken;
    if (rank == WEFT_ALL_RANKS) { taken.swap(win.packings); }
    while (auto packing = win.packings.extract(rank)) { taken.insert(std::move(packing)); }
    win.has_packings = !win.packings.empty();
    return taken;
}

/// Runs a function of Weft's that ends the accesses to `rank`, and frees what those needed.
[[gnu::always_inline]] inline weft_error settle(Win &win, int rank,
                                                weft_error (*end)(weft_window *, int)) {
    if (!win.has_packings.load(std::memory_order_relaxed)) [[likely]] { return end(win.native, rank); }
    const Packings over = take_packings(win, rank);
    return end(win.native, rank);
}

/// The caller holds the window's mutex. A fence that no access has followed began no epoch.
void require_no_access_epoch(const Win &win, bool but_of_locks = false) {
    const char *open = nullptr;
    if (win.locked > 0 && !but_of_locks) { open = "MPI_Win_lock"; }
    if (win.epoch == Epoch::fence && !win.opened.empty()) { open = "MPI_Win_fence"; }
    if (win.epoch == Epoch::start) { open = "MPI_Win_start"; }
    if (win.epoch == Epoch::lock_all) { open = "MPI_Win_lock_all"; }
    if (open) { fail(MPI_ERR_RMA_SYNC, "an epoch of %s has not been ended", open); }
}

void require_no_exposure(const Win &win) {
    if (win.exposure) { fail(MPI_ERR_RMA_SYNC, "an epoch of MPI_Win_post has not been ended"); }
}

/// Returns the targets that it had opened.
std::vector<int> end_epoch(Win &win, Epoch epoch, const char *opener) {
    const Lock lock(win.mutex);
    if (win.epoch != epoch) { fail(MPI_ERR_RMA_SYNC, "there is no epoch of %s", opener); }
    win.epoch = Epoch::none;
    for (const int rank : win.opened) { win.targets[rank].state = State::closed; }
    return std::exchange(win.opened, {});
}

void Win_fence(int assertions, MPI_Win handle) {
    Win &win = Win::of(handle);
    check_assertions(assertions,
                     MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
    {
        const Lock lock(win.mutex);
        if (win.epoch != Epoch::fence) { require_no_access_epoch(win); }
        for (const int rank : win.opened) {
            win.targets[rank].state.store(State::closed, std::memory_order_relaxed);
        }
        win.opened.clear();
        win.epoch = assertions & MPI_MODE_NOSUCCEED ? Epoch::none : Epoch::fence;
    }
    FirstError error;
    error.note(settle(win, WEFT_ALL_RANKS, weft_flush));
    error.note(weft_barrier(win.comm.native(), nullptr));
    error.raise();
}

// ---- Post, start, complete and wait ----

std::vector<int> ranks_of(const Win &win, MPI_Group group) {
    std::vector<int> ranks = ranks_in(win.members, members_of(group));
    if (std::ranges::count(ranks, MPI_UNDEFINED) > 0) {
        fail(MPI_ERR_GROUP, "group has members that are not in the window");
    }
    return ranks;
}

weft_error notify(const Win &win, int rank, Tag tag, std::vector<weft_request *> &requests) {
    return weft_isend(win.comm.native(), rank, tag, nullptr, 0, &requests.emplace_back());
}

weft_request *expect(const Win &win, int rank, Tag tag) {
    weft_request *request = nullptr;
    check(weft_irecv(win.comm.native(), rank, tag, nullptr, 0, &request));
    return request;
}

void Win_post(MPI_Group group, int assertions, MPI_Win handle) {
    Win &win = Win::of(handle);
    check_assertions(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
    const std::vector<int> origins = ranks_of(win, group);
    const Lock lock(win.mutex);
    require_no_exposure(win);
    std::vector<weft_request *> requests;
    for (const int origin : origins) {
        requests.push_back(expect(win, origin, complete_tag));
        if (!(assertions & MPI_MODE_NOCHECK)) { check(notify(win, origin, post_tag, requests)); }
    }
    win.exposure = join(requests);
}

void Win_start(MPI_Group group, int assertions, MPI_Win handle) {
    Win &win = Win::of(handle);
    check_assertions(assertions, MPI_MODE_NOCHECK);
    const std::vector<int> targets = ranks_of(win, group);
    {
        const Lock lock(win.mutex);
        require_no_access_epoch(win);
        win.epoch = Epoch::start;
        for (const int target : targets) {
            win.posts[target] = assertions & MPI_MODE_NOCHECK ? nullptr : expect(win, target, post_tag);
        }
    }
    // Loads and stores give no sign of their first access.
    if (win.flavor != MPI_WIN_FLAVOR_SHARED) { return; }
    for (const int target : targets) { win.open(target); }
}

void Win_complete(MPI_Win handle) {
    Win &win = Win::of(handle);
    end_epoch(win, Epoch::start, "MPI_Win_start");
    FirstError error;
    error.note(settle(win, WEFT_ALL_RANKS, weft_flush));
    std::vector<weft_request *> requests;
    for (const auto &[target, post] : std::exchange(win.posts, {})) {
        requests.push_back(post);
        error.note(notify(win, target, complete_tag, requests));
    }
    error.note(weft_wait_all(requests.size(), requests.data(), nullptr));
    error.raise();
}

weft_request *take_exposure(Win &win) {
    const Lock lock(win.mutex);
    if (!win.exposure) { fail(MPI_ERR_RMA_SYNC, "there is no epoch of MPI_Win_post"); }
    return *std::exchange(win.exposure, {});
}

void Win_wait(MPI_Win handle) {
    weft_request *completes = take_exposure(Win::of(handle));
    check(weft_wait(&completes, nullptr));
}

void Win_test(MPI_Win handle, Out<int> done) {
    Win &win = Win::of(handle);
    weft_request *completes = take_exposure(win);
    check(weft_test(&completes, &*done, nullptr));
    const Lock lock(win.mutex);
    if (!*done) { win.exposure = completes; }
}

// ---- Locks ----

weft_error release(Win &win, int rank) {
    const bool held = std::exchange(win.targets[rank].holds_lock, false);
    return settle(win, rank, held ? weft_window_unlock : weft_flush);
}

void close_locked(Win &win, Target &target) {
    const Lock lock(win.mutex);
    --win.locked;
    target.by_lock = false;
    target.state = State::closed;
}

void Win_lock(int kind, int rank, int assertions, MPI_Win handle) {
    Win &win = Win::of(handle);
    if (kind != MPI_LOCK_SHARED && kind != MPI_LOCK_EXCLUSIVE) {
        fail(MPI_ERR_LOCKTYPE, "lock_type is %d", kind);
    }
    check_assertions(assertions, MPI_MODE_NOCHECK);
    if (rank == MPI_PROC_NULL) { return; }
    Target &target = win.target(rank);
    {
        const Lock lock(win.mutex);
        require_no_access_epoch(win, true);
        if (target.by_lock) { fail(MPI_ERR_RMA_SYNC, "target %d is locked already", rank); }
        win.epoch = Epoch::none;
        ++win.locked;
        target.by_lock = true;
        target.state = State::opening;
    }
    if (!(assertions & MPI_MODE_NOCHECK)) {
        const auto mode = kind == MPI_LOCK_SHARED ? WEFT_LOCK_SHARED : WEFT_LOCK_EXCLUSIVE;
        if (const weft_error error = weft_window_lock(win.native, rank, mode)) {
            close_locked(win, target);
            fail_native(error);
        }
        target.holds_lock = true;
    }
    target.state = State::open;
}

void Win_unlock(int rank, MPI_Win handle) {
    Win &win = Win::of(handle);
    if (rank == MPI_PROC_NULL) { return; }
    Target &target = win.target(rank);
    if (!target.by_lock) { fail(MPI_ERR_RMA_SYNC, "target %d is not locked by MPI_Win_lock", rank); }
    const weft_error error = release(win, rank);
    close_locked(win, target);
    check(error);
}

void Win_lock_all(int assertions, MPI_Win handle) {
    Win &win = Win::of(handle);
    check_assertions(assertions, MPI_MODE_NOCHECK);
    {
        const Lock lock(win.mutex);
        require_no_access_epoch(win);
        win.epoch = Epoch::lock_all;
        win.checks_locks = !(assertions & MPI_MODE_NOCHECK);
    }
    // The lock must cover the program's own loads and stores from now on.
    if (win.flavor != MPI_WIN_FLAVOR_SHARED) {
        win.open(win.rank);
        return;
    }
    for (int rank = 0; win.has_target(rank); ++rank) { win.open(rank); }
}

void Win_unlock_all(MPI_Win handle) {
    Win &win = Win::of(handle);
    const std::vector<int> opened = end_epoch(win, Epoch::lock_all, "MPI_Win_lock_all");
    FirstError error;
    error.note(settle(win, WEFT_ALL_RANKS, weft_flush));
    for (const int rank : opened) { error.note(release(win, rank)); }
    error.raise();
}

// ---- Flushes ----

[[gnu::noinline]] void require_passive_epoch(Win &win, int rank) {
    const Lock lock(win.mutex);
    if (win.epoch == Epoch::lock_all) { return; }
    if (rank != WEFT_ALL_RANKS) { fail(MPI_ERR_RMA_SYNC, "target %d is not locked", rank); }
    if (win.locked == 0) { fail(MPI_ERR_RMA_SYNC, "no target is locked"); }
}

template <auto flush> [[gnu::always_inline]] inline void Win_flush(int rank, MPI_Win handle) {
    Win &win = Win::of(handle);
    if (rank == MPI_PROC_NULL) { return; }
    const Target &target = win.target(rank);
    if (target.state.load(std::memory_order_relaxed) != State::open) [[unlikely]] {
        require_passive_epoch(win, rank);
    }
    // What reached memory directly is over. Weft gets some of those calls, since a program may spin on
    // them.
    constexpr unsigned spared_calls = 16;
    const unsigned calls = win.flushes.load(std::memory_order_relaxed);
    win.flushes.store(calls + 1, std::memory_order_relaxed);
    if (target.base && rank != win.rank && calls % spared_calls != 0) [[likely]] {
        return std::atomic_thread_fence(flush == weft_flush ? std::memory_order_seq_cst
                                                            : std::memory_order_acq_rel);
    }
    check(settle(win, rank, flush));
}

template <auto flush> void Win_flush_all(MPI_Win handle) {
    Win &win = Win::of(handle);
    require_passive_epoch(win, WEFT_ALL_RANKS);
    check(settle(win, WEFT_ALL_RANKS, flush));
}

/// A program may spin on it while it waits for a store, so it also serves what has arrived.
void Win_sync(MPI_Win handle) {
    const Win &win = Win::of(handle);
    check(weft_flush(win.native, win.rank));
}

} // namespace

bool Win::open(int member) {
    Target &target = targets[member];
    std::unique_lock lock(mutex);
    while (target.state == State::opening) { // In another thread.
        lock.unlock();
        sched_yield();
        lock.lock();
    }
    if (target.state == State::open) { return true; }
    if (epoch == Epoch::none || (epoch == Epoch::start && !posts.contains(member))) { return false; }

    weft_error error = WEFT_SUCCESS;
    if (epoch == Epoch::start || (epoch == Epoch::lock_all && checks_locks)) {
        const bool locking = epoch == Epoch::lock_all;
        weft_request *post = locking ? nullptr : std::exchange(posts[member], nullptr);
        target.state = State::opening;
        lock.unlock();
        error =
            locking ? weft_window_lock(native, member, WEFT_LOCK_SHARED) : weft_wait(&post, nullptr);
        lock.lock();
        target.holds_lock = locking && error == WEFT_SUCCESS;
    }
    target.state.store(error == WEFT_SUCCESS ? State::open : State::closed, std::memory_order_release);
    check(error);
    opened.push_back(member);
    return true;
}

void Win::require_no_epoch() {
    const Lock lock(mutex);
    require_no_access_epoch(*this);
    require_no_exposure(*this);
}

} // namespace weft::mpi

#include "one_sided/epochs.inc"
