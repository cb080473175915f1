#include "attribute.hpp"

#include "comm.hpp"
#include "datatype.hpp"
#include "entry.hpp"

namespace weft::mpi {
namespace {

using Type = Datatype; // As the tables call it.

template <class T> using OnCopy = int (*)(decltype(T::handle), int, void *, void *, void *, int *);
template <class T> using OnDelete = int (*)(decltype(T::handle), int, void *, void *);
template <class T> constexpr Kind kind_of = std::is_same_v<T, Comm> ? Kind::comm : Kind::type;

template <class T> Key &key_for(int handle) {
    Key *key = Key::find(handle);
    if (!key || key->kind != kind_of<T>) {
        fail(MPI_ERR_KEYVAL, "keyval %#x was not created for this kind of object", handle);
    }
    return *key;
}

/// Its `key` is null if there is none.
Attribute find_attribute(const std::vector<Attribute> &attributes, const Key &key) {
    const Lock lock(shared_state);
    for (const Attribute &attribute : attributes) {
        if (attribute.key == &key) { return attribute; }
    }
    return {};
}

/// The callback may change the object's attributes, so nothing refers into their list meanwhile.
template <class T> void remove_attribute(T &object, const Attribute &attribute) {
    const Key *key = attribute.key;
    if (!key) { return; }
    if (const auto on_delete = reinterpret_cast<OnDelete<T>>(key->on_delete)) {
        check_callback(on_delete(object.handle, key->handle, attribute.value, key->state), "delete");
    }
    const Lock lock(shared_state);
    std::erase_if(object.attributes, [&](const Attribute &other) { return other.key == key; });
}

/// Whether `key` is one of MPI's own. `value` is then null if it is not set.
bool predefined_attribute(int key, const int *&value) {
    static const int tag_limit = INT_MAX, no_host = MPI_PROC_NULL, all = MPI_ANY_SOURCE, no = 0;
    static const int universe = weft_universe_size(), program = weft_program_index();
    switch (key) {
    case MPI_TAG_UB: value = &tag_limit; return true;
    case MPI_HOST: value = &no_host; return true;
    case MPI_IO: value = &all; return true;
    case MPI_WTIME_IS_GLOBAL: value = &no; return true;
    case MPI_UNIVERSE_SIZE: value = universe > 0 ? &universe : nullptr; return true;
    case MPI_APPNUM: value = &program; return true;
    case MPI_LASTUSEDCODE: value = &last_error_code; return true;
    default: return false;
    }
}

template <class T>
void create_key(OnCopy<T> on_copy, OnDelete<T> on_delete, Out<int> handle, void *state) {
    auto *key = new Key;
    key->kind = kind_of<T>;
    key->on_copy = reinterpret_cast<Key::Callback>(on_copy);
    key->on_delete = reinterpret_cast<Key::Callback>(on_delete);
    key->state = state;
    *handle = key->hand_out();
}

template <class T> void free_key(Out<int> handle) {
    // Libraries free a key from each attribute's delete callback, so again is no error while it is in
    // use.
    if (Key &key = key_for<T>(*handle); key.handed_out() > 0) { key.take_back(MPI_ERR_KEYVAL); }
    *handle = MPI_KEYVAL_INVALID;
}

template <class T> void set_attribute(decltype(T::handle) handle, int key_handle, void *value) {
    T &object = T::of(handle);
    const Ref<Key> key = &key_for<T>(key_handle);
    remove_attribute(object, find_attribute(object.attributes, *key));
    const Lock lock(shared_state);
    object.attributes.push_back({key, value});
}

template <class T>
void get_attribute(decltype(T::handle) handle, int key, void *value, Out<int> found) {
    const T &object = T::of(handle);
    not_null(value, "attribute_val");
    if (const int *own = nullptr; kind_of<T> == Kind::comm && predefined_attribute(key, own)) {
        if ((*found = own != nullptr)) { *static_cast<const int **>(value) = own; }
        return;
    }
    const Attribute attribute = find_attribute(object.attributes, key_for<T>(key));
    if ((*found = attribute.key != nullptr)) { *static_cast<void **>(value) = attribute.value; }
}

template <class T> void delete_attribute(decltype(T::handle) handle, int key) {
    T &object = T::of(handle);
    remove_attribute(object, find_attribute(object.attributes, key_for<T>(key)));
}

} // namespace

template <class T> void copy_attributes(T &from, T &to) {
    std::vector<Attribute> originals;
    {
        const Lock lock(shared_state);
        originals = from.attributes;
    }
    for (const auto &[key, value] : originals) {
        if (!key->on_copy) { continue; }
        void *copy = value;
        int keep = 1;
        // In the standard ABI, the DUP_FN constants are not functions.
        if (key->on_copy != reinterpret_cast<Key::Callback>(MPI_COMM_DUP_FN)) {
            const auto on_copy = reinterpret_cast<OnCopy<T>>(key->on_copy);
            const int code = on_copy(from.handle, key->handle, key->state, value, &copy, &keep);
            if (code != MPI_SUCCESS) { delete_attributes(to); }
            check_callback(code, "copy");
        }
        if (keep) { to.attributes.push_back({key, copy}); }
    }
}

template <class T> void delete_attributes(T &object) {
    while (!object.attributes.empty()) {
        remove_attribute(object, Attribute(object.attributes.back()));
    }
}

template void copy_attributes(Comm &, Comm &);
template void copy_attributes(Datatype &, Datatype &);
template void delete_attributes(Comm &);
template void delete_attributes(Datatype &);

WEFT_MPI_ATTRIBUTES

} // namespace weft::mpi
