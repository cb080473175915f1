// The built-in and user reductions, against arithmetic done one element at a time.
#include <gtest/gtest.h>

#include <complex>
#include <cstring>
#include <random>
#include <vector>

#include "coll/reduce/op.hpp"

namespace {

using namespace weft;
using Buffer = std::vector<std::byte>;

/// More than two of the widest vectors of bytes, and a remainder for every narrower one.
constexpr size_t elements = 191;

Buffer apply(const weft_reducer &reducer, const Buffer &left, const Buffer &right) {
    // One byte off any alignment, with a guard after it.
    const auto shifted = [](Buffer buffer) {
        buffer.insert(buffer.begin(), std::byte{});
        buffer.push_back(std::byte{0x5a});
        return buffer;
    };
    const Buffer a = shifted(left);
    const Buffer b = shifted(right);
    Buffer apart = shifted(Buffer(left.size(), std::byte{0xff}));
    Buffer onto_left = a;
    Buffer onto_right = b;
    reducer.apply(&reducer, &a[1], &b[1], &apart[1], left.size());
    reducer.apply(&reducer, &onto_left[1], &b[1], &onto_left[1], left.size());
    reducer.apply(&reducer, &a[1], &onto_right[1], &onto_right[1], left.size());
    EXPECT_TRUE(apart == onto_left && apart == onto_right && apart.back() == std::byte{0x5a});
    return {apart.begin() + 1, apart.end() - 1};
}

/// What all of this CPU's instruction sets agree on, one element at a time too.
Buffer apply_builtin(weft_operator op, weft_type type, const Buffer &left, const Buffer &right) {
    SCOPED_TRACE(testing::Message() << "operator " << op << ", type " << type);
    const weft_reducer &best = builtin_op(op, type)->reducer;
    EXPECT_EQ(best.element * elements, left.size());
    Buffer result(left.size());
    for (size_t at = 0; at < left.size(); at += best.element) {
        best.apply(&best, &left[at], &right[at], &result[at], best.element);
    }
    for (const auto set : {InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512}) {
        if (set > best_instruction_set()) { continue; }
        EXPECT_TRUE(apply(builtin_op_for(set, op, type).reducer, left, right) == result) << int(set);
    }
    return result;
}

template <class Value, class Index> struct Pair {
    Value value;
    Index index;
    bool operator==(const Pair &) const = default;
};

/// Often zero, and often equal to the other operand.
template <class T> void draw(std::mt19937_64 &random, T &value) {
    const int64_t bits = random() % 2 == 0 ? int64_t(random() % 3) - 1 : int64_t(random());
    value = std::is_integral_v<T> ? T(bits) : T(bits) / 7;
}

template <class T> void draw(std::mt19937_64 &random, std::complex<T> &value) {
    for (T &part : reinterpret_cast<T(&)[2]>(value)) { part = T(int32_t(random())) / 7; }
}

template <class Value, class Index> void draw(std::mt19937_64 &random, Pair<Value, Index> &pair) {
    draw(random, pair.value);
    draw(random, pair.index);
}

template <class T> void check(weft_operator op, weft_type type, T (*expected)(weft_operator, T, T)) {
    std::mt19937_64 random(op * 100 + type);
    std::vector<T> a(elements);
    std::vector<T> b(elements);
    for (T &value : a) { draw(random, value); }
    for (T &value : b) { draw(random, value); }
    const auto bytes = [](const std::vector<T> &values) {
        const auto *first = reinterpret_cast<const std::byte *>(values.data());
        return Buffer(first, first + elements * sizeof(T));
    };
    const Buffer result = apply_builtin(op, type, bytes(a), bytes(b));
    for (size_t i = 0; i < elements; ++i) {
        T got;
        std::memcpy(static_cast<void *>(&got), &result[i * sizeof got], sizeof got);
        ASSERT_TRUE(got == expected(op, a[i], b[i]))
            << "operator " << op << ", type " << type << ", " << i;
    }
}

template <class T> T integer_answer(weft_operator op, T a, T b) {
    switch (op) {
    case WEFT_SUM: return T(uint64_t(a) + uint64_t(b));
    case WEFT_PROD: return T(uint64_t(a) * uint64_t(b));
    case WEFT_MIN: return std::min(a, b);
    case WEFT_MAX: return std::max(a, b);
    case WEFT_LAND: return a && b;
    case WEFT_LOR: return a || b;
    case WEFT_LXOR: return !a != !b;
    case WEFT_BAND: return a & b;
    case WEFT_BOR: return a | b;
    default: return a ^ b;
    }
}

template <class T> T floating_answer(weft_operator op, T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
        if (op >= WEFT_MIN) { return op == WEFT_MIN ? std::min(a, b) : std::max(a, b); }
    }
    return op == WEFT_SUM ? a + b : a * b;
}

template <class P> P location_answer(weft_operator op, P a, P b) {
    if (a.value == b.value) { return {a.value, std::min(a.index, b.index)}; }
    return (a.value < b.value) == (op == WEFT_MINLOC) ? a : b;
}

/// Checks the operators from `first` to `last`, and that no other is defined.
template <class T>
void check_type(weft_type type, weft_operator first, weft_operator last,
                T (*answer)(weft_operator, T, T)) {
    for (int op = WEFT_SUM; op <= WEFT_MAXLOC; ++op) {
        const bool defined = op >= first && op <= last;
        ASSERT_EQ(builtin_op(weft_operator(op), type) != nullptr, defined) << op << ", " << type;
        if (defined) { check(weft_operator(op), type, answer); }
    }
}

TEST(Builtin, Integers) {
    check_type(WEFT_INT8, WEFT_SUM, WEFT_BXOR, integer_answer<int8_t>);
    check_type(WEFT_INT16, WEFT_SUM, WEFT_BXOR, integer_answer<int16_t>);
    check_type(WEFT_INT32, WEFT_SUM, WEFT_BXOR, integer_answer<int32_t>);
    check_type(WEFT_INT64, WEFT_SUM, WEFT_BXOR, integer_answer<int64_t>);
    check_type(WEFT_UINT8, WEFT_SUM, WEFT_BXOR, integer_answer<uint8_t>);
    check_type(WEFT_UINT16, WEFT_SUM, WEFT_BXOR, integer_answer<uint16_t>);
    check_type(WEFT_UINT32, WEFT_SUM, WEFT_BXOR, integer_answer<uint32_t>);
    check_type(WEFT_UINT64, WEFT_SUM, WEFT_BXOR, integer_answer<uint64_t>);
}

TEST(Builtin, RealAndComplexNumbers) {
    check_type(WEFT_FLOAT, WEFT_SUM, WEFT_MAX, floating_answer<float>);
    check_type(WEFT_DOUBLE, WEFT_SUM, WEFT_MAX, floating_answer<double>);
    check_type(WEFT_LONG_DOUBLE, WEFT_SUM, WEFT_MAX, floating_answer<long double>);
    check_type(WEFT_COMPLEX_FLOAT, WEFT_SUM, WEFT_PROD, floating_answer<std::complex<float>>);
    check_type(WEFT_COMPLEX_DOUBLE, WEFT_SUM, WEFT_PROD, floating_answer<std::complex<double>>);
    check_type(WEFT_COMPLEX_LONG_DOUBLE, WEFT_SUM, WEFT_PROD,
               floating_answer<std::complex<long double>>);
}

template <class Value, class Index = int32_t> void check_pair(weft_type type) {
    check_type(type, WEFT_MINLOC, WEFT_MAXLOC, location_answer<Pair<Value, Index>>);
}

TEST(Builtin, MinlocAndMaxlocBreakTiesByTheLowerIndex) {
    check_pair<int16_t>(WEFT_INT16_INT32);
    check_pair<int32_t>(WEFT_INT32_INT32);
    check_pair<int64_t>(WEFT_INT64_INT32);
    check_pair<float>(WEFT_FLOAT_INT32);
    check_pair<double>(WEFT_DOUBLE_INT32);
    check_pair<long double>(WEFT_LONG_DOUBLE_INT32);
    check_pair<float, float>(WEFT_FLOAT_FLOAT);
    check_pair<double, double>(WEFT_DOUBLE_DOUBLE);
}

TEST(Builtin, OperatorOrTypeOutOfRangeIsUndefined) {
    EXPECT_EQ(builtin_op(weft_operator(WEFT_MAXLOC + 1), WEFT_INT32), nullptr);
    EXPECT_EQ(builtin_op(WEFT_SUM, weft_type(WEFT_COMPLEX_FLOAT128 + 1)), nullptr);
}

TEST(UserOp, KeepsItsOperandsInOrderWhereverTheResultGoes) {
    const auto subtract = [](void *element, const void *in, void *inout, uint64_t count) {
        const auto *a = static_cast<const uint8_t *>(in);
        auto *b = static_cast<uint8_t *>(inout);
        for (size_t i = 0; i < count * *static_cast<size_t *>(element); ++i) { b[i] = a[i] - b[i]; }
    };
    for (size_t element : {1, 12, 10000}) {
        const weft_op op = user_op(subtract, &element, element, true);
        EXPECT_TRUE(apply(op.reducer, Buffer(30000, std::byte{9}), Buffer(30000, std::byte{2})) ==
                    Buffer(30000, std::byte{7}));
    }
}

} // namespace
