// A reduction, as programs hold it and as collective plugins apply it.
#pragma once

#include <weft/plugin/coll.h>
#include <weft/weft.h>

struct weft_op {
    weft_reducer reducer; ///< First, so that `apply` finds the rest from its own argument.
    weft_op_function function = nullptr;
    void *context = nullptr;
    bool in_background = true; ///< The progress thread may run it.

    // What names a built-in one to another process.
    uint8_t which = 0;
    uint8_t type = 0;
};

namespace weft {

/// Null if the operator is not defined for the type, or if either is out of range.
const weft_op *builtin_op(weft_operator op, weft_type type);

/// Each includes those before it, and all give the same bits.
enum class InstructionSet { baseline, avx2, avx512 };

/// The widest that this CPU has, which `builtin_op` uses.
InstructionSet best_instruction_set();

/// The same operation for a narrower set, to compare them. Its `apply` is null if it is not defined.
weft_op builtin_op_for(InstructionSet set, weft_operator op, weft_type type);

weft_op user_op(weft_op_function function, void *context, size_t element, bool commutative);

} // namespace weft
