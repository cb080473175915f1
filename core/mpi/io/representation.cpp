#include "representation.hpp"

#include "datatypes/derived_types.hpp"
#include "file.hpp"

#include <cstring>
#include <list>

namespace weft::mpi {
namespace {

std::list<Representation> &representations() {
    static auto &all = *new std::list<Representation>{{"native", Representation::Form::native},
                                                      {"internal", Representation::Form::native},
                                                      {"external32", Representation::Form::external32}};
    return all;
}

const Representation *find_representation(std::string_view name) {
    const auto found = std::ranges::find(representations(), name, &Representation::name);
    return found != representations().end() ? &*found : nullptr;
}

template <class Function> Representation::Conversion conversion_by(Function *function, void *state) {
    if (!function) { return {}; }
    return [=](void *buffer, MPI_Datatype type, int64_t count, void *stored, int64_t position) {
        return function(buffer, type, count, stored, position, state);
    };
}

template <class Function>
void Register_datarep(const char *name, Function *read, Function *write,
                      MPI_Datarep_extent_function *extent, void *state) {
    if (strlen(not_null(name, "datarep")) > MPI_MAX_DATAREP_STRING || !*name) {
        fail(MPI_ERR_ARG, "datarep must have 1 to %d characters", MPI_MAX_DATAREP_STRING);
    }
    not_null(extent, "dtype_file_extent_fn");
    const Lock lock(shared_state);
    if (find_representation(name)) { fail(MPI_ERR_DUP_DATAREP, "datarep \"%s\" exists already", name); }
    representations().push_back({name, Representation::Form::registered, conversion_by(read, state),
                                 conversion_by(write, state), [=](MPI_Datatype type, MPI_Aint *size) {
                                     return extent(type, size, state);
                                 }});
}

} // namespace

const Representation &Representation::named(const char *name) {
    const Lock lock(shared_state);
    const Representation *found = find_representation(not_null(name, "datarep"));
    if (!found) { fail(MPI_ERR_UNSUPPORTED_DATAREP, "datarep \"%s\" has not been registered", name); }
    return *found;
}

Ref<Datatype> Representation::stored(Datatype &type) const {
    if (form == Representation::Form::native || type.size == 0) { return &type; }
    if (!type.contents.types.empty()) {
        return remake(type.contents, [&](Datatype &old) { return stored(old); });
    }
    MPI_Aint size = type.layout->external_size;
    if (form == Representation::Form::registered &&
        (extent(type.handle, &size) != MPI_SUCCESS || size <= 0)) {
        fail(MPI_ERR_CONVERSION, "the extent function of \"%s\" failed for %s", name.c_str(),
             type.name.c_str());
    }
    return new Datatype(basic_layout(size, 1, {}), {});
}

Converter::Converter(const Representation &representation, const Buffer &buffer)
    : representation_(representation), buffer_(buffer) {
    if (representation.form == Representation::Form::native || buffer.size == 0) { return; }
    const Datatype *element = buffer.type->uniform;
    unit_ = element && element->layout->parts.empty() ? element : buffer.type;
    unit_size = unit_->size;
    stored_size = representation.stored(const_cast<Datatype &>(*unit_))->size;
}

void Converter::call(const Representation::Conversion &conversion, int64_t first, int64_t count,
                     char *stored) const {
    // A pair of a value and an index is one item.
    const Datatype *element = unit_->uniform;
    const int64_t items = element ? unit_size / element->size : unit_->layout->elements;
    const int code = conversion(reinterpret_cast<void *>(buffer_.address), buffer_.type->handle,
                                count * items, stored, first * items);
    if (code != MPI_SUCCESS) {
        fail(MPI_ERR_CONVERSION, "a conversion function of \"%s\" returned %d",
             representation_.name.c_str(), code);
    }
}

void Converter::store(int64_t first, int64_t count, char *stored) const {
    const Layout &layout = *buffer_.type->layout;
    if (representation_.write) { return call(representation_.write, first, count, stored); }
    if (representation_.form != Representation::Form::external32) {
        if (stored_size != unit_size) {
            fail(MPI_ERR_CONVERSION, "the sizes differ, but nothing converts them");
        }
        return pack(layout, buffer_.address, first * unit_size, stored, count * unit_size);
    }
    if (unit_ == buffer_.type) {
        return pack_external(layout, buffer_.address + first * layout.extent(), count, stored);
    }
    const Bytes elements = allocate(count * unit_size);
    pack(layout, buffer_.address, first * unit_size, elements.get(), count * unit_size);
    pack_external(*unit_->layout, bits(elements.get()), count, stored);
}

void Converter::load(int64_t first, int64_t count, char *stored) const {
    const Layout &layout = *buffer_.type->layout;
    if (representation_.read) { return call(representation_.read, first, count, stored); }
    if (representation_.form != Representation::Form::external32) {
        if (stored_size != unit_size) {
            fail(MPI_ERR_CONVERSION, "the sizes differ, but nothing converts them");
        }
        return unpack(layout, buffer_.address, first * unit_size, stored, count * unit_size);
    }
    if (unit_ == buffer_.type) {
        return unpack_external(layout, buffer_.address + first * layout.extent(), count, stored);
    }
    const Bytes elements = allocate(count * unit_size);
    unpack_external(*unit_->layout, bits(elements.get()), count, stored);
    unpack(layout, buffer_.address, first * unit_size, elements.get(), count * unit_size);
}

} // namespace weft::mpi

#include "io/representation.inc"
