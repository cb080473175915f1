// What stands behind a handle.
#pragma once

#include "error.hpp"
#include "handle_table.hpp"

#include <cassert>
#include <utility>

namespace weft::mpi {

/// Each kind has its own range of handles, clear of all ABIs' constants. So a stray or mixed-up handle
/// is an error, never a wild pointer.
enum class Kind { comm, errhandler, group, info, key, message, op, request, type, file, session, win };

constexpr uintptr_t first_handle(Kind kind) {
    return 0x70000000 + static_cast<uintptr_t>(kind) * HandleTable::limit;
}

/// Keeps an object alive, as an operation under way must after the program has freed the handle.
template <class T> class Ref {
public:
    Ref() = default;
    Ref(T *object) : object_(object) {
        if (object) { object->retain(); }
    }
    Ref(const Ref &other) : Ref(other.object_) {}
    Ref &operator=(Ref other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Ref() {
        if (object_) { object_->release(); }
    }

    T *operator->() const { return object_; }
    operator T *() const { return object_; }

private:
    T *object_ = nullptr;
};

template <class T, class HandleType, Kind object_kind> class Object {
public:
    using Handle = HandleType;
    static constexpr Kind kind = object_kind;

    Handle handle;

    ~Object() { table.remove(index_); }

    /// The object of a handle that is not predefined, or null.
    static T *find(Handle handle) {
        return static_cast<T *>(static_cast<Object *>(table.find(bits(handle) - first_handle(kind))));
    }

    /// Makes it last for ever.
    T *predefine(Handle constant) {
        handle = constant;
        predefined_ = true;
        return static_cast<T *>(this);
    }
    bool predefined() const { return predefined_; }

    /// Gives the program a handle, which it has to free.
    Handle hand_out() {
        ++handed_out_;
        retain();
        return handle;
    }
    int handed_out() const { return handed_out_; }

    /// The program frees a handle. `code` is the error class for one that it does not hold.
    void take_back(int code) {
        if (predefined_) { return; }
        if (handed_out_ == 0) { fail(code, "the handle was already freed"); }
        --handed_out_;
        release();
    }

    void retain() {
        if (!predefined_) { ++references_; }
    }
    void release() {
        assert(predefined_ || references_ > 0);
        if (!predefined_ && --references_ == 0) { destroy(); }
    }

private:
    friend T;
    Object() : index_(table.add(this)) { handle = from_bits<Handle>(first_handle(kind) + index_); }

    [[gnu::noinline]] void destroy() { delete static_cast<T *>(this); }

    static inline constinit HandleTable table;
    uint32_t index_;
    bool predefined_ = false;
    std::atomic<int> references_ = 0;
    std::atomic<int> handed_out_ = 0;
};

/// The predefined objects of a kind. Most are in the slot of their handle, and the rest follow it.
template <class T> class Predefined {
public:
    T *add(T *object) {
        uint8_t slot = slot_of(object->handle);
        while (slots_[slot]) { ++slot; }
        return slots_[slot] = object;
    }

    /// Any object of the kind, or null.
    template <class Handle> T *find(Handle handle) const {
        T *object = slots_[slot_of(handle)];
        if (object && object->handle == handle) [[likely]] { return object; }
        if ((object = T::Object::find(handle))) { return object; }
        return search(handle);
    }

private:
    template <class Handle> [[gnu::noinline]] T *search(Handle handle) const {
        uint8_t slot = slot_of(handle);
        while (slots_[slot] && slots_[slot]->handle != handle) { ++slot; }
        return slots_[slot];
    }

    T *slots_[256] = {};
};

/// Says why `handle` is not `what`, such as "a group".
[[noreturn, gnu::cold]] void fail_handle(int code, const char *what, uintptr_t handle, uintptr_t null);

} // namespace weft::mpi
