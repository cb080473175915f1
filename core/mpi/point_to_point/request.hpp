#pragma once

#include "base/bindings.hpp"
#include "base/object.hpp"
#include "status.hpp"

#include <functional>
#include <memory>

namespace weft::mpi {

/// Where `resume` runs for an operation that does not block.
enum class Steps {
    none,          ///< Nowhere: there is nothing to do after `start`.
    in_calls,      ///< In any call that makes progress.
    in_background, ///< On the progress thread too, so it runs no callback of the program's.
};

/// Whatever a request needs besides one request of Weft's: buffers, further steps, or restarts.
class Operation {
public:
    Operation() = default;
    Operation(const Operation &) = delete;
    virtual ~Operation() { tell(Event::freed); }

    /// Returns what to wait for, or null if it is already complete with `result`.
    virtual weft_request *start(weft_status &result) = 0;

    /// What was waited for has completed with `result`. Returns the next thing, if any. It runs with
    /// Weft's lock held, so it must not wait.
    virtual weft_request *resume(weft_status &) { return nullptr; }
    virtual Steps steps() const { return Steps::in_calls; }

    /// `pending` is null if it has completed. Another thread may be waiting for it, or in `resume`.
    virtual void cancel(weft_request *pending) {
        if (pending) { check(weft_cancel(pending)); }
    }

    /// Describes the outcome, and returns its error code. With `last`, the request is being freed.
    virtual int report(const weft_status &result, MPI_Status *status, bool last);

    /// A death has ended it with `result`, but to the program it stays pending, and starts again.
    virtual bool is_interrupted(const weft_status &) const { return false; }

    /// The program frees the request. Returns whether the operation itself will release it.
    virtual bool abandon() { return false; }

    /// As `start`, but what it returns stands for all the steps.
    weft_request *launch(weft_status &result);

    /// As `report`, with the error that a step threw, if one did.
    int outcome(const weft_status &result, MPI_Status *status, bool last);

    std::vector<std::function<void(Event)>> observers;

private:
    void tell(Event event) const {
        for (const auto &observer : observers) { observer(event); }
    }

    static weft_request *step(void *operation, weft_status *result) noexcept;

    std::unique_ptr<Cause> failure_;
};

/// Requests are pooled and keep their handles, so that making one is taking it off a list.
struct Request {
    enum class State : uint8_t { vacant, inactive, active };

    weft_request *pending = nullptr; ///< Null once its result is taken.
    Operation *operation = nullptr;  ///< Owned. Null for a plain request.
    Request *next_vacant = nullptr;
    MPI_Request handle;
    Owner owner;
    State state = State::vacant;
    bool persistent = false;
    bool listed = false;      ///< An MPI_Waitall has it, and would otherwise take it twice.
    bool interrupted = false; ///< The next wait or test starts its operation again.
    weft_status result;       ///< Valid once `pending` is null.

    /// A plain request.
    [[gnu::always_inline]] static MPI_Request track(Owner owner, weft_request *pending) {
        Request &request = take();
        assert(request.state == State::vacant);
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

    /// Whether it is complete. This makes no progress, and leaves `pending` for a thread that cancels.
    bool poll() const;

    /// Takes the result, once it is there.
    void wait() {
        if (pending) { result.error = weft_wait(&pending, &result); }
    }

    /// Returns it to the pool.
    void release();

    [[gnu::always_inline]] void release_plain() {
        assert(!pending && !operation);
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
