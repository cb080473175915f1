// Weft for C++20: owning handles, exceptions and spans over weft.h, which states the contracts.
// `get()` gives the C handle, for the calls that are not wrapped here.
#pragma once

#include <weft/weft.h>

#include <algorithm>
#include <complex>
#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace weft {
inline namespace v1 {

class Error : public std::runtime_error {
public:
    Error(weft_error code, const char *message) : std::runtime_error(message), code_(code) {}
    [[nodiscard]] weft_error code() const { return code_; }

private:
    weft_error code_;
};

inline void check(weft_error code) {
    if (code != WEFT_SUCCESS) { throw Error(code, weft_error_message()); }
}

/// A span, array, vector or string of elements that can be copied as bytes.
template <class B>
concept Buffer = requires(B &buffer) {
    requires std::is_trivially_copyable_v<typename decltype(std::span(buffer))::element_type>;
};

/// A buffer that outlives the call: a named container, or a view of one.
template <class B>
concept LastingBuffer = Buffer<B> && std::ranges::borrowed_range<B>;

/// The built-in operation on T, such as `op<double>(WEFT_SUM)`. Null if there is none.
template <class T> const weft_op *op(weft_operator which) {
    weft_type type{};
    if constexpr (std::integral<T>) {
        constexpr int width = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
        type = static_cast<weft_type>((std::is_signed_v<T> ? WEFT_INT8 : WEFT_UINT8) + width);
    } else if constexpr (std::floating_point<T>) {
        type = std::same_as<T, float>    ? WEFT_FLOAT
               : std::same_as<T, double> ? WEFT_DOUBLE
                                         : WEFT_LONG_DOUBLE;
    } else {
        using Part = typename T::value_type;
        static_assert(std::same_as<T, std::complex<Part>>);
        type = std::same_as<Part, float>    ? WEFT_COMPLEX_FLOAT
               : std::same_as<Part, double> ? WEFT_COMPLEX_DOUBLE
                                            : WEFT_COMPLEX_LONG_DOUBLE;
    }
    return weft_op_builtin(which, type);
}

/// Its destructor waits, so that a buffer declared before it is never freed while in use. When an
/// exception is passing, it first cancels what it can.
class [[nodiscard]] Request {
public:
    explicit Request(weft_request *handle = nullptr) : handle_(handle) {}

    weft_status wait() {
        weft_request *handle = handle_.release();
        weft_status status{};
        check(weft_wait(&handle, &status));
        return status;
    }

    std::optional<weft_status> test() {
        weft_request *handle = handle_.release();
        weft_status status{};
        int done = 0;
        const weft_error code = weft_test(&handle, &done, &status);
        handle_.reset(handle);
        check(code);
        return done != 0 ? std::optional(status) : std::nullopt;
    }

    void cancel() { check(weft_cancel(get())); }
    [[nodiscard]] weft_request *get() const { return handle_.get(); }

private:
    struct Finish {
        void operator()(weft_request *handle) const {
            if (std::uncaught_exceptions() > 0) { weft_cancel(handle); }
            weft_wait(&handle, nullptr);
        }
    };
    std::unique_ptr<weft_request, Finish> handle_;
};

class Comm {
public:
    /// Takes ownership. The world and self are never freed.
    explicit Comm(weft_comm *handle = nullptr) : handle_(handle) {}

    [[nodiscard]] weft_comm *get() const { return handle_.get(); }
    explicit operator bool() const { return handle_ != nullptr; }
    [[nodiscard]] int rank() const { return weft_comm_rank(get()); }
    [[nodiscard]] int size() const { return weft_comm_size(get()); }

    [[nodiscard]] Comm dup() const { return Comm(make<weft_comm>(weft_comm_dup)); }

    /// Empty for WEFT_NO_COLOR.
    [[nodiscard]] Comm split(int color, int key = 0) const {
        return Comm(make<weft_comm>(weft_comm_split, color, key));
    }

    [[nodiscard]] Comm from_ranks(std::span<const int> ranks, int tag = 0) const {
        const auto count = static_cast<int>(ranks.size());
        return Comm(make<weft_comm>(weft_comm_from_ranks, ranks.data(), count, tag));
    }

    void revoke() const { check(weft_comm_revoke(get())); }

    /// It throws if a member has failed that not all had acknowledged.
    [[nodiscard]] uint32_t agree(uint32_t flags) const {
        check(weft_comm_agree(get(), &flags, nullptr));
        return flags;
    }

    [[nodiscard]] Comm shrink() const {
        weft_comm *survivors = nullptr;
        check(weft_comm_shrink(get(), &survivors, nullptr));
        return Comm(survivors);
    }

    void send(int rank, int tag, const Buffer auto &data) const {
        check(weft_send(get(), rank, tag, std::data(data), bytes(data)));
    }

    void ssend(int rank, int tag, const Buffer auto &data) const {
        check(weft_ssend(get(), rank, tag, std::data(data), bytes(data)));
    }

    weft_status recv(int rank, int tag, LastingBuffer auto &&data) const {
        weft_status status{};
        check(weft_recv(get(), rank, tag, std::data(data), bytes(data), &status));
        return status;
    }

    Request isend(int rank, int tag, LastingBuffer auto &&data) const {
        return Request(make<weft_request>(weft_isend, rank, tag, std::data(data), bytes(data)));
    }

    Request issend(int rank, int tag, LastingBuffer auto &&data) const {
        return Request(make<weft_request>(weft_issend, rank, tag, std::data(data), bytes(data)));
    }

    Request irecv(int rank, int tag, LastingBuffer auto &&data) const {
        return Request(make<weft_request>(weft_irecv, rank, tag, std::data(data), bytes(data)));
    }

    /// Waits for a message and describes it.
    [[nodiscard]] weft_status probe(int rank = WEFT_ANY_SOURCE, int tag = WEFT_ANY_TAG) const {
        weft_status status{};
        check(weft_probe(get(), rank, tag, nullptr, nullptr, &status));
        return status;
    }

    void barrier() const { check(weft_barrier(get(), nullptr)); }

    void bcast(LastingBuffer auto &&data, int root) const {
        check(weft_bcast(get(), std::data(data), bytes(data), root, nullptr));
    }

    /// In place.
    void allreduce(LastingBuffer auto &&data, weft_operator which) const {
        const weft_op *operation = op<std::remove_reference_t<decltype(*std::data(data))>>(which);
        check(
            weft_allreduce(get(), WEFT_IN_PLACE, std::data(data), std::size(data), operation, nullptr));
    }

    /// `all` has one part for each rank, and matters only at the root.
    void gather(const Buffer auto &part, LastingBuffer auto &&all, int root) const {
        if (rank() == root) { require_parts(bytes(part), bytes(all)); }
        check(weft_gather(get(), std::data(part), std::data(all), bytes(part), root, nullptr));
    }

    void scatter(const Buffer auto &all, LastingBuffer auto &&part, int root) const {
        if (rank() == root) { require_parts(bytes(part), bytes(all)); }
        check(weft_scatter(get(), std::data(all), std::data(part), bytes(part), root, nullptr));
    }

    void allgather(const Buffer auto &part, LastingBuffer auto &&all) const {
        require_parts(bytes(part), bytes(all));
        check(
            weft_allgather(get(), std::data(part), bytes(part), std::data(all), bytes(part), nullptr));
    }

private:
    static uint64_t bytes(const Buffer auto &data) { return std::span(data).size_bytes(); }

    void require_parts(uint64_t part, uint64_t all) const {
        if (all != part * static_cast<uint64_t>(size())) {
            throw Error(WEFT_ERR_ARGUMENT, "the buffer does not hold one part for each rank");
        }
    }

    template <class Handle> Handle *make(auto function, auto... arguments) const {
        Handle *made = nullptr;
        check(function(get(), arguments..., &made));
        return made;
    }

    struct Free {
        void operator()(weft_comm *handle) const {
            const bool finalized = weft_world() == nullptr;
            if (!finalized && handle != weft_world() && handle != weft_self()) {
                weft_comm_free(handle);
            }
        }
    };
    std::unique_ptr<weft_comm, Free> handle_;
};

inline Comm world() { return Comm(weft_world()); }
inline Comm self() { return Comm(weft_self()); }

/// Uninitialised elements from weft_alloc.
template <class T> class Memory {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    explicit Memory(size_t count) : count_(count) {
        if (count > SIZE_MAX / sizeof(T)) { throw std::bad_array_new_length(); }
        void *memory = nullptr;
        check(weft_alloc(count * sizeof(T), &memory));
        first_.reset(static_cast<T *>(memory));
    }

    [[nodiscard]] std::span<T> span() const { return {first_.get(), first_ ? count_ : 0}; }

private:
    struct Free {
        void operator()(T *memory) const { weft_free(memory); }
    };
    std::unique_ptr<T, Free> first_;
    size_t count_;
};

/// Elements of T that each member of a communicator opens to the others. All members construct and
/// destroy it together. When an exception is passing, the destructor leaves it to the end of the job.
template <class T> class Window {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    /// Allocates `count` elements here, which are zero.
    Window(const Comm &comm, size_t count, unsigned flags = 0) : rank_(comm.rank()) {
        if (count > SIZE_MAX / sizeof(T)) { throw std::bad_array_new_length(); }
        weft_window *made = nullptr;
        check(weft_window_allocate(comm.get(), count * sizeof(T), flags, &made));
        handle_.reset(made);
    }

    Window(const Comm &comm, std::span<T> memory) : rank_(comm.rank()) {
        weft_window *made = nullptr;
        check(weft_window_create(comm.get(), memory.data(), memory.size_bytes(), &made));
        handle_.reset(made);
    }

    [[nodiscard]] weft_window *get() const { return handle_.get(); }

    /// This member's elements.
    [[nodiscard]] std::span<T> span() const {
        return {static_cast<T *>(weft_window_base(get(), rank_)),
                weft_window_size(get(), rank_) / sizeof(T)};
    }

    /// These start an access at element `index`. Their spans are Weft's until a flush.
    void put(int rank, size_t index, std::span<const T> data) const {
        check(weft_put(get(), rank, offset(index), data.data(), data.size_bytes()));
    }

    void get(int rank, size_t index, std::span<T> result) const {
        check(weft_get(get(), rank, offset(index), result.data(), result.size_bytes()));
    }

    void accumulate(int rank, size_t index, std::span<const T> data, weft_operator which) const {
        check(weft_accumulate(get(), rank, offset(index), data.data(), nullptr, data.size(),
                              op<T>(which)));
    }

    /// These wait, and return the old value.
    T fetch_and_op(int rank, size_t index, T value, weft_operator which) const { // NOLINT(*-nodiscard)
        T old{};
        check(weft_accumulate(get(), rank, offset(index), &value, &old, 1, op<T>(which)));
        flush(rank);
        return old;
    }

    T compare_swap(int rank, size_t index, T expected, T desired) const { // NOLINT(*-nodiscard)
        T old{};
        check(weft_compare_swap(get(), rank, offset(index), &desired, &expected, &old, sizeof(T)));
        flush(rank);
        return old;
    }

    void flush(int rank = WEFT_ALL_RANKS) const { check(weft_flush(get(), rank)); }
    void flush_local(int rank = WEFT_ALL_RANKS) const { check(weft_flush_local(get(), rank)); }

    void lock(int rank, weft_lock_mode mode) const { check(weft_window_lock(get(), rank, mode)); }
    void unlock(int rank) const { check(weft_window_unlock(get(), rank)); }

private:
    /// An index that would wrap around lies outside every window.
    static uint64_t offset(size_t index) { return std::min(index, INT64_MAX / sizeof(T)) * sizeof(T); }

    struct Free {
        void operator()(weft_window *handle) const {
            if (std::uncaught_exceptions() == 0 && weft_world() != nullptr) {
                weft_window_free(handle);
            }
        }
    };

    std::unique_ptr<weft_window, Free> handle_;
    int rank_;
};

/// Membership of the job. When an exception is passing, the destructor does not finalize, which would
/// wait for ranks that wait for this one: they see this process end as a failure.
class Job {
public:
    explicit Job(weft_threads threads = WEFT_THREADS_SERIALIZED) { check(weft_init(threads)); }
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;

    ~Job() {
        if (std::uncaught_exceptions() > 0 || weft_world() == nullptr) { return; }
        if (weft_finalize() != WEFT_SUCCESS) { weft_abort(1, weft_error_message()); }
    }
};

} // namespace v1
} // namespace weft
