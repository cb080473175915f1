// How a file stores data, and the conversions to and from it.
#pragma once

#include "datatypes/datatype.hpp"

namespace weft::mpi {

struct Representation {
    /// Converts `count` predefined items of a buffer, from number `position` on. Returns an error code.
    using Conversion = std::function<int(void *buffer, MPI_Datatype type, int64_t count, void *stored,
                                         int64_t position)>;

    enum class Form : uint8_t { native, external32, registered };

    std::string name;
    Form form = Form::registered;

    // The program's functions. An empty conversion copies the bytes as they are.
    Conversion read{}, write{};
    std::function<int(MPI_Datatype type, MPI_Aint *extent)> extent{};

    static const Representation &named(const char *name);

    /// The same datatype, made of its elements as the file stores them.
    Ref<Datatype> stored(Datatype &type) const;
};

/// A buffer as a row of units, each of which is converted whole: its predefined elements if they are
/// all alike, and else its datatype.
class Converter {
public:
    int64_t unit_size = 1;   ///< Packed, in memory.
    int64_t stored_size = 1; ///< In the file.

    Converter(const Representation &representation, const Buffer &buffer);

    void store(int64_t first, int64_t count, char *stored) const;
    void load(int64_t first, int64_t count, char *stored) const;

private:
    void call(const Representation::Conversion &conversion, int64_t first, int64_t count,
              char *stored) const;

    const Representation &representation_;
    const Buffer &buffer_;
    const Datatype *unit_ = nullptr;
};

} // namespace weft::mpi
