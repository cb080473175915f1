// What an access does to the bytes that it reaches.
#pragma once

#include <weft/weft.h>

#include <cstddef>
#include <cstring>

#include "coll/reduce/op.hpp"
#include "messages/request.hpp"

namespace weft {

struct Effect {
    static constexpr size_t largest_element = 32;

    weft_action action = WEFT_PUT;
    bool fetches = false;
    const weft_op *op = nullptr;
    size_t element = 1; ///< A power of two. No piece of the access cuts one.

    [[nodiscard]] bool atomic() const { return action != WEFT_PUT && action != WEFT_GET; }
    [[nodiscard]] bool writes() const { return action != WEFT_GET && action != WEFT_FETCH; }

    /// The bytes of data for `length` bytes of the target. The comparand follows the new value.
    [[nodiscard]] uint64_t data_size(uint64_t length) const {
        return action == WEFT_COMPARE_SWAP ? 2 * length : writes() ? length : 0;
    }

    /// For an atomic, the caller holds the target's AtomicsMutex.
    void apply(std::byte *target, const std::byte *data, std::byte *result, size_t length) const {
        if (fetches) { copy_bytes(result, target, length); }
        if (action == WEFT_ACCUMULATE) {
            return op->reducer.apply(&op->reducer, data, target, target, length);
        }
        if (action == WEFT_COMPARE_SWAP && std::memcmp(target, data + length, length) != 0) { return; }
        if (writes()) { std::memmove(target, data, length); }
    }
};

} // namespace weft
