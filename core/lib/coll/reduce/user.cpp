// Fits a user's two-operand function to the three operands of a weft_reducer.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <vector>

#include "coll/reduce/op.hpp"

namespace weft {
namespace {

/// left = left (op) right. The operands are not swapped even if the function is said to commute: two
/// ranks that combine the same pair must get the same bits.
void apply_onto_left(const weft_op &op, std::byte *left, const std::byte *right, size_t length) {
    alignas(64) std::array<std::byte, 8192> stack;
    const size_t element = op.reducer.element;
    std::vector<std::byte> heap(element > stack.size() ? element : 0);
    std::byte *copy = heap.empty() ? stack.data() : heap.data();

    const size_t step = std::max(stack.size() / element, size_t{1}) * element;
    for (size_t offset = 0; offset < length; offset += step) {
        const size_t part = std::min(step, length - offset);
        std::memcpy(copy, right + offset, part);
        op.function(op.context, left + offset, copy, part / element);
        std::memcpy(left + offset, copy, part);
    }
}

void apply_user(const weft_reducer *reducer, const void *left, const void *right, void *out,
                size_t length) {
    if (length == 0) { return; }
    const auto &op = *reinterpret_cast<const weft_op *>(reducer);
    if (out == left) {
        return apply_onto_left(op, static_cast<std::byte *>(out), static_cast<const std::byte *>(right),
                               length);
    }
    if (out != right) { std::memcpy(out, right, length); }
    op.function(op.context, left, out, length / reducer->element);
}

} // namespace

weft_op user_op(weft_op_function function, void *context, size_t element, bool commutative) {
    const uint32_t flags = commutative ? WEFT_REDUCER_COMMUTATIVE : 0;
    return {{sizeof(weft_reducer), element, flags, apply_user}, function, context, false};
}

} // namespace weft
