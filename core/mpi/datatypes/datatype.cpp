// Questions about datatypes, their life, and MPI_Pack.
#include "datatype.hpp"

#include "base/arguments.hpp"
#include "communicators/comm.hpp"
#include "point_to_point/status.hpp"

#include <cstring>

namespace weft::mpi {
namespace {

void Type_size(MPI_Datatype type, CountOut size) { size.set(Datatype::of(type).size); }

void Type_get_extent(MPI_Datatype type, CountOut lb, CountOut extent) {
    lb.set(Datatype::of(type).layout->lb);
    extent.set(Datatype::of(type).extent);
}

void Type_get_true_extent(MPI_Datatype type, CountOut lb, CountOut extent) {
    const Layout &layout = *Datatype::of(type).layout;
    lb.set(layout.true_lb);
    extent.set(layout.true_ub - layout.true_lb);
}

int64_t received_size(const MPI_Status *status) {
    if (!wanted(status)) { fail(MPI_ERR_ARG, "status is NULL or MPI_STATUS_IGNORE"); }
    return status_size(*status);
}

void Get_count(const MPI_Status *status, MPI_Datatype type, CountOut count) {
    const int64_t size = received_size(status), unit = Datatype::of(type).size;
    count.set(unit == 0 ? 0 : size % unit == 0 ? size / unit : int{MPI_UNDEFINED});
}

void Get_elements(const MPI_Status *status, MPI_Datatype type, CountOut count) {
    const int64_t elements = elements_in(*Datatype::of(type).layout, received_size(status));
    count.set(elements < 0 ? int{MPI_UNDEFINED} : elements);
}

void Status_set_elements(Out<MPI_Status> status, MPI_Datatype type, MPI_Count count) {
    const int64_t size =
        size_of_elements(*Datatype::of(type).layout, not_negative(count, "count", MPI_ERR_COUNT));
    set_hidden(*status, size, was_cancelled(*status));
}

void Type_commit(Out<MPI_Datatype> type) { Datatype::of(*type).commit(); }

void Type_free(Out<MPI_Datatype> handle) {
    Datatype &type = Datatype::of(*handle);
    if (type.predefined()) { fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed"); }
    if (type.handed_out() == 1) { delete_attributes(type); }
    type.take_back(MPI_ERR_TYPE);
    *handle = MPI_DATATYPE_NULL;
}

void Type_set_name(MPI_Datatype type, const char *name) {
    const Lock lock(shared_state);
    Datatype::of(type).name = not_null(name, "type_name");
}

void Type_get_name(MPI_Datatype type, char *name, Out<int> length) {
    const Lock lock(shared_state);
    *length = copy_text(type == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : Datatype::of(type).name, name,
                        MPI_MAX_OBJECT_NAME);
}

void Type_get_envelope(MPI_Datatype type, CountOut integers, CountOut addresses, CountOut counts,
                       CountOut types, Out<int> combiner) {
    const Contents &contents = Datatype::of(type).contents;
    integers.set(contents.integers.size());
    addresses.set(contents.addresses.size());
    counts.set(contents.counts.size());
    types.set(contents.types.size());
    *combiner = contents.combiner;
}

void refuse_large_counts(MPI_Datatype type) {
    if (!Datatype::of(type).contents.counts.empty()) {
        fail(MPI_ERR_TYPE, "datatype was made by a _c function, so only the _c form can decode it");
    }
}

void Type_get_envelope(MPI_Datatype type, CountOut integers, CountOut addresses, CountOut types,
                       Out<int> combiner) {
    refuse_large_counts(type);
    int none = 0;
    Type_get_envelope(type, integers, addresses, &none, types, combiner);
}

void Type_get_contents(MPI_Datatype type, MPI_Count max_integers, MPI_Count max_addresses,
                       MPI_Count max_counts, MPI_Count max_types, int *integers, MPI_Aint *addresses,
                       MPI_Count *counts, MPI_Datatype *types) {
    const Contents &contents = Datatype::of(type).contents;
    if (contents.combiner == MPI_COMBINER_NAMED) {
        fail(MPI_ERR_TYPE, "a named datatype has no contents");
    }
    if (max_integers < std::ssize(contents.integers) ||
        max_addresses < std::ssize(contents.addresses) || max_counts < std::ssize(contents.counts) ||
        max_types < std::ssize(contents.types)) {
        fail(MPI_ERR_ARG, "an array is shorter than MPI_Type_get_envelope says");
    }
    std::copy(contents.integers.begin(), contents.integers.end(), integers);
    std::copy(contents.addresses.begin(), contents.addresses.end(), addresses);
    std::copy(contents.counts.begin(), contents.counts.end(), counts);
    for (const Ref<Datatype> &old : contents.types) { *types++ = old->hand_out(); }
}

void Type_get_contents(MPI_Datatype type, int max_integers, int max_addresses, int max_types,
                       int *integers, MPI_Aint *addresses, MPI_Datatype *types) {
    refuse_large_counts(type);
    Type_get_contents(type, max_integers, max_addresses, 0, max_types, integers, addresses, nullptr,
                      types);
}

void Get_address(const void *location, Out<MPI_Aint> address) {
    *address = reinterpret_cast<MPI_Aint>(location);
}

// Unsigned, since an address may have its highest bit set.
MPI_Aint Aint_add(uintptr_t address, uintptr_t offset) { return address + offset; }
MPI_Aint Aint_diff(uintptr_t a, uintptr_t b) { return a - b; }

// ---- Packing. Packed data is the bytes alone, as they travel. ----

/// Advances `position` by `size`, and returns where it was.
void *claim(const void *packed, MPI_Count capacity, CountOut position, int64_t size) {
    const MPI_Count start = not_negative(position.get(), "position");
    if (size > not_negative(capacity, "the size of the packed buffer") - start) {
        fail(MPI_ERR_TRUNCATE, "%lld bytes at position %lld do not fit in %lld",
             static_cast<long long>(size), static_cast<long long>(start),
             static_cast<long long>(capacity));
    }
    position.set(start + size);
    return Buffer(packed, size, MPI_BYTE).size == 0
               ? nullptr
               : const_cast<char *>(static_cast<const char *>(packed)) + start;
}

void Pack(const void *data, MPI_Count count, MPI_Datatype type, void *packed, MPI_Count capacity,
          CountOut position, MPI_Comm comm) {
    Comm::of(comm);
    const Buffer buffer(data, count, type);
    buffer.pack_to(claim(packed, capacity, position, buffer.size));
}

void Unpack(const void *packed, MPI_Count capacity, CountOut position, void *data, MPI_Count count,
            MPI_Datatype type, MPI_Comm comm) {
    Comm::of(comm);
    const Buffer buffer(data, count, type);
    buffer.unpack_from(claim(packed, capacity, position, buffer.size));
}

void Pack_size(MPI_Count count, MPI_Datatype type, MPI_Comm comm, CountOut size) {
    Comm::of(comm);
    size.set(checked_product(not_negative(count, "count", MPI_ERR_COUNT), Datatype::of(type).size));
}

int64_t external_size(const char *format, MPI_Count count, const Datatype &type) {
    if (strcmp(not_null(format, "datarep"), "external32") != 0) {
        fail(MPI_ERR_UNSUPPORTED_DATAREP, "datarep is \"%s\", not \"external32\"", format);
    }
    return checked_product(not_negative(count, "count", MPI_ERR_COUNT), type.layout->external_size);
}

void Pack_external(const char *format, const void *data, MPI_Count count, MPI_Datatype type,
                   void *packed, MPI_Count capacity, CountOut position) {
    const Buffer buffer(data, count, type);
    pack_external(*buffer.type->layout, buffer.address, count,
                  claim(packed, capacity, position, external_size(format, count, *buffer.type)));
}

void Unpack_external(const char *format, const void *packed, MPI_Count capacity, CountOut position,
                     void *data, MPI_Count count, MPI_Datatype type) {
    const Buffer buffer(data, count, type);
    unpack_external(*buffer.type->layout, buffer.address, count,
                    claim(packed, capacity, position, external_size(format, count, *buffer.type)));
}

void Pack_external_size(const char *format, MPI_Count count, MPI_Datatype type, CountOut size) {
    size.set(external_size(format, count, Datatype::of(type)));
}

} // namespace

Datatype::Datatype(LayoutPtr shape, Contents made_by)
    : size(shape->size), extent(shape->extent()), true_lb(shape->true_lb),
      contiguous_up_to(shape->contiguous(2) || size == 0 ? INT64_MAX : shape->dense),
      layout(std::move(shape)), contents(std::move(made_by)) {
    if (!contents.types.empty()) { uniform = contents.types[0]->uniform; }
    for (const Ref<Datatype> &old : contents.types) {
        if (old->uniform != uniform) { uniform = nullptr; }
    }
}

Buffer::Buffer(const void *data, int64_t count, Datatype &type)
    : address(reinterpret_cast<Address>(data)), count(count), type(&type) {
    if (not_negative(count, "count", MPI_ERR_COUNT) == 0 || type.size == 0) { return; }
    int64_t reach = 0;
    if (__builtin_mul_overflow(count, type.size, &size) || size > address_space ||
        __builtin_mul_overflow(count - 1, type.extent, &reach) || reach > address_space ||
        reach < -address_space) [[unlikely]] {
        fail(MPI_ERR_COUNT, "count is %lld, which with size %lld and extent %lld is beyond all memory",
             static_cast<long long>(count), static_cast<long long>(type.size),
             static_cast<long long>(type.extent));
    }
    if (!data && type.true_lb == 0) [[unlikely]] { fail(MPI_ERR_BUFFER, "the buffer is NULL"); }
    if (data == MPI_IN_PLACE) [[unlikely]] { fail(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed here"); }
}

void Buffer::shorten(int64_t length) {
    if (length > size) {
        fail(MPI_ERR_TRUNCATE, "%lld bytes are sent to a place for %lld",
             static_cast<long long>(length), static_cast<long long>(size));
    }
    size = length;
}

} // namespace weft::mpi

#include "datatypes/datatype.inc"
