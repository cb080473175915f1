#include "attribute.hpp"

#include "comm.hpp"

namespace weft::mpi {

Key &Key::of(int handle, Kind object_kind) {
    Key *key = find(handle);
    if (!key || key->serves != object_kind) {
        fail(MPI_ERR_KEYVAL, "keyval %#x was not created for this kind of object", handle);
    }
    return *key;
}

int key_in_c(int key, [[maybe_unused]] ValueForm &form) {
#ifdef WEFT_MPICH_ABI
    if (key >> 26 == MPI_TAG_UB >> 26 && key % 2 == 0) {
        form = ValueForm::address;
        return key - 1;
    }
#endif
    return key;
}

void *predefined_in_fortran(int key, void *value) {
    if (key == MPI_WIN_BASE) { return value; }
    return from_bits<void *>(key == MPI_WIN_SIZE ? *static_cast<MPI_Aint *>(value)
                                                 : *static_cast<int *>(value));
}

std::optional<Attribute> Attributes::find(const Key &key) const {
    const Lock lock(shared_state);
    const auto found = by_key_.find(&key);
    if (found == by_key_.end()) { return {}; }
    return *found->second;
}

std::optional<Attribute> Attributes::latest() const {
    const Lock lock(shared_state);
    assert(in_order_.size() == by_key_.size());
    if (in_order_.empty()) { return {}; }
    return in_order_.back();
}

void Attributes::set(uintptr_t object, const Attribute &attribute) {
    remove(object, *attribute.key);
    const Lock lock(shared_state);
    const auto place = in_order_.insert(in_order_.end(), attribute);
    place->narrow = static_cast<int>(bits(place->value));
    place->seen_from_c = place->form == ValueForm::pointer   ? place->value
                         : place->form == ValueForm::integer ? static_cast<void *>(&place->narrow)
                                                             : &place->value;
    const auto [entry, is_new] = by_key_.try_emplace(attribute.key, place);
    // Another thread may have set it meanwhile.
    if (!is_new) { in_order_.erase(std::exchange(entry->second, place)); }
}

void Attributes::remove(uintptr_t object, const Key &key) {
    const std::optional<Attribute> old = find(key); // It keeps the key alive.
    if (!old) { return; }
    if (key.on_delete) { check_callback(key.on_delete(object, *old), "delete"); }
    const Lock lock(shared_state);
    if (const auto entry = by_key_.extract(&key)) { in_order_.erase(entry.mapped()); }
}

void Attributes::copy_to(uintptr_t object, Attributes &copies, uintptr_t copy) const {
    std::list<Attribute> originals;
    {
        const Lock lock(shared_state);
        originals = in_order_;
    }
    for (const Attribute &original : originals) {
        const Key &key = *original.key;
        if (!key.on_copy) { continue; }
        Attribute attribute = original;
        int keep = 1;
        const int code = key.on_copy(object, attribute, &keep);
        if (code != MPI_SUCCESS) { copies.clear(copy); }
        check_callback(code, "copy");
        if (keep) { copies.set(copy, attribute); }
    }
}

void Attributes::clear(uintptr_t object) {
    while (const std::optional<Attribute> attribute = latest()) { remove(object, *attribute->key); }
}

bool Comm::predefined_attribute(int key, std::optional<void *> &value) const {
    static int tag_limit = INT_MAX, no_host = MPI_PROC_NULL, all = MPI_ANY_SOURCE, no = 0;
    static int universe = weft_universe_size(), program = weft_program_index();
    switch (key) {
    case MPI_TAG_UB: value = &tag_limit; return true;
    case MPI_HOST: value = &no_host; return true;
    case MPI_IO: value = &all; return true;
    case MPI_WTIME_IS_GLOBAL: value = &no; return true;
    case MPI_APPNUM: value = &program; return true;
    case MPI_LASTUSEDCODE: value = &last_error_code; return true;
    case MPI_UNIVERSE_SIZE:
        if (universe > 0) { value = &universe; }
        return true;
    default: return false;
    }
}

} // namespace weft::mpi

#include "communicators/attribute.inc"
