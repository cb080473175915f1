// A coroutine for algorithms that are started and then progressed.
//
// A Task runs when it is polled or awaited, until it awaits a condition that does not hold yet.
#pragma once

#include <array>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <new>
#include <utility>

namespace weft::kit {

/// Keeps freed frames, so that a call in steady state allocates nothing. Each shared object has its
/// own, and needs no lock because the host makes one call at a time. It has no destructor, since
/// a program may call Weft from an exit handler.
class FramePool {
public:
    /// Frees what it keeps, for a plugin that is closed and may be unloaded.
    void clear() {
        for (Frame *&frame : free_) {
            while (frame != nullptr) { ::operator delete(std::exchange(frame, frame->next)); }
        }
    }

    void *take(size_t size) {
        const size_t bin = bin_of(size);
        if (bin >= free_.size() || free_[bin] == nullptr) { return ::operator new(bin * step); }
        return std::exchange(free_[bin], free_[bin]->next);
    }

    void give(void *memory, size_t size) {
        const size_t bin = bin_of(size);
        if (bin >= free_.size()) { return ::operator delete(memory); }
        free_[bin] = new (memory) Frame{free_[bin]};
    }

private:
    struct Frame {
        Frame *next;
    };
    static constexpr size_t step = 128;
    static constexpr size_t bin_of(size_t size) { return (size + step - 1) / step; }

    std::array<Frame *, 32> free_{};
};

inline constinit FramePool frame_pool;

class [[nodiscard]] Task {
public:
    struct promise_type {
        // What the coroutine is suspended on.
        bool (*ready)(void *awaiter) = nullptr;
        void *awaiter = nullptr;
        std::exception_ptr error;

        Task get_return_object() { return Task(Handle::from_promise(*this)); }
        std::suspend_always initial_suspend() noexcept { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { error = std::current_exception(); }

        // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form below is its match
        static void *operator new(size_t size) { return frame_pool.take(size); }
        static void operator delete(void *frame, size_t size) { frame_pool.give(frame, size); }
    };
    using Handle = std::coroutine_handle<promise_type>;

    /// Base of an awaiter whose await_ready() is asked again at each poll.
    // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): awaiters are aggregates
    template <class Awaiter> struct Polled {
        void await_suspend(Handle waiting) {
            waiting.promise().awaiter = static_cast<Awaiter *>(this);
            waiting.promise().ready = [](void *self) {
                return static_cast<Awaiter *>(self)->await_ready();
            };
        }
        void await_resume() const {}
    };

    Task() = default;
    Task(Task &&other) noexcept : handle_(std::exchange(other.handle_, {})) {}
    Task &operator=(Task &&other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Task() {
        if (handle_) { handle_.destroy(); }
    }

    /// Runs as far as it can, and says whether it has finished. Rethrows what the body threw.
    bool poll() {
        if (!step()) { return false; }
        rethrow();
        return true;
    }

    auto operator co_await() {
        struct Awaiter : Polled<Awaiter> {
            Task *task;
            explicit Awaiter(Task *awaited) : task(awaited) {}
            bool await_ready() { return task->step(); }
            void await_resume() const { task->rethrow(); }
        };
        return Awaiter(this);
    }

private:
    explicit Task(Handle handle) : handle_(handle) {}

    bool step() {
        if (!handle_ || handle_.done()) { return true; }
        const promise_type &promise = handle_.promise();
        if (promise.ready != nullptr && !promise.ready(promise.awaiter)) { return false; }
        handle_.resume();
        return handle_.done();
    }

    void rethrow() const {
        if (handle_ && handle_.promise().error) { std::rethrow_exception(handle_.promise().error); }
    }

    Handle handle_;
};

/// `co_await until([&] { return flag.load() == turn; })`
template <class Condition> auto until(Condition condition) {
    struct Awaiter : Task::Polled<Awaiter> {
        Condition holds;
        explicit Awaiter(Condition test) : holds(std::move(test)) {}
        bool await_ready() { return holds(); }
    };
    return Awaiter(std::move(condition));
}

} // namespace weft::kit
