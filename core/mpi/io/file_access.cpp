// A write touches only its own bytes, so it needs no lock. A read may also take the gaps between them.
#include "file_access.hpp"

#include <cstring>
#include <span>

namespace weft::mpi {
namespace {

constexpr size_t runs_at_once = 4096;

constexpr int64_t largest_sieve = 512 << 10;

int64_t end_of(const weft_block &run) { return run.offset + static_cast<int64_t>(run.size); }

/// How many of the runs are worth reading with one call.
size_t count_close(const Storage &storage, std::span<const weft_block> runs) {
    const int64_t widest_gap =
        storage.is_local ? 2 << 10 : 128 << 10; // It costs about what a request does.
    size_t count = 1;
    for (; count < runs.size(); ++count) {
        const int64_t gap = runs[count].offset - end_of(runs[count - 1]);
        if (gap < 0 || gap > widest_gap || end_of(runs[count]) - runs[0].offset > largest_sieve) {
            break;
        }
    }
    return count;
}

/// Returns how many bytes came before the end of the file.
int64_t read_runs(const Storage &storage, std::span<const weft_block> runs, char *data, Bytes &sieve) {
    const int64_t start = runs[0].offset;
    if (runs.size() == 1) { return storage.read(data, runs[0].size, start); }
    if (!sieve) { sieve = allocate(largest_sieve); }
    const int64_t end = start + storage.read(sieve.get(), end_of(runs.back()) - start, start);
    int64_t done = 0;
    for (const weft_block &run : runs) {
        if (run.offset >= end) { break; }
        const int64_t length = std::min(end, end_of(run)) - run.offset;
        memcpy(data + done, sieve.get() + (run.offset - start), length);
        done += length;
    }
    return done;
}

int64_t read_view(const Storage &storage, const View &view, int64_t position, char *data,
                  int64_t size) {
    std::vector<weft_block> runs;
    Bytes sieve;
    for (int64_t done = 0; done < size; runs.clear()) {
        view.list(position + done, size - done, runs, runs_at_once);
        for (std::span<const weft_block> rest = runs; !rest.empty();) {
            const auto some = rest.first(count_close(storage, rest));
            int64_t expected = done;
            for (const weft_block &run : some) { expected += run.size; }
            done += read_runs(storage, some, data + done, sieve);
            if (done < expected) { return done; }
            rest = rest.subspan(some.size());
        }
    }
    return size;
}

void write_view(const Storage &storage, const View &view, int64_t position, const char *data,
                int64_t size) {
    std::vector<weft_block> runs;
    // NOLINTNEXTLINE(bugprone-infinite-loop): each run adds to `done`
    for (int64_t done = 0; done < size; runs.clear()) {
        view.list(position + done, size - done, runs, runs_at_once);
        for (const weft_block &run : runs) {
            storage.write(data + done, run.size, run.offset);
            done += run.size;
        }
    }
}

/// In atomic mode, keeps out the accesses that could conflict.
class Exclusion {
public:
    Exclusion(File &file, bool writing) : file_(file), threads_(file.atomic_access) {
        check(weft_window_lock(file.window, 0, writing ? WEFT_LOCK_EXCLUSIVE : WEFT_LOCK_SHARED));
    }
    Exclusion(const Exclusion &) = delete;
    ~Exclusion() { weft_window_unlock(file_.window, 0); }

private:
    File &file_;
    Lock threads_;
};

} // namespace

FileAccess::FileAccess(File &of, bool writes, const Buffer &data)
    : file(&of), view(of.view), writing(writes), buffer(data), converter(view->representation, buffer),
      size(checked_product(buffer.size / converter.unit_size, converter.stored_size)),
      type_(buffer.type) {
    const char *path = file->storage.path.c_str();
    if (writing && file->mode & MPI_MODE_RDONLY) {
        fail(MPI_ERR_READ_ONLY, "%s was opened with MPI_MODE_RDONLY", path);
    }
    if (!writing && file->mode & MPI_MODE_WRONLY) {
        fail(MPI_ERR_ACCESS, "%s was opened with MPI_MODE_WRONLY", path);
    }
    if (size % view->etype_size != 0) {
        fail(MPI_ERR_TYPE, "the data has %lld bytes, and so is not made of etypes of %lld",
             static_cast<long long>(size), static_cast<long long>(view->etype_size));
    }
    if (view->tile->size == 0) { size = 0; }
}

void FileAccess::place(int64_t offset_in_etypes) {
    position = checked_product(not_negative(offset_in_etypes, "offset"), view->etype_size);
    view->check_reach(checked_sum(position, size));
}

void FileAccess::choose(bool collective, bool blocking) {
    const Representation::Form form = view->representation.form;
    // A lock takes calls of Weft's, and the program's conversions run only inside its own calls.
    blocking_ = blocking || file->atomic || form == Representation::Form::registered;
    const bool may_aggregate = collective && !file->atomic && file->members.size() > 1 &&
                               form != Representation::Form::registered;
    script_.emplace(may_aggregate ? two_phase(*this) : independent());
}

weft_request *FileAccess::on_disk(std::function<void()> work) {
    work_ = std::move(work);
    const auto run = [](void *access) {
        auto &own = *static_cast<FileAccess *>(access);
        if (const std::optional<Cause> cause = failure_of(own.work_); cause && !own.failure) {
            own.failure = cause;
        }
    };
    weft_request *request = nullptr;
    if (blocking_ || weft_request_offload(run, this, &request) != WEFT_SUCCESS) { run(this); }
    return request;
}

void FileAccess::move_staged() {
    const int64_t units = size / converter.stored_size;
    const int64_t step = std::clamp<int64_t>(largest_sieve / converter.stored_size, 1, units);
    const Bytes stage = allocate(step * converter.stored_size);
    for (int64_t first = 0; first < units; first += step) {
        const int64_t wanted = std::min(step, units - first),
                      at = position + first * converter.stored_size;
        int64_t count = wanted;
        if (writing) {
            converter.store(first, count, stage.get());
            write_view(file->storage, *view, at, stage.get(), count * converter.stored_size);
        } else {
            count = read_view(file->storage, *view, at, stage.get(), count * converter.stored_size) /
                    converter.stored_size;
            if (count > 0) { converter.load(first, count, stage.get()); }
        }
        moved += count * converter.unit_size;
        if (count < wanted) { return; }
    }
}

weft_request *FileAccess::move_alone() {
    if (size == 0) { return nullptr; }
    return on_disk([this] {
        std::optional<Exclusion> exclusion;
        if (file->atomic && blocking_) { exclusion.emplace(*file, writing); }
        if (view->representation.form != Representation::Form::native || !buffer.contiguous()) {
            return move_staged();
        }
        auto *data = static_cast<char *>(buffer.data());
        if (writing) { write_view(file->storage, *view, position, data, size); }
        moved = writing ? size : read_view(file->storage, *view, position, data, size);
    });
}

Script FileAccess::independent() { co_yield move_alone(); }

weft_request *FileAccess::start(weft_status &result) {
    ++file->running;
    return resume(result);
}

weft_request *FileAccess::resume(weft_status &result) {
    if (message_error == WEFT_SUCCESS) { message_error = result.error; }
    weft_request *next = nullptr;
    if (const std::optional<Cause> cause = failure_of([&] { next = script_->next(); })) {
        failure = cause;
    }
    if (next) { return next; }

    script_.reset();
    --file->running;
    result = empty_status;
    result.size = moved;
    result.error = message_error;
    return nullptr;
}

int FileAccess::report(const weft_status &result, MPI_Status *status, bool last) {
    const int code = Operation::report(result, status, last);
    if (!failure) { return code; }
    latest_cause() = *failure;
    return failure->code;
}

} // namespace weft::mpi
