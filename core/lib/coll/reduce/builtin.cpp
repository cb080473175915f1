// The table of built-in reductions, with each loop compiled for several instruction sets.
#include <algorithm>
#include <array>

#include "coll/reduce/kernels.hpp"
#include "coll/reduce/op.hpp"

namespace weft {
namespace {

using namespace kernels;

__extension__ using Int128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;

// GCC 12 has _Float16 in C++ only on x86.
#ifdef __ARM_FP16_FORMAT_IEEE
using Half = __fp16;
#else
__extension__ using Half = _Float16;
#endif

#ifdef __SIZEOF_FLOAT128__
__extension__ using Quad = __float128;
#else
using Quad = long double;
#endif

using Apply = decltype(weft_reducer::apply);

template <class Kernel>
[[gnu::always_inline]] inline void sweep(const void *left, const void *right, void *out,
                                         size_t length) {
    const auto *a = static_cast<const std::byte *>(left);
    const auto *b = static_cast<const std::byte *>(right);
    auto *c = static_cast<std::byte *>(out);
    constexpr size_t step = Kernel::element;
    // The usual small reduction, which the set-up of a vector loop would only delay.
    if (length == step) { return Kernel::combine(a, b, c); }
#pragma omp simd
    for (size_t i = 0; i < length / step; ++i) {
        Kernel::combine(a + i * step, b + i * step, c + i * step);
    }
}

template <class Kernel>
[[gnu::flatten]] void apply_baseline(const weft_reducer * /*reducer*/, const void *left,
                                     const void *right, void *out, size_t length) {
    sweep<Kernel>(left, right, out, length);
}

#ifdef __x86_64__
template <class Kernel>
[[gnu::flatten, gnu::target("avx2")]] void apply_avx2(const weft_reducer * /*reducer*/,
                                                      const void *left, const void *right, void *out,
                                                      size_t length) {
    sweep<Kernel>(left, right, out, length);
}

template <class Kernel>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void
apply_avx512(const weft_reducer * /*reducer*/, const void *left, const void *right, void *out,
             size_t length) {
    sweep<Kernel>(left, right, out, length);
}
#endif

/// The widest instruction set for which a type's loops are worth compiling.
template <class T>
constexpr InstructionSet widest_for =
    sizeof(T) > 8 || std::is_same_v<T, Half> ? InstructionSet::baseline : InstructionSet::avx512;

class OpTable {
public:
    explicit OpTable(InstructionSet set) : set_(set) {
        add_integer<int8_t>(WEFT_INT8);
        add_integer<int16_t>(WEFT_INT16);
        add_integer<int32_t>(WEFT_INT32);
        add_integer<int64_t>(WEFT_INT64);
        add_integer<uint8_t>(WEFT_UINT8);
        add_integer<uint16_t>(WEFT_UINT16);
        add_integer<uint32_t>(WEFT_UINT32);
        add_integer<uint64_t>(WEFT_UINT64);
        add_floating<float>(WEFT_FLOAT, WEFT_COMPLEX_FLOAT);
        add_floating<double>(WEFT_DOUBLE, WEFT_COMPLEX_DOUBLE);
        add_floating<long double>(WEFT_LONG_DOUBLE, WEFT_COMPLEX_LONG_DOUBLE);
        add_integer<Int128, Unsigned128>(WEFT_INT128);
        add_floating<Half>(WEFT_FLOAT16, WEFT_COMPLEX_FLOAT16);
        add_floating<Quad>(WEFT_FLOAT128, WEFT_COMPLEX_FLOAT128);
        add_pair<int16_t, int32_t>(WEFT_INT16_INT32);
        add_pair<int32_t, int32_t>(WEFT_INT32_INT32);
        add_pair<int64_t, int32_t>(WEFT_INT64_INT32);
        add_pair<float, int32_t>(WEFT_FLOAT_INT32);
        add_pair<double, int32_t>(WEFT_DOUBLE_INT32);
        add_pair<long double, int32_t>(WEFT_LONG_DOUBLE_INT32);
        add_pair<float, float>(WEFT_FLOAT_FLOAT);
        add_pair<double, double>(WEFT_DOUBLE_DOUBLE);
    }

    [[nodiscard]] const weft_op *find(size_t op, size_t type) const {
        if (type >= ops_.size() || op >= ops_[type].size()) { return nullptr; }
        const weft_op &found = ops_[type][op];
        return found.reducer.apply != nullptr ? &found : nullptr;
    }

private:
    template <class Kernel, InstructionSet widest = InstructionSet::avx512>
    [[nodiscard]] Apply loop() const {
#ifdef __x86_64__
        if constexpr (widest >= InstructionSet::avx512) {
            if (set_ >= InstructionSet::avx512) { return apply_avx512<Kernel>; }
        }
        if constexpr (widest >= InstructionSet::avx2) {
            if (set_ >= InstructionSet::avx2) { return apply_avx2<Kernel>; }
        }
#endif
        return apply_baseline<Kernel>;
    }

    /// Adds operators for a type made of `Part`s. Floating minima are not exact: NaN has no order.
    template <class Part> auto adder(weft_type type, size_t element = sizeof(Part)) {
        return [this, type, element](weft_operator op, Apply apply) {
            const uint32_t exact = std::is_integral_v<Part> ? WEFT_REDUCER_EXACT : 0;
            ops_[type][op].reducer = {sizeof(weft_reducer), element, WEFT_REDUCER_COMMUTATIVE | exact,
                                      apply};
            ops_[type][op].which = op;
            ops_[type][op].type = type;
        };
    }

    template <class T, class Bits = std::make_unsigned_t<T>> void add_integer(weft_type type) {
        constexpr InstructionSet widest = widest_for<T>;
        const auto add = adder<T>(type);
        add(WEFT_SUM, loop<Scalar<Bits, sum>, widest>());
        add(WEFT_PROD, loop<Scalar<Bits, product>, widest>());
        add(WEFT_MIN, loop<Scalar<T, minimum>, widest>());
        add(WEFT_MAX, loop<Scalar<T, maximum>, widest>());
        add(WEFT_LAND, loop<Scalar<Bits, logical_and>, widest>());
        add(WEFT_LOR, loop<Scalar<Bits, logical_or>, widest>());
        add(WEFT_LXOR, loop<Scalar<Bits, logical_xor>, widest>());
        add(WEFT_BAND, loop<Scalar<uint8_t, bitwise_and>>());
        add(WEFT_BOR, loop<Scalar<uint8_t, bitwise_or>>());
        add(WEFT_BXOR, loop<Scalar<uint8_t, bitwise_xor>>());
    }

    template <class T> void add_floating(weft_type real, weft_type complex) {
        constexpr InstructionSet widest = widest_for<T>;
        const auto add = adder<T>(real);
        add(WEFT_SUM, loop<Scalar<T, sum>, widest>());
        add(WEFT_PROD, loop<Scalar<T, product>, widest>());
        add(WEFT_MIN, loop<Scalar<T, minimum>, widest>());
        add(WEFT_MAX, loop<Scalar<T, maximum>, widest>());

        const auto add_complex = adder<T>(complex, 2 * sizeof(T));
        add_complex(WEFT_SUM, loop<Scalar<T, sum>, widest>());
        // With AVX-512, GCC 12 fuses a complex product whatever -ffp-contract says.
        add_complex(WEFT_PROD, loop<ComplexProduct<T>, std::min(widest, InstructionSet::avx2)>());
    }

    template <class Value, class Index> void add_pair(weft_type type) {
        const auto add = adder<Value>(type, Location<Value, Index, false>::element);
        add(WEFT_MINLOC, loop<Location<Value, Index, false>, widest_for<Value>>());
        add(WEFT_MAXLOC, loop<Location<Value, Index, true>, widest_for<Value>>());
    }

    [[maybe_unused]] InstructionSet set_;
    std::array<std::array<weft_op, WEFT_MAXLOC + 1>, WEFT_COMPLEX_FLOAT128 + 1> ops_{};
};

} // namespace

InstructionSet best_instruction_set() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
        return InstructionSet::avx512;
    }
    if (__builtin_cpu_supports("avx2")) { return InstructionSet::avx2; }
#endif
    return InstructionSet::baseline;
}

const weft_op *builtin_op(weft_operator op, weft_type type) {
    static const OpTable table(best_instruction_set());
    return table.find(op, type);
}

weft_op builtin_op_for(InstructionSet set, weft_operator op, weft_type type) {
    const OpTable table(set);
    const weft_op *found = table.find(op, type);
    return found != nullptr ? *found : weft_op{};
}

} // namespace weft
