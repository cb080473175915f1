#pragma once

#include "base/object.hpp"
#include "status.hpp"

#include <memory>

namespace weft::mpi {

/// Whatever a request needs besides one request of Weft's: buffers, further steps, or restarts.
class Operation {
public:
    Operation() = default;
    Operation(const Operation &) = delete;
    virtual ~Operation() = default;

    /// Returns what to wait for, or null if it is already complete with `result`.
    virtual weft_request *start(weft_status &result) = 0;

    /// What was waited for has completed with `result`. Returns the next thing, if any.
    virtual weft_request *resume(weft_status &) { return nullptr; }

    /// `pending` is null if it has completed.
    virtual void cancel(weft_request *pending) {
        if (pending) { check(weft_cancel(pending)); }
    }

    /// Describes the outcome, and returns its error code. With `last`, the request is being freed.
    virtual int report(const weft_status &result, MPI_Status *status, bool last);

    /// The program frees the request. Returns whether the operation itself will release it.
    virtual bool abandon() { return false; }
};

/// Requests are pooled and keep their handles, so that making one is taking it off a list.
struct Request {
    enum class State : uint8_t { vacant, inactive, active };

    weft_request *pending = nullptr; ///< Null once complete.
    Operation *operation = nullptr;  ///< Owned. Null for a plain request.
    Request *next_vacant = nullptr;
    MPI_Request handle;
    Owner owner;
    State state = State::vacant;
    bool persistent = false;
    weft_status result; ///< Valid once complete.

    /// A plain request.
    [[gnu::always_inline]] static MPI_Request track(Owner owner, weft_request *pending) {
        Request &request = take();
        request.pending = pending;
        request.owner = owner;
        request.state = State::active;
        return request.handle;
    }

    /// One that is already complete.
    static MPI_Request complete(Owner owner) {
        const MPI_Request handle = track(owner, nullptr);
        find(handle)->result = empty_status;
        return handle;
    }

    /// Starts an operation, or keeps it for MPI_Start.
    static MPI_Request start(Owner owner, std::unique_ptr<Operation> operation);
    static MPI_Request keep(Owner owner, std::unique_ptr<Operation> operation);

    static Request *find(MPI_Request handle) {
        return static_cast<Request *>(table.find(bits(handle) - first_handle(Kind::request)));
    }

    static Request &of(MPI_Request handle) {
        Request *request = find(handle);
        if (!request || request->state == State::vacant) [[unlikely]] {
            fail_handle(MPI_ERR_REQUEST, "a request", bits(handle), bits(MPI_REQUEST_NULL));
        }
        return *request;
    }

    /// Goes on after `pending` has completed with `result`.
    void advance() { pending = operation ? operation->resume(result) : nullptr; }

    /// Whether it is complete. This makes no progress.
    bool poll();
    void wait();

    /// Returns it to the pool.
    void release();

    [[gnu::always_inline]] void release_plain() {
        state = State::vacant;
        if (threaded) [[unlikely]] { return give_back_locked(); }
        next_vacant = std::exchange(vacant, this);
    }

private:
    [[gnu::always_inline]] static Request &take() {
        if (threaded || !vacant) [[unlikely]] { return take_locked(); }
        return *std::exchange(vacant, vacant->next_vacant);
    }
    static Request &take_locked();
    void give_back_locked();

    static inline constinit HandleTable table;
    static inline constinit Request *vacant = nullptr;
};

/// Runs an operation to its end, for a blocking call.
void run(Operation &operation, MPI_Status *status);

/// One request that stands for all of these, or null if there are none.
weft_request *join(std::vector<weft_request *> &requests);

} // namespace weft::mpi
