// Windows: how they are made and freed, and what they tell of themselves.
#include "win.hpp"

#include "environment/memory.hpp"

#include <unistd.h>

namespace weft::mpi {
namespace {

/// The standard's hints, with their defaults. None but the alignment changes what Weft does.
const std::pair<const char *, const char *> known_hints[] = {
    {"no_locks", "false"},
    {"accumulate_ordering", "rar,raw,war,waw"},
    {"accumulate_ops", "same_op_no_op"},
    {"mpi_accumulate_granularity", "0"},
    {"same_size", "false"},
    {"same_disp_unit", "false"},
    {"alloc_shared_noncontig", "false"},
};

bool is_true(const Hints &hints, const char *key) {
    const char *value = hints.get(key);
    return value && std::string_view(value) == "true";
}

void keep_hints(Win &win, const Hints &hints) {
    const Lock lock(shared_state);
    for (const auto &[key, by_default] : known_hints) {
        const char *value = hints.get(key);
        if (value || !win.hints.get(key)) { win.hints.set(key, value ? value : by_default); }
    }
}

struct Exposure {
    int64_t size = 0, unit = 1, padding = 0;

    static Exposure checked(MPI_Aint size, MPI_Aint unit) {
        if (unit <= 0) { fail(MPI_ERR_DISP, "disp_unit is %lld", static_cast<long long>(unit)); }
        return {not_negative(size, "size", MPI_ERR_SIZE), unit};
    }
};

/// Tells the members of each other.
MPI_Win introduce(Win &win, const Comm &comm, const Exposure &own, const Hints &hints) {
    std::vector<Exposure> exposures(comm.size);
    if (win.flavor != MPI_WIN_FLAVOR_DYNAMIC) {
        check(weft_allgather(comm.native, &own, sizeof own, exposures.data(), sizeof own, nullptr));
    }
    for (int rank = 0; rank < comm.size; ++rank) {
        Target &target = win.targets[rank];
        target.size = exposures[rank].size;
        target.unit = exposures[rank].unit;
        target.padding = exposures[rank].padding;
        target.base = static_cast<char *>(weft_window_base(win.native, rank));
        if (target.base) { target.base += target.padding; }
    }
    win.base = win.targets[win.rank].base;
    win.size = own.size;
    win.unit = static_cast<int>(std::min<int64_t>(own.unit, INT_MAX));
    keep_hints(win, hints);
    return win.hand_out();
}

void Win_create(void *base, MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm handle,
                Out<MPI_Win> result) {
    const Comm &comm = Comm::intra(handle);
    const Exposure exposure = Exposure::checked(size, unit);
    const Hints hints = Hints::of(info);
    const Ref<Win> win = new Win(comm, MPI_WIN_FLAVOR_CREATE);
    check(weft_window_create(comm.native, base, size, &win->native));
    *result = introduce(*win, comm, exposure, hints);
}

MPI_Win allocate_window(const Comm &comm, int flavor, Exposure exposure, const Hints &hints,
                        void *pointer) {
    not_null(pointer, "baseptr");
    const bool shared = flavor == MPI_WIN_FLAVOR_SHARED;
    const bool contiguous = shared && !is_true(hints, "alloc_shared_noncontig");
    const unsigned flags = (contiguous ? WEFT_WINDOW_CONTIGUOUS : 0) |
                           (shared ? WEFT_WINDOW_SHARED : 0) |
                           (is_true(hints, "weft_counters") ? WEFT_WINDOW_COUNTERS : 0);
    // Unless it is contiguous, each member's memory begins on a page.
    const int64_t wanted = wanted_alignment(hints);
    const int64_t alignment = contiguous || getpagesize() % wanted == 0 ? 1 : wanted;

    const Ref<Win> win = new Win(comm, flavor);
    const weft_error error = weft_window_allocate(
        comm.native, checked_sum(exposure.size, alignment - 1), flags, &win->native);
    if (error == WEFT_ERR_UNSUPPORTED) { fail(MPI_ERR_RMA_SHARED, "%s", weft_error_message()); }
    check(error);
    exposure.padding =
        (alignment - bits(weft_window_base(win->native, comm.rank)) % alignment) % alignment;
    const MPI_Win handle = introduce(*win, comm, exposure, hints);
    for (Target &target : win->targets) {
        if (shared && !contiguous && target.size == 0) { target.base = nullptr; } // As programs expect.
    }
    win->base = win->targets[comm.rank].base;
    *static_cast<void **>(pointer) = win->base;
    return handle;
}

template <int flavor>
void Win_allocate(MPI_Aint size, MPI_Aint unit, MPI_Info info, MPI_Comm comm, void *pointer,
                  Out<MPI_Win> result) {
    *result = allocate_window(Comm::intra(comm), flavor, Exposure::checked(size, unit), Hints::of(info),
                              pointer);
}

void Win_create_dynamic(MPI_Info info, MPI_Comm handle, Out<MPI_Win> result) {
    const Comm &comm = Comm::intra(handle);
    const Hints hints = Hints::of(info);
    const Ref<Win> win = new Win(comm, MPI_WIN_FLAVOR_DYNAMIC);
    check(weft_window_create_dynamic(comm.native, &win->native));
    *result = introduce(*win, comm, {}, hints);
}

weft_window *dynamic_window(MPI_Win handle) {
    const Win &win = Win::of(handle);
    if (win.flavor != MPI_WIN_FLAVOR_DYNAMIC) { fail(MPI_ERR_RMA_FLAVOR, "the window is not dynamic"); }
    return win.native;
}

void Win_attach(MPI_Win win, void *base, MPI_Aint size) {
    if (weft_window_attach(dynamic_window(win), base, not_negative(size, "size", MPI_ERR_SIZE))) {
        fail(MPI_ERR_RMA_ATTACH, "%s", weft_error_message());
    }
}

void Win_detach(MPI_Win win, const void *base) {
    if (weft_window_detach(dynamic_window(win), base)) {
        fail(MPI_ERR_BASE, "%s", weft_error_message());
    }
}

void Win_free(Out<MPI_Win> handle) {
    const Ref<Win> win = &Win::of(*handle);
    win->require_no_epoch();
    delete_attributes(*win);
    if (const weft_error error = weft_window_free(win->native)) {
        // The window is gone all the same, but its handler has yet to hear of the error.
        win->native = nullptr;
        fail_native(error);
    }
    win->take_back(MPI_ERR_WIN);
    *handle = MPI_WIN_NULL;
}

void Win_shared_query(MPI_Win handle, int rank, Out<MPI_Aint> size, CountOut unit, void *pointer) {
    Win &win = Win::of(handle);
    if (win.flavor == MPI_WIN_FLAVOR_DYNAMIC) { fail(MPI_ERR_RMA_FLAVOR, "the window is dynamic"); }
    if (rank == MPI_PROC_NULL) {
        const auto first = std::ranges::find_if(
            win.targets, [](const Target &target) { return target.base && target.size > 0; });
        rank = first != win.targets.end() ? first - win.targets.begin() : win.rank;
    }
    const Target &target = win.target(rank);
    *size = target.base ? target.size : 0;
    unit.set(target.unit);
    *static_cast<void **>(not_null(pointer, "baseptr")) = target.base;
}

void Win_get_group(MPI_Win handle, Out<MPI_Group> group) {
    const Win &win = Win::of(handle);
    *group = make_group(win.members, win.session);
}

void Win_set_info(MPI_Win win, MPI_Info info) { keep_hints(Win::of(win), Hints::of(info)); }

void Win_get_info(MPI_Win win, Out<MPI_Info> info) {
    const Lock lock(shared_state);
    Hints hints = Win::of(win).hints;
    hints.set("mpi_memory_alloc_kinds", "mpi,system");
    *info = hints.hand_out();
}

void Win_set_name(MPI_Win handle, const char *name) {
    Win &win = Win::of(handle);
    check(weft_window_set_name(win.native, not_null(name, "win_name")));
    check(weft_comm_set_name(win.comm.native(), name));
    const Lock lock(shared_state);
    win.name = name;
}

void Win_get_name(MPI_Win win, char *name, Out<int> length) {
    const Lock lock(shared_state);
    *length =
        copy_text(win == MPI_WIN_NULL ? "MPI_WIN_NULL" : Win::of(win).name, name, MPI_MAX_OBJECT_NAME);
}

} // namespace

Win::Win(const Comm &parent, int kind)
    : comm(parent.native), members(local_members(parent)), session(parent.session), rank(parent.rank),
      targets(parent.size), flavor(kind) {
    check(weft_comm_set_name(comm.native(), "a window"));
}

bool Win::predefined_attribute(int key, std::optional<void *> &value) const {
    Win &own = const_cast<Win &>(*this);
    switch (key) {
    case MPI_WIN_BASE: value = base; return true;
    case MPI_WIN_SIZE: value = &own.size; return true;
    case MPI_WIN_DISP_UNIT: value = &own.unit; return true;
    case MPI_WIN_CREATE_FLAVOR: value = &own.flavor; return true;
    case MPI_WIN_MODEL: value = &own.model; return true;
    default: return false;
    }
}

} // namespace weft::mpi

#include "one_sided/win.inc"
