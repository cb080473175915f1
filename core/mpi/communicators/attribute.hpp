// Values that a program caches on any kind of object. A class `T` has them if it is an Object with `of`
// and a member `Attributes attributes`. It may answer for MPI's own keys in `predefined_attribute`, as
// Comm does. The templates serve its functions in the table.
#pragma once

#include "base/arguments.hpp"
#include "base/object.hpp"

#include <functional>
#include <list>
#include <optional>
#include <unordered_map>

namespace weft::mpi {

struct Key : Object<Key, int, Kind::key> {
    Kind serves{};

    /// The program's functions, behind whatever their language needs. Either may be empty.
    std::function<int(uintptr_t object, int key, void *value, void **copy, int *keep)> on_copy;
    std::function<int(uintptr_t object, int key, void *value)> on_delete;

    static Key &of(int handle, Kind object_kind);
};

struct Attribute {
    Ref<Key> key;
    void *value = nullptr;
};

/// Those of one object, whose handle is `object`. Its callbacks may change them at any point.
class Attributes {
public:
    Attributes() = default;
    Attributes(const Attributes &) = delete;

    std::optional<Attribute> find(const Key &key) const;
    void set(uintptr_t object, const Attribute &attribute);
    void remove(uintptr_t object, const Key &key);

    /// Runs the copy callbacks, for the new object `copy`.
    void copy_to(uintptr_t object, Attributes &copies, uintptr_t copy) const;

    /// Runs the delete callbacks, the latest attribute's first.
    void clear(uintptr_t object);

private:
    std::optional<Attribute> latest() const;

    std::list<Attribute> in_order_;
    std::unordered_map<const Key *, std::list<Attribute>::iterator> by_key_;
};

template <class T> void copy_attributes(const T &from, T &to) {
    from.attributes.copy_to(bits(from.handle), to.attributes, bits(to.handle));
}

template <class T> void delete_attributes(T &object) { object.attributes.clear(bits(object.handle)); }

/// The copy callback of the DUP_FN constants, which in the standard ABI are not functions.
int copy_same_value(uintptr_t object, int key, void *value, void **copy, int *keep);

template <class T, class Handle = typename T::Handle>
void create_key(int (*on_copy)(Handle, int, void *, void *, void *, int *),
                int (*on_delete)(Handle, int, void *, void *), Out<int> result, void *state) {
    const Ref<Key> made = new Key;
    made->serves = T::kind;
    if (bits(on_copy) == bits(MPI_COMM_DUP_FN)) {
        made->on_copy = copy_same_value;
    } else if (on_copy) {
        made->on_copy = [=](uintptr_t object, int key, void *value, void **copy, int *keep) {
            return on_copy(from_bits<Handle>(object), key, state, value, copy, keep);
        };
    }
    if (on_delete) {
        made->on_delete = [=](uintptr_t object, int key, void *value) {
            return on_delete(from_bits<Handle>(object), key, value, state);
        };
    }
    *result = made->hand_out();
}

template <class T> void free_key(Out<int> handle) {
    // Libraries free a key from each attribute's delete callback, so again is no error while it is in
    // use.
    if (Key &key = Key::of(*handle, T::kind); key.handed_out() > 0) { key.take_back(MPI_ERR_KEYVAL); }
    *handle = MPI_KEYVAL_INVALID;
}

template <class T> void set_attribute(typename T::Handle handle, int key, void *value) {
    T::of(handle).attributes.set(bits(handle), {&Key::of(key, T::kind), value});
}

template <class T>
void get_attribute(typename T::Handle handle, int key, void *result, Out<int> found) {
    const T &object = T::of(handle);
    not_null(result, "attribute_val");
    std::optional<void *> value;
    bool predefined = false;
    if constexpr (requires { object.predefined_attribute(key, value); }) {
        predefined = object.predefined_attribute(key, value);
    }
    if (!predefined) {
        if (const auto own = object.attributes.find(Key::of(key, T::kind))) { value = own->value; }
    }
    *found = value.has_value();
    if (value) { *static_cast<void **>(result) = *value; }
}

template <class T> void delete_attribute(typename T::Handle handle, int key) {
    T::of(handle).attributes.remove(bits(handle), Key::of(key, T::kind));
}

} // namespace weft::mpi
