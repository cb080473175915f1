#include "section.hpp"

#include "base/bindings.hpp"

#include <cstdio>
#include <cstring>
#include <utility>

namespace weft::mpi::fortran {
namespace {

struct Dimension {
    ptrdiff_t extent, stride; ///< The stride is in bytes.
};

std::vector<Dimension> dimensions_of(const Descriptor &array) {
    std::vector<Dimension> dimensions;
    for (int i = 0; i < array.rank; ++i) {
        const auto &[stride, lower, upper] = array.dimensions[i];
        dimensions.push_back({upper - lower + 1, stride * array.span});
    }
    return dimensions;
}

bool has_gaps(const Descriptor &array) {
    bool gaps = false;
    ptrdiff_t size = array.element_size;
    for (int i = 0; i < array.rank; ++i) {
        const auto &[stride, lower, upper] = array.dimensions[i];
        if (upper < lower) { return false; } // It is empty, or of assumed size.
        gaps |= upper > lower && stride * array.span != size;
        size *= upper - lower + 1;
    }
    return gaps && size > 0;
}

/// The first `count` items of the array. Null unless each element is a whole number of them.
MPI_Datatype describe(const Descriptor &array, MPI_Count count, MPI_Datatype item) {
    MPI_Count size = 0, lb = 0, extent = 0;
    if (item == MPI_DATATYPE_NULL || PMPI_Type_size_c(item, &size) != MPI_SUCCESS) {
        return MPI_DATATYPE_NULL;
    }
    PMPI_Type_get_extent_c(item, &lb, &extent);
    if (size == 0 || lb != 0 || extent != size || array.element_size % size != 0) {
        return MPI_DATATYPE_NULL;
    }

    // Level 0 is an item, level 1 an element, and each further one a whole dimension more.
    std::vector<Dimension> levels = dimensions_of(array);
    levels.insert(levels.begin(), {array.element_size / size, size});
    std::vector<MPI_Datatype> whole = {item};
    std::vector<MPI_Count> items = {1};
    for (const Dimension &level : levels) {
        const MPI_Datatype below = whole.back();
        PMPI_Type_create_hvector_c(level.extent, 1, level.stride, below, &whole.emplace_back());
        items.push_back(items.back() * level.extent);
    }

    // The count, written with the extents for bases, gives one run of each level.
    std::vector<MPI_Datatype> runs;
    std::vector<MPI_Count> offsets;
    MPI_Count offset = 0;
    for (size_t level = levels.size(); level-- > 0;) {
        const MPI_Count digit = count / items[level];
        PMPI_Type_create_hvector_c(digit, 1, levels[level].stride, whole[level], &runs.emplace_back());
        offsets.push_back(offset);
        offset += digit * levels[level].stride;
        count %= items[level];
    }

    MPI_Datatype described = MPI_DATATYPE_NULL;
    const std::vector<MPI_Count> ones(runs.size(), 1);
    PMPI_Type_create_struct_c(std::ssize(runs), ones.data(), offsets.data(), runs.data(), &described);
    PMPI_Type_commit(&described);
    runs.insert(runs.end(), whole.begin() + 1, whole.end());
    for (MPI_Datatype &part : runs) { PMPI_Type_free(&part); }
    return described;
}

} // namespace

/// The elements of a section, in a row.
class Copy {
public:
    Copy(const Descriptor &array, Use use)
        : base_(array.base), element_size_(array.element_size), dimensions_(dimensions_of(array)),
          use_(use) {
        size_t size = element_size_;
        for (const Dimension &dimension : dimensions_) { size *= dimension.extent; }
        row_.resize(size);
        start();
    }

    void *data() { return row_.data(); }

    // Also for a result, of which the call may write only a part.
    void start() {
        char *place = row_.data();
        walk(base_, dimensions_.size(), [&](char *element) {
            place = static_cast<char *>(mempcpy(place, element, element_size_));
        });
        under_way_ = true;
    }

    void complete() {
        if (!std::exchange(under_way_, false) || use_ != Use::written) { return; }
        const char *place = row_.data();
        walk(base_, dimensions_.size(), [&](char *element) {
            memcpy(element, std::exchange(place, place + element_size_), element_size_);
        });
    }

private:
    void walk(char *first, size_t rank, const auto &visit) const {
        if (rank == 0) { return visit(first); }
        const Dimension &outer = dimensions_[rank - 1];
        for (ptrdiff_t i = 0; i < outer.extent; ++i) {
            walk(first + i * outer.stride, rank - 1, visit);
        }
    }

    char *base_;
    size_t element_size_;
    std::vector<Dimension> dimensions_;
    Use use_;
    std::vector<char> row_;
    bool under_way_ = false;
};

Section::Section(const Descriptor &array, Use use) : data(as_buffer(array.base)) {
    if (has_gaps(array)) { fall_back(array, use); }
}

Section::Section(const Descriptor &array, Use use, MPI_Count items, MPI_Datatype type)
    : data(as_buffer(array.base)), count(items), datatype(type) {
    if (items <= 0 || !has_gaps(array)) { return; }
    const MPI_Datatype described = describe(array, items, type);
    if (described == MPI_DATATYPE_NULL) {
        fall_back(array, use);
        return;
    }
    count = 1;
    datatype = described;
    owns_datatype_ = true;
}

void Section::fall_back(const Descriptor &array, Use use) {
    if (use == Use::in_place) {
        fputs("weft: this call cannot take this array section; pass a contiguous array\n", stderr);
        data = nullptr; // The call then fails.
        datatype = MPI_DATATYPE_NULL;
        return;
    }
    copy_ = std::make_unique<Copy>(array, use);
    data = copy_->data();
}

Section::~Section() {
    if (copy_) { copy_->complete(); }
    if (owns_datatype_) { PMPI_Type_free(&datatype); }
}

void Section::lend_to(int request) {
    const auto handle = from_integer<MPI_Request>(request);
    if (!copy_ || handle == MPI_REQUEST_NULL) { return; }
    void (*observer)(Copy *, Event) = [](Copy *copy, Event event) {
        switch (event) {
        case Event::started: return copy->start();
        case Event::completed: return copy->complete();
        case Event::freed: delete copy;
        }
    };
    PMPII_Request_observe(handle, reinterpret_cast<void *>(observer), copy_.release());
}

} // namespace weft::mpi::fortran
