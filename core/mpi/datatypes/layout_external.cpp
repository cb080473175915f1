// external32: big-endian numbers of fixed widths, with long double as IEEE binary128.
#include "layout.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace weft::mpi {
namespace {

using Byte = unsigned char;

/// Calls `visit(encoding, number, size)` for each number, in packed order.
void each_number(const Layout &layout, Address array, int64_t count, const auto &visit) {
    for (int64_t i = 0; i < count && layout.size > 0; ++i, array += layout.extent()) {
        if (layout.parts.empty()) {
            const int size = layout.size / layout.encoding.numbers;
            for (int at = 0; at < layout.size; at += size) {
                visit(layout.encoding, reinterpret_cast<Byte *>(array + at), size);
            }
        }
        for (int64_t round = 0; round < layout.repeats; ++round) {
            for (const Part &part : layout.parts) {
                each_number(*part.element, array + round * layout.stride + part.offset, part.count,
                            visit);
            }
        }
    }
}

void swap_byte_order(Byte *number, int size) {
    if constexpr (std::endian::native == std::endian::little) { std::reverse(number, number + size); }
}

template <class From, class To> void convert_float(const void *from, void *to) {
    From value;
    memcpy(&value, from, sizeof value);
    const auto converted = static_cast<To>(value);
    memcpy(to, &converted, sizeof converted);
}

} // namespace

void pack_external(const Layout &layout, Address array, int64_t count, void *packed) {
    auto *out = static_cast<Byte *>(packed);
    each_number(layout, array, count, [&](Encoding encoding, const Byte *number, int size) {
        Byte value[sizeof(Quad)];
        if (encoding.form == Encoding::long_double) {
            convert_float<long double, Quad>(number, value);
            size = sizeof value;
        } else {
            memcpy(value, number, size);
        }
        swap_byte_order(value, size);
        out = std::copy(value + size - encoding.width, value + size, out);
    });
}

void unpack_external(const Layout &layout, Address array, int64_t count, const void *packed) {
    const auto *in = static_cast<const Byte *>(packed);
    each_number(layout, array, count, [&](Encoding encoding, Byte *number, int size) {
        Byte value[sizeof(Quad)];
        if (encoding.form == Encoding::long_double) { size = sizeof value; }
        memset(value, encoding.form == Encoding::signed_integer && *in >= 0x80 ? 0xff : 0, size);
        memcpy(value + size - encoding.width, in, encoding.width);
        in += encoding.width;
        swap_byte_order(value, size);
        if (encoding.form == Encoding::long_double) {
            convert_float<Quad, long double>(value, number);
        } else {
            memcpy(number, value, size);
        }
    });
}

} // namespace weft::mpi
