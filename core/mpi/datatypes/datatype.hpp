#pragma once

#include "communicators/attribute.hpp"
#include "layout.hpp"

#include <string>

namespace weft::mpi {

struct Datatype;

/// No processor has more, so no buffer is longer. Sums of a few such lengths do not overflow.
constexpr int64_t address_space = int64_t{1} << 57;

/// The call that made a datatype, as MPI_Type_get_contents gives it back.
struct Contents {
    int combiner = MPI_COMBINER_NAMED;
    std::vector<int> integers{};
    std::vector<MPI_Aint> addresses{};
    std::vector<MPI_Count> counts{}; ///< Only from the _c forms.
    std::vector<Ref<Datatype>> types{};
};

/// One for each of weft_operator.
constexpr int operator_count = WEFT_MAXLOC + 1;

struct Datatype : Object<Datatype, MPI_Datatype, Kind::type> {
    // From the layout, at hand for every message.
    int64_t size;
    int64_t extent;
    int64_t true_lb;
    int64_t contiguous_up_to;  ///< The longest array that is its own packed form.
    uint64_t direct_below = 0; ///< Counts below it need no check and no packing.
    bool committed = false;

    /// How each predefined operator applies to it, or null. Only predefined types have any.
    const weft_op *reductions[operator_count] = {};
    /// The predefined type that all of it is made of, or null.
    const Datatype *uniform = nullptr;

    LayoutPtr layout;
    Contents contents;
    std::string name;
    Attributes attributes;

    Datatype(LayoutPtr layout, Contents contents);

    void commit() {
        if (committed) { return; }
        committed = true;
        if (size > 0 && layout->contiguous(2)) { direct_below = address_space / size; }
    }

    static inline constinit Predefined<Datatype> named;

    static Datatype *find(MPI_Datatype handle) { return named.find(handle); }

    static Datatype &of(MPI_Datatype handle) {
        Datatype *type = find(handle);
        if (!type) [[unlikely]] {
            fail_handle(MPI_ERR_TYPE, "a datatype", bits(handle), bits(MPI_DATATYPE_NULL));
        }
        return *type;
    }

    /// For communication.
    static Datatype &usable(MPI_Datatype handle) {
        Datatype &type = of(handle);
        if (!type.committed) [[unlikely]] { fail(MPI_ERR_TYPE, "datatype is not committed"); }
        return type;
    }
};

void predefine_types();

/// The (address, count, datatype) of a call, checked. It does not keep the datatype alive.
struct Buffer {
    Address address = 0;
    int64_t count = 0;
    int64_t size = 0;
    Datatype *type = nullptr;

    Buffer() = default;

    Buffer(const void *data, int64_t count, Datatype &type);

    Buffer(const void *data, int64_t count, MPI_Datatype handle)
        // Programs pass the null datatype with a count of 0, and other MPIs let them.
        : Buffer(data, count,
                 Datatype::usable(handle == MPI_DATATYPE_NULL && count == 0 ? MPI_BYTE : handle)) {}

    bool contiguous() const { return count <= type->contiguous_up_to; }

    /// Leaves only the start of it, for a message of `length` bytes.
    void shorten(int64_t length);

    /// The first byte, if contiguous.
    void *data() const { return reinterpret_cast<void *>(address + type->true_lb); }

    void pack_to(void *packed) const { pack(*type->layout, address, 0, packed, size); }
    void unpack_from(const void *packed) const { unpack(*type->layout, address, 0, packed, size); }
};

/// The fast way to take (address, count, datatype). It never fails: whatever is not `valid` is left to
/// Buffer, which finds the fault or else the way to pack it. GCC 12 keeps a const one in memory.
struct Direct {
    void *data = nullptr;
    uint64_t size = 0;
    bool valid = false;

    Direct() = default;

    static Direct without_data(void *address) {
        Direct empty;
        empty.data = address;
        empty.valid = true;
        return empty;
    }

    [[gnu::always_inline]] Direct(const void *address, uint64_t count, MPI_Datatype handle) {
        const Datatype *type = Datatype::find(handle);
        if (type && count < type->direct_below && address) [[likely]] {
            data = const_cast<char *>(static_cast<const char *>(address)) + type->true_lb;
            size = count * type->size;
            valid = true;
        }
    }
};

/// Memory that is not cleared.
using Bytes = std::unique_ptr<char[]>;
inline Bytes allocate(size_t size) { return Bytes(new char[size]); }

} // namespace weft::mpi
