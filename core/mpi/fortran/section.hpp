// A buffer of mpi_f08, which may be a section of an array. MPI takes its elements as if they lay in a
// row.
#pragma once

#include "arguments.hpp"

#include <memory>

namespace weft::mpi::fortran {

/// How gfortran, from version 8 on, passes an array of any rank.
struct Descriptor {
    char *base;
    size_t offset;
    ptrdiff_t element_size;
    int version;
    int8_t rank, type;
    int16_t attribute;
    ptrdiff_t span; ///< The bytes that a stride of 1 stands for.
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[15]; ///< Only `rank` of them exist.
};

inline bool is_in_place(const Descriptor *buffer) { return is_in_place(buffer->base); }

class Copy;

/// A section with gaps gets a datatype that describes it if that can be made, and else a copy.
class Section {
public:
    void *data;
    MPI_Count count = 0;
    MPI_Datatype datatype = MPI_DATATYPE_NULL;

    Section(const Descriptor &array, Use use);
    Section(const Descriptor &array, Use use, MPI_Count items, MPI_Datatype type);
    Section(const Section &) = delete;
    ~Section();

    /// Keeps a copy for as long as the request, and copies at each start and completion.
    void lend_to(int request);

private:
    void fall_back(const Descriptor &array, Use use);

    std::unique_ptr<Copy> copy_;
    bool owns_datatype_ = false;
};

} // namespace weft::mpi::fortran
