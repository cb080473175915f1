// What each built-in operator does to one element, written so that a loop over it vectorises.
//
// A kernel has `element`, its size, and `combine(left, right, out)`, which takes any alignment and
// reads both operands before it writes. It sets every byte of `out`, so that ranks agree on padding.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace weft::kernels {

template <class T> T load(const std::byte *from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T> void store(std::byte *to, T value) {
    constexpr bool x87 = std::is_floating_point_v<T> && std::numeric_limits<T>::digits == 64;
    constexpr size_t significant = x87 ? 10 : sizeof value;
    std::memcpy(to, &value, significant);
    if constexpr (x87) { std::memset(to + significant, 0, sizeof value - significant); }
}

// Integers come here unsigned, to wrap around. The 1U stops short ones from being promoted to int.
inline constexpr auto sum = [](auto a, auto b) { return a + b; };
inline constexpr auto product = [](auto a, auto b) { return 1U * a * b; };
inline constexpr auto minimum = [](auto a, auto b) { return b < a ? b : a; };
inline constexpr auto maximum = [](auto a, auto b) { return a < b ? b : a; };
inline constexpr auto logical_and = [](auto a, auto b) { return int{a != 0} & int{b != 0}; };
inline constexpr auto logical_or = [](auto a, auto b) { return (a | b) != 0; };
inline constexpr auto logical_xor = [](auto a, auto b) { return (a != 0) != (b != 0); };
inline constexpr auto bitwise_and = [](auto a, auto b) { return a & b; };
inline constexpr auto bitwise_or = [](auto a, auto b) { return a | b; };
inline constexpr auto bitwise_xor = [](auto a, auto b) { return a ^ b; };

template <class T, const auto &operation> struct Scalar {
    static constexpr size_t element = sizeof(T);

    static void combine(const std::byte *left, const std::byte *right, std::byte *out) {
        store(out, static_cast<T>(operation(load<T>(left), load<T>(right))));
    }
};

/// The plain formula, as in Fortran: it does not recover an infinity from a NaN.
template <class T> struct ComplexProduct {
    static constexpr size_t element = 2 * sizeof(T);

    static void combine(const std::byte *left, const std::byte *right, std::byte *out) {
        const T a = load<T>(left);
        const T b = load<T>(left + sizeof(T));
        const T c = load<T>(right);
        const T d = load<T>(right + sizeof(T));
        store<T>(out, a * c - b * d);
        store<T>(out + sizeof(T), a * d + b * c);
    }
};

/// Minloc or maxloc: the pair with the extreme value, and of equal values the one with the lower index.
template <class Value, class Index, bool greatest> struct Location {
    struct Pair {
        Value value;
        Index index;
    };
    static constexpr size_t element = sizeof(Pair);

    static void combine(const std::byte *left, const std::byte *right, std::byte *out) {
        if constexpr (element == 8) {
            select<uint32_t>(left, right, out);
        } else if constexpr (element == 16 && offsetof(Pair, index) == 8) {
            select<uint64_t>(left, right, out);
        } else {
            const auto a = load<Pair>(left);
            const auto b = load<Pair>(right);
            std::memmove(out, wins(b.value, b.index, a.value, a.index) ? right : left, element);
        }
    }

private:
    static bool wins(Value value, Index index, Value other, Index other_index) {
        const bool better = greatest ? value > other : value < other;
        return (int{better} | (int{value == other} & int{index < other_index})) != 0;
    }

    /// Treats the pair as two words of one size, since vectorisers give up on padding.
    template <class Word>
    static void select(const std::byte *left, const std::byte *right, std::byte *out) {
        const Word a = load<Word>(left);
        const Word i = load<Word>(left + sizeof(Word));
        const Word b = load<Word>(right);
        const Word j = load<Word>(right + sizeof(Word));
        const Word take =
            -Word{wins(field<Value>(b), field<Index>(j), field<Value>(a), field<Index>(i))};
        store(out, a ^ ((a ^ b) & take));
        store(out + sizeof(Word), i ^ ((i ^ j) & take));
    }

    template <class Field, class Word> static Field field(Word word) {
        if constexpr (sizeof(Field) == sizeof(Word)) {
            return std::bit_cast<Field>(word);
        } else {
            constexpr bool big = std::endian::native == std::endian::big;
            return static_cast<Field>(word >> (big ? 8 * (sizeof(Word) - sizeof(Field)) : 0));
        }
    }
};

} // namespace weft::kernels
