// The datatype engine: where a type's bytes lie in memory, and copies to and from their packed form.
// It knows nothing of MPI's handles, so both ABIs share it.
#pragma once

#include <weft/weft.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace weft::mpi {

/// Not a pointer, since displacements from MPI_BOTTOM are added to null.
using Address = uintptr_t;

struct Layout;
using LayoutPtr = std::shared_ptr<const Layout>;

/// How external32 stores a basic element.
struct Encoding {
    enum Form { signed_integer, bits, long_double };

    Form form = bits;
    int numbers = 1; ///< Two in a complex.
    int width = 0;   ///< Bytes of each, in external32.
};

/// `count` elements in an array that begins `offset` bytes from the origin.
struct Part {
    int64_t offset;
    int64_t count;
    LayoutPtr element;
    int64_t packed_offset = 0; ///< The bytes of the parts before it.
};

/// A basic element, or a list of parts that is repeated at a stride.
struct Layout {
    int64_t size = 0; ///< Packed.
    int64_t lb = 0, ub = 0;
    int64_t true_lb = 0, true_ub = 0;
    int64_t elements = 0; ///< Basic ones.
    int64_t external_size = 0;
    int64_t alignment = 1;
    bool fixed_lb = false, fixed_ub = false; ///< Set by resizing, and inherited.
    bool dense = true;                       ///< Its packed form lies as it is at `true_lb`.

    Encoding encoding;       ///< Of a basic element.
    std::vector<Part> parts; ///< Only those with data.
    int64_t repeats = 1;
    int64_t stride = 0;

    int64_t extent() const { return ub - lb; }

    /// Whether an array of `count` is its own packed form.
    bool contiguous(int64_t count) const { return dense && (count <= 1 || extent() == size); }
};

LayoutPtr basic_layout(int64_t size, int64_t alignment, Encoding encoding);

/// With `padded`, the extent is rounded up as a C struct's is. Throws std::overflow_error.
LayoutPtr compose(std::vector<Part> parts, int64_t repeats = 1, int64_t stride = 0,
                  bool padded = false);
LayoutPtr resized(const LayoutPtr &layout, int64_t lb, int64_t extent);

/// These throw std::overflow_error.
int64_t checked_sum(int64_t a, int64_t b);
int64_t checked_difference(int64_t a, int64_t b);
int64_t checked_product(int64_t a, int64_t b);

/// Copy `size` bytes at `offset` of the packed form of an array of `layout`.
void pack(const Layout &layout, Address array, int64_t offset, void *piece, int64_t size);
void unpack(const Layout &layout, Address array, int64_t offset, const void *piece, int64_t size);

/// Copies the first `size` packed bytes of one array to another.
void copy_layout(const Layout &from, Address source, const Layout &to, Address destination,
                 int64_t size);

/// Appends where such a piece lies, with neighbours merged, until `runs` has `most`. Returns how many
/// of its bytes that covers.
int64_t list_runs(const Layout &layout, Address array, int64_t offset, int64_t size,
                  std::vector<weft_block> &runs, size_t most = SIZE_MAX);

/// The basic elements in the first `size` packed bytes of an array, or -1 if that cuts one.
int64_t elements_in(const Layout &layout, int64_t size);

/// The packed bytes of the first `elements` basic elements of an array.
int64_t size_of_elements(const Layout &layout, int64_t elements);

/// Convert `count` elements to and from external32.
void pack_external(const Layout &layout, Address array, int64_t count, void *packed);
void unpack_external(const Layout &layout, Address array, int64_t count, const void *packed);

#ifdef __SIZEOF_FLOAT128__
__extension__ using Quad = __float128;
#else
using Quad = long double;
#endif

} // namespace weft::mpi
