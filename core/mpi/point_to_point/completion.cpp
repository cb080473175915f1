// Waits and tests. Those that take const handles are the MPI_Request_get_status family: they leave a
// complete request as it is.
#include "base/arguments.hpp"
#include "request.hpp"

namespace weft::mpi {
namespace {

constexpr Error no_error = {MPI_SUCCESS};

void throw_if(Error outcome) {
    if (outcome.code != MPI_SUCCESS) [[unlikely]] { throw outcome; }
}

/// Null for a null or inactive request.
Request *if_active(MPI_Request handle) {
    if (handle == MPI_REQUEST_NULL) { return nullptr; }
    Request &request = Request::of(handle);
    if (request.interrupted) [[unlikely]] {
        request.interrupted = false;
        request.pending = request.operation->launch(request.result);
    }
    return request.state == Request::State::active ? &request : nullptr;
}

void set_empty(MPI_Status *status) {
    set_status(status, empty_status);
    if (wanted(status)) { status->MPI_ERROR = MPI_SUCCESS; }
}

/// Describes a request that is complete, null or inactive, and ends it unless the handle is const.
template <class Handle> Error conclude(Handle &handle, MPI_Status *status) {
    constexpr bool ends = !std::is_const_v<Handle>;
    Request *request = if_active(handle);
    if (!request) {
        set_empty(status);
        return no_error;
    }
    assert(request->poll());
    if constexpr (ends) { request->wait(); }
    weft_status result = request->result;
    if (int done = 0; request->pending) { result.error = weft_peek(request->pending, &done, &result); }
    Error outcome = {MPI_SUCCESS, request->owner};
    if (request->operation && request->operation->is_interrupted(result)) [[unlikely]] {
        request->interrupted = ends;
        translate(result.error);
        outcome.code = latest_cause().code = MPIX_ERR_PROC_FAILED_PENDING;
        return outcome;
    }
    if (request->operation) {
        outcome.code = request->operation->outcome(result, status, ends);
    } else {
        set_status(status, result);
        if (result.error) { outcome.code = translate(result.error); }
    }
    if constexpr (ends) {
        request->state = Request::State::inactive;
        if (!request->persistent) {
            request->release();
            handle = MPI_REQUEST_NULL;
        }
    }
    return outcome;
}

[[gnu::noinline]] Error wait_in_general(MPI_Request &handle, MPI_Status *status) {
    if (Request *request = if_active(handle)) { request->wait(); }
    return conclude(handle, status);
}

[[gnu::always_inline]] inline Error wait_for(MPI_Request &handle, MPI_Status *status) {
    Request *request = Request::find(handle);
    if (!request || request->operation || !request->pending) [[unlikely]] {
        return wait_in_general(handle, status);
    }
    if (const weft_error error = weft_wait(&request->pending, &request->result)) [[unlikely]] {
        request->result.error = error;
        return conclude(handle, status);
    }
    set_status(status, request->result);
    request->release_plain();
    handle = MPI_REQUEST_NULL;
    return no_error;
}

/// The statuses of a call that completes several requests. Their MPI_ERROR is set only if one failed.
class Statuses {
public:
    explicit Statuses(MPI_Status *statuses) : statuses_(wanted(statuses) ? statuses : nullptr) {}

    MPI_Status *operator[](int i) const { return statuses_ ? statuses_ + i : nullptr; }

    [[gnu::always_inline]] void record(int i, Error outcome) {
        if ((outcome.code | first_.code) == MPI_SUCCESS) [[likely]] { return; }
        if (first_.code == MPI_SUCCESS) {
            first_ = {outcome.code, outcome.owner, true};
            cause_ = latest_cause();
            for (int before = 0; statuses_ && before < i; ++before) {
                statuses_[before].MPI_ERROR = MPI_SUCCESS;
            }
        }
        if (statuses_) { statuses_[i].MPI_ERROR = outcome.code; }
    }

    [[gnu::always_inline]] void finish() const {
        if (first_.code == MPI_SUCCESS) [[likely]] { return; }
        latest_cause() = cause_;
        throw Error(first_);
    }

private:
    MPI_Status *statuses_;
    Error first_ = no_error;
    Cause cause_; ///< Set with `first_`, so that a call that succeeds does not fill it.
};

void check_array(int count, const MPI_Request *handles) {
    if (not_negative(count, "count", MPI_ERR_COUNT) > 0) { not_null(handles, "array_of_requests"); }
}

constexpr int none_complete = -1;

/// The first complete request, or none_complete, or MPI_UNDEFINED if none is active.
int first_complete(int count, const MPI_Request *handles) {
    check_array(count, handles);
    int found = MPI_UNDEFINED;
    for (int i = 0; i < count; ++i) {
        if (const Request *request = if_active(handles[i])) {
            if (request->poll()) { return i; }
            found = none_complete;
        }
    }
    return found;
}

int wait_for_first(int count, const MPI_Request *handles) {
    if (const int found = first_complete(count, handles); found != none_complete) { return found; }
    std::vector<weft_request *> pending(count);
    for (int i = 0; i < count; ++i) {
        if (const Request *request = if_active(handles[i])) { pending[i] = request->pending; }
    }
    int index = -1;
    weft_status result{};
    result.error = weft_wait_any(count, pending.data(), &index, &result);
    if (index < 0) { fail_native(result.error); }
    Request &request = Request::of(handles[index]);
    request.pending = nullptr;
    request.result = result;
    return index;
}

void conclude_one(auto *handles, int index, MPI_Status *status) {
    if (index == MPI_UNDEFINED) { return set_empty(status); }
    throw_if(conclude(handles[index], status));
}

void conclude_some(int count, auto *handles, int &done, int *indices, MPI_Status *array) {
    const int first = first_complete(count, handles);
    Statuses statuses(array);
    done = first == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    for (int i = first; i >= 0 && i < count; ++i) {
        if (const Request *request = if_active(handles[i]); request && request->poll()) {
            not_null(indices, "array_of_indices")[done] = i;
            statuses.record(done, conclude(handles[i], statuses[done]));
            ++done;
        }
    }
    statuses.finish();
}

[[gnu::always_inline]] inline void Wait(Out<MPI_Request> handle, MPI_Status *status) {
    throw_if(wait_for(*handle, status));
}

/// Waits in one call for a run of plain requests on one communicator, and returns how many that was. It
/// frees them first, so no other thread may be there to cancel one.
[[gnu::always_inline]] inline int wait_for_run(int count, MPI_Request *handles, Error &outcome) {
    constexpr int longest = 128;
    weft_request *run[longest];
    int length = 0;
    for (count = std::min(count, longest); length < count; ++length) {
        Request *request = Request::find(handles[length]);
        if (!request || request->operation || !request->pending) { break; }
        if (length > 0 && request->owner.handle != outcome.owner.handle) { break; }
        outcome.owner = request->owner;
        run[length] = std::exchange(request->pending, nullptr);
        request->release_plain();
        handles[length] = MPI_REQUEST_NULL;
    }
    if (const weft_error error = length > 0 ? weft_wait_all(length, run, nullptr) : WEFT_SUCCESS) {
        outcome.code = translate(error);
    }
    return length;
}

/// Takes no result until all are there, since another thread may cancel any of them until then.
[[gnu::noinline]] void wait_for_all_at_once(int count, const MPI_Request *handles) {
    std::vector<Request *> requests(count);
    std::transform(handles, handles + count, requests.begin(), if_active);
    std::erase_if(requests, [](Request *request) {
        return !request || !request->pending || std::exchange(request->listed, true);
    });
    std::vector<weft_request *> pending(requests.size());
    std::vector<weft_status> results(requests.size());
    std::ranges::transform(requests, pending.begin(), &Request::pending);
    weft_wait_all(pending.size(), pending.data(), results.data());
    for (size_t i = 0; i < requests.size(); ++i) {
        assert(!pending[i]);
        requests[i]->pending = nullptr;
        requests[i]->result = results[i];
        requests[i]->listed = false;
    }
}

// Waiting for one request advances them all, so the order does not matter.
[[gnu::always_inline]] inline void Waitall(int count, MPI_Request *handles, MPI_Status *array) {
    check_array(count, handles);
    if (threaded && count > 1) [[unlikely]] { wait_for_all_at_once(count, handles); }
    Statuses statuses(array);
    for (int i = 0; i < count;) {
        Error outcome = no_error;
        const int run = wanted(array) || threaded ? 0 : wait_for_run(count - i, handles + i, outcome);
        statuses.record(i, run > 0 ? outcome : wait_for(handles[i], statuses[i]));
        i += std::max(run, 1);
    }
    statuses.finish();
}

void Waitany(int count, MPI_Request *handles, Out<int> index, MPI_Status *status) {
    *index = wait_for_first(count, handles);
    conclude_one(handles, *index, status);
}

void Waitsome(int count, MPI_Request *handles, Out<int> done, int *indices, MPI_Status *statuses) {
    wait_for_first(count, handles);
    check(weft_progress()); // It may have found one complete at once, while others' data has come too.
    conclude_some(count, handles, *done, indices, statuses);
}

void Test(Out<MPI_Request> handle, Out<int> done, MPI_Status *status) {
    *done = 1;
    if (Request *request = if_active(*handle); request && request->pending) {
        request->result.error = weft_test(&request->pending, &*done, &request->result);
        if (!*done) { return check(request->result.error); }
    }
    const Error outcome = conclude(*handle, status);
    *done = outcome.code != MPIX_ERR_PROC_FAILED_PENDING;
    throw_if(outcome);
}

void test_any(int count, auto *handles, Out<int> index, Out<int> done, MPI_Status *status) {
    check(weft_progress());
    const int found = first_complete(count, handles);
    *done = found != none_complete;
    *index = *done ? found : MPI_UNDEFINED;
    if (*done) { conclude_one(handles, found, status); }
}

void test_some(int count, auto *handles, Out<int> done, int *indices, MPI_Status *statuses) {
    check(weft_progress());
    conclude_some(count, handles, *done, indices, statuses);
}

void test_all(int count, auto *handles, Out<int> done, MPI_Status *array) {
    check_array(count, handles);
    check(weft_progress());
    *done = std::all_of(handles, handles + count, [](MPI_Request handle) {
        const Request *request = if_active(handle);
        return !request || request->poll();
    });
    Statuses statuses(array);
    for (int i = 0; *done && i < count; ++i) { statuses.record(i, conclude(handles[i], statuses[i])); }
    statuses.finish();
}

void Request_get_status(const MPI_Request handle, Out<int> done, MPI_Status *status) {
    int index = 0;
    test_any(1, &handle, &index, done, status);
}

} // namespace
} // namespace weft::mpi

#include "point_to_point/completion.inc"
