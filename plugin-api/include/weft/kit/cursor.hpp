// Reads bytes that crossed a wire, and checks every length. A format builds its fields on this.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace weft::kit {

template <class Plain> void append_raw(std::string &bytes, const Plain &value) {
    static_assert(std::is_trivially_copyable_v<Plain>);
    bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
}

/// Takes bytes from the front, and throws `CutShort()` where they run out.
template <class CutShort> class Cursor {
public:
    explicit Cursor(std::string_view bytes) : rest_(bytes) {}

    std::string_view take(uint64_t size) {
        if (size > rest_.size()) { throw CutShort(); }
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    template <class Plain> Plain raw() {
        static_assert(std::is_trivially_copyable_v<Plain>);
        Plain value;
        take(sizeof value).copy(reinterpret_cast<char *>(&value), sizeof value);
        return value;
    }

    [[nodiscard]] std::string_view rest() const { return rest_; }
    [[nodiscard]] bool empty() const { return rest_.empty(); }

private:
    std::string_view rest_;
};

} // namespace weft::kit
