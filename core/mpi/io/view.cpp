// Views, and the file pointers that move in them.
#include "file.hpp"

namespace weft::mpi {
namespace {

bool fits_its_extent(const Layout &layout) {
    return layout.extent() >= layout.true_ub - layout.true_lb;
}

bool ascends(const Layout &layout) {
    if (layout.dense) { return true; }
    const Layout *checked = nullptr;
    int64_t end = layout.true_lb;
    for (const Part &part : layout.parts) {
        const Layout &element = *part.element;
        if (part.offset + element.true_lb < end || (part.count > 1 && !fits_its_extent(element))) {
            return false;
        }
        if (std::exchange(checked, &element) != &element && !ascends(element)) { return false; }
        end = part.offset + (part.count - 1) * element.extent() + element.true_ub;
    }
    return layout.repeats == 1 || layout.stride >= end - layout.true_lb;
}

/// The end of the file, in etypes. One that the file holds only in part counts.
int64_t end_of(const File &file) {
    const View &view = *file.view;
    const int64_t size = file.storage.size(), extent = view.tile->extent();
    if (view.tile->size == 0) { return 0; }
    const int64_t beyond = checked_product(extent > 0 ? size / extent + 1 : 1, view.tile->size);
    return (view.position_of(size, 0, beyond) + view.etype_size - 1) / view.etype_size;
}

int64_t sought(const File &file, int64_t current, int64_t distance, int whence) {
    if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END) {
        fail(MPI_ERR_ARG, "whence is %d", whence);
    }
    const int64_t from = whence == MPI_SEEK_SET ? 0 : whence == MPI_SEEK_CUR ? current : end_of(file);
    return not_negative(checked_sum(from, distance), "the new position");
}

int64_t byte_offset(const View &view, int64_t etypes) {
    const int64_t position = checked_product(not_negative(etypes, "offset"), view.etype_size);
    view.check_reach(position);
    return view.offset_of(position);
}

void File_set_view(MPI_File handle, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
                   const char *representation, MPI_Info info) {
    File &file = File::of(handle);
    const bool sequential = file.mode & MPI_MODE_SEQUENTIAL;
    if (sequential) { check(weft_barrier(file.comm.native(), nullptr)); }
    std::shared_ptr<const View> view;
    const bool pointer_was_used = together(file.comm.native(), [&] {
        file.require_no_split_call();
        if (sequential != (displacement == MPI_DISPLACEMENT_CURRENT)) {
            fail(MPI_ERR_ARG,
                 "disp must be MPI_DISPLACEMENT_CURRENT with MPI_MODE_SEQUENTIAL, and only then");
        }
        if (sequential) { displacement = byte_offset(*file.view, file.advance_shared(0)); }
        view =
            std::make_shared<View>(not_negative(displacement, "disp"), Datatype::usable(etype),
                                   Datatype::usable(filetype), Representation::named(representation));
        file.take_hints(Hints::of(info));
        return file.used_shared_pointer.load();
    });
    file.view = std::move(view);
    file.pointer = 0;
    if (!pointer_was_used) { return; }
    together(file.comm.native(), [&] {
        if (file.rank == 0) { file.set_shared(0); }
        file.used_shared_pointer = false;
    });
}

void File_get_view(MPI_File handle, Out<MPI_Offset> displacement, Out<MPI_Datatype> etype,
                   Out<MPI_Datatype> filetype, char *representation) {
    const View &view = *File::of(handle).view;
    copy_text(view.representation.name, representation, MPI_MAX_DATAREP_STRING);
    *displacement = view.displacement;
    *etype = view.etype->hand_out();
    *filetype = view.filetype->hand_out();
}

void File_get_type_extent(MPI_File file, MPI_Datatype type, CountOut extent) {
    extent.set(File::of(file).view->representation.stored(Datatype::of(type))->extent);
}

void File_seek(MPI_File handle, MPI_Offset distance, int whence) {
    File &file = File::seekable(handle);
    file.pointer = sought(file, file.pointer, distance, whence);
}

void File_seek_shared(MPI_File handle, MPI_Offset distance, int whence) {
    File &file = File::seekable(handle);
    check(weft_barrier(file.comm.native(), nullptr));
    together(file.comm.native(), [&] {
        if (file.rank == 0) { file.set_shared(sought(file, file.advance_shared(0), distance, whence)); }
    });
}

void File_get_position(MPI_File file, Out<MPI_Offset> position) {
    *position = File::seekable(file).pointer;
}

void File_get_position_shared(MPI_File file, Out<MPI_Offset> position) {
    *position = File::seekable(file).advance_shared(0);
}

void File_get_byte_offset(MPI_File file, MPI_Offset etypes, Out<MPI_Offset> offset) {
    *offset = byte_offset(*File::of(file).view, etypes);
}

} // namespace

View::View(int64_t start, Datatype &element, Datatype &pattern, const Representation &format)
    : displacement(start), etype(&element), filetype(&pattern), representation(format),
      etype_size(format.stored(element)->size), tile(format.stored(pattern)->layout),
      ascending(ascends(*tile)) {
    if (etype_size == 0 || tile->size % etype_size != 0) {
        fail(MPI_ERR_ARG, "filetype has %lld bytes, and so is not made of etypes of %lld",
             static_cast<long long>(tile->size), static_cast<long long>(etype_size));
    }
    if (tile->size > 0 && (tile->true_lb < 0 || tile->extent() < 0)) {
        fail(MPI_ERR_TYPE, "filetype has a negative displacement or extent");
    }
    ascending &= fits_its_extent(*tile);
}

void View::check_reach(int64_t position) const {
    if (tile->size == 0) { return; }
    checked_sum(checked_sum(displacement, tile->true_ub),
                checked_product(position / tile->size, tile->extent()));
}

int64_t View::offset_of(int64_t position) const {
    if (tile->size == 0) { return displacement; }
    std::vector<weft_block> runs;
    list(position, 1, runs, 1);
    return runs[0].offset;
}

int64_t View::position_of(int64_t offset, int64_t low, int64_t high) const {
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        offset_of(middle) < offset ? low = middle + 1 : high = middle;
    }
    return low;
}

} // namespace weft::mpi

#include "io/view.inc"
