// The life of requests, generalized ones included, and the fields of statuses.
#include "request.hpp"

#include "entry.hpp"

namespace weft::mpi {
namespace {

/// Keeps a freed request until its operation no longer needs its buffers.
void adopt_orphan(Request &request) {
    static constinit std::mutex mutex;
    static auto &orphans = *new std::vector<Request *>;
    static size_t survivors = 0;
    const Lock lock(mutex);
    request.state = Request::State::vacant;
    orphans.push_back(&request);
    if (orphans.size() <= 2 * survivors) { return; } // So that each costs constant time.
    std::erase_if(orphans, [](Request *orphan) { return orphan->poll() && (orphan->release(), true); });
    survivors = orphans.size();
}

void start_request(Request &request) {
    request.result = empty_status;
    request.pending = request.operation->start(request.result);
    request.state = Request::State::active;
}

void Start(Out<MPI_Request> handle) {
    Request &request = Request::of(*handle);
    try {
        if (request.state != Request::State::inactive) {
            fail(MPI_ERR_REQUEST, "request is active, or not persistent");
        }
        start_request(request);
    } catch (const Error &error) { throw Error{error.code, request.comm}; }
}

void Startall(int count, MPI_Request *handles) {
    for (int i = 0; i < not_negative(count, "count", MPI_ERR_COUNT); ++i) {
        Start(not_null(handles, "array_of_requests") + i);
    }
}

void Cancel(Out<MPI_Request> handle) {
    const Request &request = Request::of(*handle);
    if (request.state != Request::State::active) { fail(MPI_ERR_REQUEST, "request is not active"); }
    if (request.operation) { return request.operation->cancel(request.pending); }
    if (request.pending) { check(weft_cancel(request.pending)); }
}

void Request_free(Out<MPI_Request> handle) {
    Request &request = Request::of(*handle);
    *handle = MPI_REQUEST_NULL;
    if (request.operation && request.operation->abandon()) { return; }
    if (request.operation && request.pending) { return adopt_orphan(request); }
    weft_request *pending = std::exchange(request.pending, nullptr);
    request.release();
    if (pending) { check(weft_request_free(pending)); }
}

class Generalized : public Operation {
public:
    MPI_Grequest_query_function *on_query = nullptr;
    MPI_Grequest_free_function *on_free = nullptr;
    MPI_Grequest_cancel_function *on_cancel = nullptr;
    void *state = nullptr;
    Request *request = nullptr;

    weft_request *start(weft_status &) override {
        check(weft_request_create(&native_));
        return native_;
    }

    void cancel(weft_request *) override {
        if (on_cancel) { check_callback(on_cancel(state, (events_ & completed) != 0), "cancel"); }
    }

    int report(const weft_status &, MPI_Status *status, bool last) override {
        MPI_Status ignored{};
        if (!wanted(status)) { status = &ignored; }
        set_status(status, empty_status);
        const int queried = on_query ? on_query(state, status) : MPI_SUCCESS;
        const int freed = last && on_free ? on_free(state) : MPI_SUCCESS;
        return freed != MPI_SUCCESS ? freed : queried;
    }

    // Whichever of MPI_Request_free and MPI_Grequest_complete comes second ends it.
    bool abandon() override {
        if (events_.fetch_or(abandoned) & completed) { end(); }
        return true;
    }

    void complete() {
        weft_request *native = native_;
        const int before = events_.fetch_or(completed);
        if (before & completed) { fail(MPI_ERR_REQUEST, "request is already complete"); }
        check(weft_request_complete(native)); // From here on, another thread may destroy this.
        if (before & abandoned) { end(); }
    }

private:
    enum { completed = 1, abandoned = 2 };

    void end() {
        const int code = on_free ? on_free(state) : MPI_SUCCESS;
        request->wait();
        request->release();
        check_callback(code, "free");
    }

    weft_request *native_ = nullptr;
    std::atomic<int> events_ = 0;
};

void Grequest_start(MPI_Grequest_query_function *on_query, MPI_Grequest_free_function *on_free,
                    MPI_Grequest_cancel_function *on_cancel, void *state, Out<MPI_Request> handle) {
    auto operation = std::make_unique<Generalized>();
    Generalized &generalized = *operation;
    generalized.on_query = on_query;
    generalized.on_free = on_free;
    generalized.on_cancel = on_cancel;
    generalized.state = state;
    *handle = Request::start(MPI_COMM_NULL, std::move(operation));
    generalized.request = &Request::of(*handle);
}

void Grequest_complete(MPI_Request handle) {
    auto *generalized = dynamic_cast<Generalized *>(Request::of(handle).operation);
    if (!generalized) { fail(MPI_ERR_REQUEST, "request is not a generalized request"); }
    generalized->complete();
}

void Test_cancelled(Out<const MPI_Status> status, Out<int> flag) { *flag = was_cancelled(*status); }
void Status_set_cancelled(Out<MPI_Status> status, int flag) {
    set_hidden(*status, status_size(*status), flag);
}
template <int MPI_Status::*field> void get_field(Out<const MPI_Status> status, Out<int> value) {
    *value = *status.*field;
}
template <int MPI_Status::*field> void set_field(Out<MPI_Status> status, int value) {
    *status.*field = value;
}

} // namespace

int Operation::report(const weft_status &result, MPI_Status *status, bool) {
    set_status(status, result);
    return result.error ? translate(result.error) : MPI_SUCCESS;
}

MPI_Request Request::start(MPI_Comm comm, std::unique_ptr<Operation> operation) {
    weft_status result = empty_status;
    const MPI_Request handle = track(comm, operation->start(result));
    Request &request = *find(handle);
    request.result = result;
    request.operation = operation.release();
    return handle;
}

MPI_Request Request::keep(MPI_Comm comm, std::unique_ptr<Operation> operation) {
    Request &request = *find(track(comm, nullptr));
    request.operation = operation.release();
    request.persistent = true;
    request.state = State::inactive;
    return request.handle;
}

bool Request::poll() {
    while (pending) {
        int done = 0;
        weft_peek(pending, &done, nullptr);
        if (!done) { return false; }
        result.error = weft_wait(&pending, &result);
        advance();
    }
    return true;
}

void Request::wait() {
    while (pending) {
        result.error = weft_wait(&pending, &result);
        advance();
    }
}

void Request::release() {
    delete std::exchange(operation, nullptr);
    persistent = false;
    release_plain();
}

Request &Request::take_locked() {
    const Lock lock(shared_state);
    if (vacant) { return *std::exchange(vacant, vacant->next_vacant); }
    auto request = std::make_unique<Request>();
    request->handle = from_bits<MPI_Request>(first_handle(Kind::request) + table.add(request.get()));
    return *request.release();
}

void Request::give_back_locked() {
    const Lock lock(shared_state);
    next_vacant = std::exchange(vacant, this);
}

void run(Operation &operation, MPI_Status *status) {
    weft_status result = empty_status;
    for (weft_request *pending = operation.start(result); pending; pending = operation.resume(result)) {
        result.error = weft_wait(&pending, &result);
    }
    set_status(status, result);
    check(result.error);
}

weft_request *join(std::vector<weft_request *> &requests) {
    weft_request *joined = nullptr;
    if (!requests.empty()) { check(weft_request_join(requests.size(), requests.data(), &joined)); }
    return joined;
}

WEFT_MPI_REQUESTS

} // namespace weft::mpi
