// Records that cross a wire, held in strings of bytes. The reader checks every length.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <weft/kit/cursor.hpp>

#include "base/error.hpp"

namespace weft {

class Writer {
public:
    /// Seven bits a byte, so that small numbers stay small.
    Writer &number(uint64_t value) {
        for (; value >= 0x80; value >>= 7) { bytes_ += static_cast<char>(value | 0x80); }
        bytes_ += static_cast<char>(value);
        return *this;
    }

    Writer &text(std::string_view value) {
        number(value.size());
        bytes_ += value;
        return *this;
    }

    template <class Plain> Writer &raw(const Plain &value) {
        kit::append_raw(bytes_, value);
        return *this;
    }

    std::string take() { return std::move(bytes_); }

private:
    std::string bytes_;
};

struct RecordCutShort : Error {
    RecordCutShort() : Error(WEFT_ERR_PEER, "a record is cut short") {}
};

class Reader : public kit::Cursor<RecordCutShort> {
public:
    using Cursor::Cursor;

    uint64_t number(uint64_t limit = UINT64_MAX) {
        uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const auto byte = raw<uint8_t>();
            value |= uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80 && value <= limit) { return value; }
            if (byte < 0x80) { break; }
        }
        throw Error(WEFT_ERR_PEER, "a number in a record is out of range");
    }

    std::string_view text(uint64_t limit = UINT64_MAX) { return take(number(limit)); }
};

} // namespace weft
