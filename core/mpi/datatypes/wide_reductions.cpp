#include "wide_reductions.hpp"

#include "layout.hpp"

#include <cstring>
#include <new>

namespace weft::mpi {
namespace {

__extension__ using Int128 = __int128;
// GCC 12 has _Float16 in C++ only on x86.
#ifdef __ARM_FP16_FORMAT_IEEE
using Half = __fp16;
#else
__extension__ using Half = _Float16;
#endif

template <class T> struct Complex {
    T re, im;

    Complex operator+(Complex b) const { return {T(re + b.re), T(im + b.im)}; }
    Complex operator*(Complex b) const { return {T(re * b.re - im * b.im), T(re * b.im + im * b.re)}; }
};

template <class T, class Combine> const weft_op *reduction(Combine) {
    weft_op *op = nullptr;
    const weft_op_function function = [](void *, const void *in, void *inout, uint64_t count) {
        // Fortran does not promise the alignment that C++ wants.
        for (uint64_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
            T a, b;
            memcpy(&a, static_cast<const char *>(in) + at, sizeof a);
            memcpy(&b, static_cast<char *>(inout) + at, sizeof b);
            b = Combine{}(a, b);
            memcpy(static_cast<char *>(inout) + at, &b, sizeof b);
        }
    };
    if (weft_op_create(function, nullptr, sizeof(T), 1, &op) != WEFT_SUCCESS) {
        throw std::bad_alloc();
    }
    weft_op_set_background(op);
    return op;
}

template <class T> const weft_op *arithmetic(weft_operator op) {
    if (op == WEFT_SUM) {
        return reduction<T>([](T a, T b) -> T { return a + b; });
    }
    return op == WEFT_PROD ? reduction<T>([](T a, T b) -> T { return a * b; }) : nullptr;
}

template <class T> const weft_op *ordered(weft_operator op) {
    if (op == WEFT_MIN) {
        return reduction<T>([](T a, T b) { return a < b ? a : b; });
    }
    return op == WEFT_MAX ? reduction<T>([](T a, T b) { return a > b ? a : b; }) : arithmetic<T>(op);
}

template <class T> const weft_op *integral(weft_operator op) {
    switch (op) {
    case WEFT_LAND: return reduction<T>([](T a, T b) { return a && b; });
    case WEFT_LOR: return reduction<T>([](T a, T b) { return a || b; });
    case WEFT_LXOR: return reduction<T>([](T a, T b) { return !a != !b; });
    case WEFT_BAND: return reduction<T>([](T a, T b) { return a & b; });
    case WEFT_BOR: return reduction<T>([](T a, T b) { return a | b; });
    case WEFT_BXOR: return reduction<T>([](T a, T b) { return a ^ b; });
    default: return ordered<T>(op);
    }
}

} // namespace

const weft_op *wide_reduction(weft_operator op, Wide type) {
    switch (type) {
    case Wide::integer16: return integral<Int128>(op);
    case Wide::real2: return ordered<Half>(op);
    case Wide::real16: return ordered<Quad>(op);
    case Wide::complex4: return arithmetic<Complex<Half>>(op);
    case Wide::complex32: return arithmetic<Complex<Quad>>(op);
    }
    return nullptr;
}

} // namespace weft::mpi
