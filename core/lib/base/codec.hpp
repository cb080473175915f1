// Records that cross a wire, held in strings of bytes. The reader checks every length.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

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
        bytes_.append(reinterpret_cast<const char *>(&value), sizeof value);
        return *this;
    }

    std::string take() { return std::move(bytes_); }

private:
    std::string bytes_;
};

class Reader {
public:
    explicit Reader(std::string_view bytes) : rest_(bytes) {}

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

    template <class Plain> Plain raw() {
        Plain value;
        take(sizeof value).copy(reinterpret_cast<char *>(&value), sizeof value);
        return value;
    }

    [[nodiscard]] std::string_view rest() const { return rest_; }
    [[nodiscard]] bool empty() const { return rest_.empty(); }

private:
    std::string_view take(uint64_t size) {
        if (size > rest_.size()) { throw Error(WEFT_ERR_PEER, "a record is cut short"); }
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::string_view rest_;
};

} // namespace weft
