// A coroutine that yields each request that it waits for. It is the steps of an Operation, in plain
// order.
#pragma once

#include <weft/weft.h>

#include <coroutine>
#include <utility>

namespace weft::mpi {

class Script {
public:
    struct promise_type {
        weft_request *awaited = nullptr;

        Script get_return_object() { return Script(Handle::from_promise(*this)); }
        static std::suspend_always initial_suspend() { return {}; }
        static std::suspend_always final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() { throw; }

        std::suspend_always yield_value(weft_request *request) {
            awaited = request;
            return {};
        }
    };

    Script(Script &&other) noexcept : handle_(std::exchange(other.handle_, {})) {}

    ~Script() {
        if (handle_) { handle_.destroy(); }
    }

    /// Runs on to the next request that is not null, or returns null at the end.
    weft_request *next() {
        while (!handle_.done()) {
            handle_.resume();
            if (weft_request *awaited = std::exchange(handle_.promise().awaited, nullptr)) {
                return awaited;
            }
        }
        return nullptr;
    }

private:
    using Handle = std::coroutine_handle<promise_type>;

    explicit Script(Handle handle) : handle_(handle) {}

    Handle handle_;
};

} // namespace weft::mpi
