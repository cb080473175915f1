// Files: how they are opened and closed, their size, and their hints.
#include "file.hpp"

#include <bit>
#include <charconv>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <map>
#include <numeric>
#include <unistd.h>

namespace weft::mpi {
namespace {

const char *const choice_names[] = {"automatic", "enable", "disable"};

int system_flags(int mode) {
    constexpr int access = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
    constexpr int others = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE |
                           MPI_MODE_UNIQUE_OPEN | MPI_MODE_SEQUENTIAL | MPI_MODE_APPEND;
    if (mode & ~(access | others) || !std::has_single_bit<unsigned>(mode & access)) {
        fail(MPI_ERR_AMODE, "amode is %#x; it needs just one of MPI_MODE_RDONLY, _WRONLY and _RDWR",
             mode);
    }
    if (mode & MPI_MODE_RDONLY && mode & (MPI_MODE_CREATE | MPI_MODE_EXCL)) {
        fail(MPI_ERR_AMODE, "MPI_MODE_RDONLY rules out MPI_MODE_CREATE and MPI_MODE_EXCL");
    }
    if (mode & MPI_MODE_RDWR && mode & MPI_MODE_SEQUENTIAL) {
        fail(MPI_ERR_AMODE, "MPI_MODE_RDWR rules out MPI_MODE_SEQUENTIAL");
    }
    return mode & MPI_MODE_RDONLY ? O_RDONLY : mode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
}

void require_same(weft_comm *comm, int64_t value, const char *argument) {
    int64_t extremes[] = {value, ~value};
    check(weft_allreduce(comm, WEFT_IN_PLACE, extremes, 2, weft_op_builtin(WEFT_MAX, WEFT_INT64),
                         nullptr));
    if (extremes[0] != ~extremes[1]) { fail(MPI_ERR_NOT_SAME, "the ranks differ in %s", argument); }
}

/// Each host's first rank, then each one's second, and so on. A few on a host keep its memory busy.
void choose_aggregators(File &file, const Comm &comm) {
    constexpr int most_on_a_host = 4;
    const uint64_t own = weft_host_id();
    std::vector<uint64_t> hosts(comm.size);
    check(weft_allgather(comm.native, &own, sizeof own, hosts.data(), sizeof own, nullptr));
    std::map<uint64_t, int> seen;
    std::vector<int> places;
    places.reserve(hosts.size());
    for (const uint64_t host : hosts) { places.push_back(seen[host]++); }
    file.aggregators.resize(comm.size);
    std::iota(file.aggregators.begin(), file.aggregators.end(), 0);
    std::ranges::stable_sort(file.aggregators, {}, [&](int rank) { return places[rank]; });
    file.tuning.aggregators =
        std::ranges::count_if(places, [](int place) { return place < most_on_a_host; });
}

void File_open(MPI_Comm handle, const char *name, int mode, MPI_Info info, Out<MPI_File> result) {
    *result = MPI_FILE_NULL;
    const Comm &comm = Comm::intra(handle);
    const Ref<File> file = new File(comm, mode);
    require_same(comm.native, mode, "amode");
    const int flags = system_flags(mode);
    choose_aggregators(*file, comm);
    together(comm.native, [&] {
        file->storage.path = plain_path(name);
        std::error_code no_folder;
        file->absolute_path = std::filesystem::absolute(file->storage.path, no_folder);
        const int creation = mode & MPI_MODE_CREATE ? O_CREAT | (mode & MPI_MODE_EXCL ? O_EXCL : 0) : 0;
        if (comm.rank == 0) { file->storage.open(flags | creation); }
    });
    together(comm.native, [&] {
        // Ranks that do not share a folder each make their own file.
        if (comm.rank != 0) { file->storage.open(flags | (mode & MPI_MODE_CREATE ? O_CREAT : 0)); }
        // Where requests are cheap, a chunk that stays in the cache is twice as fast as a large one.
        if (file->storage.is_local) { file->tuning.buffer_size = 256 << 10; }
        file->take_hints(Hints::of(info));
        if (mode & MPI_MODE_APPEND) { file->pointer = file->storage.size(); }
    });
    check(weft_window_allocate(comm.native, comm.rank == 0 ? sizeof(int64_t) : 0, 0, &file->window));
    check(weft_window_set_name(file->window, name));
    check(weft_comm_set_name(file->comm.native(), name));
    if (mode & MPI_MODE_APPEND) {
        together(comm.native, [&] {
            if (comm.rank == 0) { file->set_shared(file->pointer); }
        });
    }
    *result = file->hand_out();
}

/// For transfers whose requests the program has freed.
void finish_transfers(const File &file) {
    file.require_no_split_call();
    while (file.running > 0) {
        check(weft_progress());
        sched_yield();
    }
}

void remove_file(const std::string &path) {
    if (unlink(path.c_str()) != 0) { fail_system(errno, "delete", path); }
}

/// After an error the file is closed, but its handle stays for the handler, until it is closed again.
void File_close(Out<MPI_File> handle) {
    File &file = File::of(*handle);
    if (file.window) {
        finish_transfers(file);
        const weft_error error = weft_window_free(std::exchange(file.window, nullptr));
        together(file.comm.native(), [&] {
            file.storage.close();
            check(error);
            // All have finished with it, since freeing the window waits for them.
            if (file.mode & MPI_MODE_DELETE_ON_CLOSE && file.rank == 0) {
                remove_file(file.absolute_path);
            }
        });
    }
    file.take_back(MPI_ERR_FILE);
    *handle = MPI_FILE_NULL;
}

void File_delete(const char *name, MPI_Info) { remove_file(plain_path(name)); }

template <void (Storage::*change)(int64_t) const> void File_set_size(MPI_File handle, MPI_Offset size) {
    const File &file = File::seekable(handle);
    require_same(file.comm.native(), size, "size");
    not_negative(size, "size");
    if (file.mode & MPI_MODE_RDONLY) {
        fail(MPI_ERR_READ_ONLY, "%s was opened with MPI_MODE_RDONLY", file.storage.path.c_str());
    }
    together(file.comm.native(), [&] {
        if (file.rank == 0) { (file.storage.*change)(size); }
    });
}

void File_get_size(MPI_File file, Out<MPI_Offset> size) { *size = File::of(file).storage.size(); }
void File_get_amode(MPI_File file, Out<int> mode) { *mode = File::of(file).mode; }

void File_get_group(MPI_File handle, Out<MPI_Group> group) {
    const File &file = File::of(handle);
    *group = make_group(file.members, file.session);
}

void File_set_info(MPI_File file, MPI_Info info) { File::of(file).take_hints(Hints::of(info)); }

void File_get_info(MPI_File handle, Out<MPI_Info> info) {
    const File &file = File::of(handle);
    const Tuning &tuning = file.tuning;
    Hints hints;
    hints.set("cb_nodes", std::to_string(tuning.aggregators));
    hints.set("cb_buffer_size", std::to_string(tuning.buffer_size));
    if (tuning.striping_unit > 0) { hints.set("striping_unit", std::to_string(tuning.striping_unit)); }
    hints.set("romio_cb_read", choice_names[tuning.read]);
    hints.set("romio_cb_write", choice_names[tuning.write]);
    hints.set("mpi_memory_alloc_kinds", "mpi,system");
    *info = hints.hand_out();
}

void File_set_atomicity(MPI_File handle, int flag) {
    File &file = File::of(handle);
    require_same(file.comm.native(), flag != 0, "flag");
    file.atomic = flag;
}

void File_get_atomicity(MPI_File file, Out<int> flag) { *flag = File::of(file).atomic; }

void File_sync(MPI_File handle) {
    const File &file = File::of(handle);
    finish_transfers(file);
    together(file.comm.native(), [&] {
        if (!(file.mode & MPI_MODE_RDONLY)) { file.storage.sync(); }
    });
}

/// Like any hint, one that makes no sense is ignored.
void take_number(const char *text, int64_t most, int64_t &number) {
    const std::string_view digits = text ? text + strspn(text, " ") : "";
    int64_t value = 0;
    const char *rest = std::from_chars(digits.begin(), digits.end(), value).ptr;
    if (value > 0 && rest[strspn(rest, " ")] == '\0') { number = std::min(value, most); }
}

void take_choice(const char *text, Tuning::Choice &choice) {
    for (const Tuning::Choice one : {Tuning::automatic, Tuning::enable, Tuning::disable}) {
        if (text && strcasecmp(text, choice_names[one]) == 0) { choice = one; }
    }
}

Ref<Errhandler> &default_file_handler() {
    static auto &handler = *new Ref<Errhandler>(&Errhandler::of(MPI_ERRORS_RETURN));
    return handler;
}

int64_t change_shared(File &file, weft_action action, int64_t operand) {
    const weft_block whole = {0, sizeof operand};
    int64_t old = 0;
    weft_access access{};
    access.action = action;
    access.blocks = &whole;
    access.block_count = 1;
    access.data = &operand;
    access.result = &old;
    access.op = weft_op_builtin(WEFT_SUM, WEFT_INT64);
    access.element = sizeof operand;
    file.used_shared_pointer = true;
    check(weft_window_access(file.window, 0, &access, nullptr));
    check(weft_flush(file.window, 0));
    return old;
}

} // namespace

File::File(const Comm &parent, int access_mode)
    : mode(access_mode), comm(parent.native), members(local_members(parent)), session(parent.session),
      rank(parent.rank), errhandler(handler_in(default_file_handler())),
      view(std::make_shared<View>(0, Datatype::of(MPI_BYTE), Datatype::of(MPI_BYTE),
                                  Representation::named("native"))) {}

File &File::seekable(MPI_File handle) {
    File &file = of(handle);
    if (file.mode & MPI_MODE_SEQUENTIAL) {
        fail(MPI_ERR_UNSUPPORTED_OPERATION, "%s was opened with MPI_MODE_SEQUENTIAL",
             file.storage.path.c_str());
    }
    return file;
}

void File::take_hints(const Hints &hints) {
    constexpr int64_t largest_buffer = 1 << 30;
    take_number(hints.get("cb_buffer_size"), largest_buffer, tuning.buffer_size);
    take_number(hints.get("striping_unit"), address_space, tuning.striping_unit);
    take_number(hints.get("cb_nodes"), members.size(), tuning.aggregators);
    take_choice(hints.get("romio_cb_read"), tuning.read);
    take_choice(hints.get("romio_cb_write"), tuning.write);
}

void File::require_no_split_call() const {
    if (split_call != MPI_REQUEST_NULL) {
        fail(MPI_ERR_IO, "a split collective call on %s has not been ended", storage.path.c_str());
    }
}

int64_t File::advance_shared(int64_t etypes) { return change_shared(*this, WEFT_ACCUMULATE, etypes); }
void File::set_shared(int64_t etypes) { change_shared(*this, WEFT_REPLACE, etypes); }

template <> Ref<Errhandler> &handler_slot<File>(MPI_File handle) {
    return handle == MPI_FILE_NULL ? default_file_handler() : File::of(handle).errhandler;
}

template <> void raise_on<File>(uintptr_t handle, int code) {
    const File *file = File::find(from_bits<MPI_File>(handle));
    call_handler(file ? file->errhandler : default_file_handler(), file ? handle : bits(MPI_FILE_NULL),
                 code);
}

bool agree(weft_comm *comm, const Cause *failure, bool flag) {
    int32_t lowest[] = {failure ? weft_comm_rank(comm) : INT32_MAX, !flag};
    check(
        weft_allreduce(comm, WEFT_IN_PLACE, lowest, 2, weft_op_builtin(WEFT_MIN, WEFT_INT32), nullptr));
    if (lowest[0] == INT32_MAX) { return !lowest[1]; }
    Cause first = failure ? *failure : Cause{};
    check(weft_bcast(comm, &first, sizeof first, lowest[0], nullptr));
    if (failure) { fail_again(*failure); }
    fail(first.code, "on rank %d, %s", lowest[0], first.text);
}

} // namespace weft::mpi

#include "io/file.inc"
