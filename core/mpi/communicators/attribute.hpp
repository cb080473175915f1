// Values that a program caches on any kind of object. A class `T` has them if it is an Object with `of`
// and a member `Attributes attributes`. It may answer for MPI's own keys in `predefined_attribute`, as
// Comm does. The templates serve its functions in the table.
#pragma once

#include "base/arguments.hpp"
#include "base/bindings.hpp"
#include "base/object.hpp"

#include <functional>
#include <list>
#include <optional>
#include <unordered_map>

namespace weft::mpi {

struct Attribute;

struct Key : Object<Key, int, Kind::key> {
    Kind serves{};

    /// The program's functions, behind whatever their language needs. Either may be empty. `copy`
    /// starts as the original.
    std::function<int(uintptr_t object, Attribute &copy, int *keep)> on_copy;
    std::function<int(uintptr_t object, const Attribute &)> on_delete;

    /// As the program gave them, for a binding that then asks to call them itself.
    struct {
        void (*on_copy)(), (*on_delete)();
        void *state;
        int (*integer_of)(uintptr_t object);
    } given{};

    static Key &of(int handle, Kind object_kind);
};

struct Attribute {
    Ref<Key> key;
    void *value = nullptr;
    ValueForm form = ValueForm::pointer;

    void *seen_from_c = nullptr; ///< C gets a pointer to a number that Fortran set.
    int narrow = 0;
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

template <class T, class Handle = typename T::Handle>
void create_key(int (*on_copy)(Handle, int, void *, void *, void *, int *),
                int (*on_delete)(Handle, int, void *, void *), Out<int> result, void *state) {
    const Ref<Key> made = new Key;
    made->serves = T::kind;
    made->given = {reinterpret_cast<void (*)()>(on_copy), reinterpret_cast<void (*)()>(on_delete),
                   state, [](uintptr_t object) { return to_integer(from_bits<Handle>(object)); }};
    // In the standard ABI, this constant is not a function.
    if (bits(on_copy) == bits(MPI_COMM_DUP_FN)) {
        made->on_copy = [](uintptr_t, Attribute &, int *) -> int { return MPI_SUCCESS; };
    } else if (on_copy) {
        made->on_copy = [=](uintptr_t object, Attribute &copy, int *keep) {
            void *value = copy.seen_from_c;
            const int code = on_copy(from_bits<Handle>(object), copy.key->handle, state,
                                     copy.seen_from_c, &value, keep);
            if (value != copy.seen_from_c) { copy = {copy.key, value}; }
            return code;
        };
    }
    if (on_delete) {
        made->on_delete = [=](uintptr_t object, const Attribute &attribute) {
            return on_delete(from_bits<Handle>(object), attribute.key->handle, attribute.seen_from_c,
                             state);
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

template <class T> void set_attribute(typename T::Handle handle, int key, void *value, int form = 0) {
    T::of(handle).attributes.set(bits(handle), {&Key::of(key, T::kind), value, ValueForm{form}});
}

/// The key for C, if `key` is a predefined one of Fortran's that differs from it. Then `form` is
/// Fortran's.
int key_in_c(int key, ValueForm &form);

/// Fortran gets the number that C gets a pointer to.
void *predefined_in_fortran(int key, void *value);

template <class T>
void get_attribute(typename T::Handle handle, int key, void *result, Out<int> found, int wanted = 0) {
    const T &object = T::of(handle);
    not_null(result, "attribute_val");
    ValueForm form{wanted};
    key = key_in_c(key, form);
    std::optional<void *> value;
    bool predefined = false;
    if constexpr (requires { object.predefined_attribute(key, value); }) {
        predefined = object.predefined_attribute(key, value);
    }
    if (predefined) {
        if (value && form != ValueForm::pointer) { value = predefined_in_fortran(key, *value); }
    } else if (const auto own = object.attributes.find(Key::of(key, T::kind))) {
        value = form == ValueForm::pointer ? own->seen_from_c : own->value;
    }
    *found = value.has_value();
    if (value) { *static_cast<void **>(result) = *value; }
}

template <class T> void delete_attribute(typename T::Handle handle, int key) {
    T::of(handle).attributes.remove(bits(handle), Key::of(key, T::kind));
}

} // namespace weft::mpi
