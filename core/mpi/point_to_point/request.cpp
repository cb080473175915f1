// The life of requests.
#include "request.hpp"

#include "base/arguments.hpp"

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
    std::erase_if(orphans, [](Request *orphan) {
        if (!orphan->poll()) { return false; }
        orphan->wait();
        orphan->release();
        return true;
    });
    survivors = orphans.size();
}

void start_request(Request &request) {
    request.result = empty_status;
    request.pending = request.operation->launch(request.result);
    request.state = Request::State::active;
}

void Start(Out<MPI_Request> handle) {
    Request &request = Request::of(*handle);
    try {
        if (request.state != Request::State::inactive) {
            fail(MPI_ERR_REQUEST, "request is active, or not persistent");
        }
        start_request(request);
    } catch (const Error &error) { throw Error{error.code, request.owner}; }
}

void Startall(int count, MPI_Request *handles) {
    for (int i = 0; i < not_negative(count, "count", MPI_ERR_COUNT); ++i) {
        Start(not_null(handles, "array_of_requests") + i);
    }
}

void Cancel(Out<MPI_Request> handle) {
    Request &request = Request::of(*handle);
    if (request.state != Request::State::active) { fail(MPI_ERR_REQUEST, "request is not active"); }
    if (request.interrupted) {
        request.interrupted = false;
        request.result = empty_status;
        request.result.cancelled = 1;
    }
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

} // namespace

int Operation::report(const weft_status &result, MPI_Status *status, bool) {
    set_status(status, result);
    return result.error ? translate(result.error) : MPI_SUCCESS;
}

weft_request *Operation::launch(weft_status &result) {
    failure_.reset();
    tell(Event::started);
    weft_request *first = start(result);
    if (!first || steps() == Steps::none) { return first; }
    const unsigned flags = steps() == Steps::in_background ? WEFT_BACKGROUND : 0;
    weft_request *chain = nullptr;
    check(weft_request_chain(first, step, this, flags, &chain));
    return chain;
}

weft_request *Operation::step(void *operation, weft_status *result) noexcept {
    auto &own = *static_cast<Operation *>(operation);
    try {
        return own.resume(*result);
    } catch (...) {
        current_error(nullptr);
        own.failure_ = std::make_unique<Cause>(latest_cause());
        return nullptr;
    }
}

int Operation::outcome(const weft_status &result, MPI_Status *status, bool last) {
    tell(Event::completed);
    const int code = report(result, status, last);
    if (!failure_) { return code; }
    latest_cause() = *failure_;
    return failure_->code;
}

MPI_Request Request::start(Owner owner, std::unique_ptr<Operation> operation) {
    weft_status result = empty_status;
    const MPI_Request handle = track(owner, operation->launch(result));
    Request &request = *find(handle);
    request.result = result;
    request.operation = operation.release();
    return handle;
}

MPI_Request Request::keep(Owner owner, std::unique_ptr<Operation> operation) {
    Request &request = *find(track(owner, nullptr));
    request.operation = operation.release();
    request.persistent = true;
    request.state = State::inactive;
    return request.handle;
}

bool Request::poll() const {
    int done = 1;
    if (pending) { weft_peek(pending, &done, nullptr); }
    return done;
}

void Request::release() {
    delete std::exchange(operation, nullptr);
    persistent = interrupted = false;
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

} // namespace weft::mpi

#include "point_to_point/request.inc"
