// The predefined datatypes, and the functions that pick one. Fortran's are gfortran's defaults.
#include "base/arguments.hpp"
#include "datatype.hpp"

#include <bit>

namespace weft::mpi {
namespace {

// Sets of operators, as bits.
constexpr unsigned any_operator = ~0U;
constexpr unsigned logical_operators = 1 << WEFT_LAND | 1 << WEFT_LOR | 1 << WEFT_LXOR;

struct Named {
    MPI_Datatype handle;
    const char *name;
};

Datatype &define(Named named, LayoutPtr layout) {
    Datatype *type = (new Datatype(std::move(layout), {}))->predefine(named.handle);
    type->commit();
    type->uniform = type;
    type->name = named.name;
    return *Datatype::named.add(type);
}

void allow(Datatype &type, unsigned operators, weft_type as) {
    for (int op = 0; op < operator_count; ++op) {
        if (operators >> op & 1) { type.reductions[op] = weft_op_builtin(weft_operator(op), as); }
    }
}

void integer(Named named, int size, bool is_signed, int external_width, unsigned operators) {
    Datatype &type = define(named, basic_layout(size, size,
                                                {is_signed ? Encoding::signed_integer : Encoding::bits,
                                                 1, external_width}));
    if (size == 16) { return allow(type, operators, WEFT_INT128); }
    allow(type, operators,
          weft_type((is_signed ? WEFT_INT8 : WEFT_UINT8) + std::countr_zero<unsigned>(size)));
}

template <class T> void integer(Named named, int external_width = sizeof(T)) {
    integer(named, sizeof(T), std::is_signed_v<T>, external_width, any_operator);
}

void logical(Named named, int size) { integer(named, size, false, size, logical_operators); }

/// A real, or with two `numbers` a complex.
template <class T> void floating(Named named, int numbers, weft_type as) {
    constexpr Encoding::Form form =
        std::is_same_v<T, long double> ? Encoding::long_double : Encoding::bits;
    const Encoding encoding = {form, numbers, form == Encoding::bits ? int{sizeof(T)} : 16};
    allow(define(named, basic_layout(numbers * sizeof(T), alignof(T), encoding)), any_operator, as);
}

LayoutPtr pair_layout(const Datatype &value, const Datatype &index) {
    const int64_t offset = value.size + (-value.size & (index.layout->alignment - 1));
    return compose({{0, 1, value.layout}, {offset, 1, index.layout}}, 1, 0, true);
}

struct Pair {
    Named named;
    MPI_Datatype value, index;
    weft_type as;
};

#define NAMED(name)                                                                                    \
    Named { MPI_##name, "MPI_" #name }

const Pair pairs[] = {
    {NAMED(SHORT_INT), MPI_SHORT, MPI_INT, WEFT_INT16_INT32},
    {NAMED(2INT), MPI_INT, MPI_INT, WEFT_INT32_INT32},
    {NAMED(LONG_INT), MPI_LONG, MPI_INT, sizeof(long) == 8 ? WEFT_INT64_INT32 : WEFT_INT32_INT32},
    {NAMED(FLOAT_INT), MPI_FLOAT, MPI_INT, WEFT_FLOAT_INT32},
    {NAMED(DOUBLE_INT), MPI_DOUBLE, MPI_INT, WEFT_DOUBLE_INT32},
    {NAMED(LONG_DOUBLE_INT), MPI_LONG_DOUBLE, MPI_INT, WEFT_LONG_DOUBLE_INT32},
    {NAMED(2INTEGER), MPI_INTEGER, MPI_INTEGER, WEFT_INT32_INT32},
    {NAMED(2REAL), MPI_REAL, MPI_REAL, WEFT_FLOAT_FLOAT},
    {NAMED(2DOUBLE_PRECISION), MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, WEFT_DOUBLE_DOUBLE},
};

void define_integers() {
    for (const Named named : {NAMED(SIGNED_CHAR), NAMED(INT8_T), NAMED(INTEGER1)}) {
        integer<int8_t>(named);
    }
    for (const Named named : {NAMED(SHORT), NAMED(INT16_T), NAMED(INTEGER2)}) {
        integer<int16_t>(named);
    }
    for (const Named named : {NAMED(INT), NAMED(INT32_T), NAMED(INTEGER), NAMED(INTEGER4)}) {
        integer<int32_t>(named);
    }
    for (const Named named :
         {NAMED(LONG_LONG_INT), NAMED(INT64_T), NAMED(INTEGER8), NAMED(COUNT), NAMED(OFFSET)}) {
        integer<int64_t>(named);
    }
    // The standard gives MPI_BYTE and characters fewer operators, but programs use them all.
    for (const Named named : {NAMED(UNSIGNED_CHAR), NAMED(UINT8_T), NAMED(BYTE), NAMED(CHARACTER)}) {
        integer<uint8_t>(named);
    }
    for (const Named named : {NAMED(UNSIGNED_SHORT), NAMED(UINT16_T)}) { integer<uint16_t>(named); }
    for (const Named named : {NAMED(UNSIGNED), NAMED(UINT32_T)}) { integer<uint32_t>(named); }
    for (const Named named : {NAMED(UNSIGNED_LONG_LONG), NAMED(UINT64_T)}) { integer<uint64_t>(named); }
    integer<char>(NAMED(CHAR));
    integer<long>(NAMED(LONG), 4);
    integer<unsigned long>(NAMED(UNSIGNED_LONG), 4);
    integer<MPI_Aint>(NAMED(AINT));
    integer(NAMED(INTEGER16), 16, true, 16, any_operator);
    integer(NAMED(WCHAR), sizeof(wchar_t), false, 2, 0);
    integer(NAMED(PACKED), 1, false, 1, 0);

    for (const Named named : {NAMED(C_BOOL), NAMED(CXX_BOOL), NAMED(LOGICAL1)}) { logical(named, 1); }
    logical(NAMED(LOGICAL2), 2);
    logical(NAMED(LOGICAL4), 4);
    logical(NAMED(LOGICAL), 4);
    logical(NAMED(LOGICAL8), 8);
    logical(NAMED(LOGICAL16), 16);
}

void define_floats() {
    for (const Named named : {NAMED(FLOAT), NAMED(REAL), NAMED(REAL4)}) {
        floating<float>(named, 1, WEFT_FLOAT);
    }
    for (const Named named : {NAMED(DOUBLE), NAMED(DOUBLE_PRECISION), NAMED(REAL8)}) {
        floating<double>(named, 1, WEFT_DOUBLE);
    }
    floating<long double>(NAMED(LONG_DOUBLE), 1, WEFT_LONG_DOUBLE);
    floating<uint16_t>(NAMED(REAL2), 1, WEFT_FLOAT16);
    floating<Quad>(NAMED(REAL16), 1, WEFT_FLOAT128);

    for (const Named named :
         {NAMED(C_COMPLEX), NAMED(CXX_FLOAT_COMPLEX), NAMED(COMPLEX), NAMED(COMPLEX8)}) {
        floating<float>(named, 2, WEFT_COMPLEX_FLOAT);
    }
    for (const Named named : {NAMED(C_DOUBLE_COMPLEX), NAMED(CXX_DOUBLE_COMPLEX), NAMED(DOUBLE_COMPLEX),
                              NAMED(COMPLEX16)}) {
        floating<double>(named, 2, WEFT_COMPLEX_DOUBLE);
    }
    for (const Named named : {NAMED(C_LONG_DOUBLE_COMPLEX), NAMED(CXX_LONG_DOUBLE_COMPLEX)}) {
        floating<long double>(named, 2, WEFT_COMPLEX_LONG_DOUBLE);
    }
    floating<uint16_t>(NAMED(COMPLEX4), 2, WEFT_COMPLEX_FLOAT16);
    floating<Quad>(NAMED(COMPLEX32), 2, WEFT_COMPLEX_FLOAT128);
}

/// Those that MPI-5 does not have.
void define_extras() {
#ifdef MPIX_C_FLOAT16
    floating<uint16_t>({MPIX_C_FLOAT16, "MPIX_C_FLOAT16"}, 1, WEFT_FLOAT16);
#endif
#ifdef WEFT_OPENMPI_ABI
    floating<uint16_t>({MPIX_C_SHORT_FLOAT_COMPLEX, "MPIX_C_SHORT_FLOAT_COMPLEX"}, 2,
                       WEFT_COMPLEX_FLOAT16);
    define(NAMED(2COMPLEX), pair_layout(Datatype::of(MPI_COMPLEX), Datatype::of(MPI_COMPLEX)));
    define(NAMED(2DOUBLE_COMPLEX),
           pair_layout(Datatype::of(MPI_DOUBLE_COMPLEX), Datatype::of(MPI_DOUBLE_COMPLEX)));
#endif
    // MPI-1's markers.
    Layout lower, upper;
    lower.fixed_lb = upper.fixed_ub = true;
    define(NAMED(LB), std::make_shared<Layout>(lower));
    define(NAMED(UB), std::make_shared<Layout>(upper));
}
#undef NAMED

void Type_match_size(int type_class, int size, Out<MPI_Datatype> type) {
    std::vector<MPI_Datatype> candidates;
    switch (type_class) {
    case MPI_TYPECLASS_INTEGER:
        candidates = {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16};
        break;
    case MPI_TYPECLASS_REAL: candidates = {MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16}; break;
    case MPI_TYPECLASS_COMPLEX:
        candidates = {MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32};
        break;
    default: fail(MPI_ERR_ARG, "typeclass is %d", type_class);
    }
    const auto found = std::find_if(candidates.begin(), candidates.end(), [&](MPI_Datatype candidate) {
        return Datatype::of(candidate).size == size;
    });
    if (found == candidates.end()) { fail(MPI_ERR_ARG, "no type of that class has size %d", size); }
    *type = *found;
}

/// A Fortran kind, with its decimal precision and exponent range.
struct FortranKind {
    int precision, range;
    MPI_Datatype type;
};

/// The same arguments always give the same predefined handle.
MPI_Datatype select_kind(std::initializer_list<FortranKind> kinds, int precision, int range,
                         Contents contents) {
    const auto *kind = std::find_if(kinds.begin(), kinds.end(), [&](const FortranKind &k) {
        return precision <= k.precision && range <= k.range;
    });
    if (kind == kinds.end()) { fail(MPI_ERR_ARG, "no type has that precision and range"); }
    const Datatype &base = Datatype::of(kind->type);

    static auto &made = *new std::vector<Datatype *>;
    const Lock lock(shared_state);
    for (const Datatype *type : made) {
        if (type->contents.combiner == contents.combiner &&
            type->contents.integers == contents.integers) {
            return type->handle;
        }
    }
    Datatype *type = made.emplace_back(new Datatype(base.layout, std::move(contents)));
    type->commit();
    type->uniform = &base;
    std::copy_n(base.reductions, operator_count, type->reductions);
    return type->predefine(type->handle)->handle;
}

void Type_create_f90_integer(int range, Out<MPI_Datatype> type) {
    *type = select_kind({{0, 2, MPI_INTEGER1},
                         {0, 4, MPI_INTEGER2},
                         {0, 9, MPI_INTEGER4},
                         {0, 18, MPI_INTEGER8},
                         {0, 38, MPI_INTEGER16}},
                        0, range, {MPI_COMBINER_F90_INTEGER, {range}});
}

void Type_create_f90_real(int precision, int range, Out<MPI_Datatype> type) {
    *type = select_kind({{6, 37, MPI_REAL4},
                         {15, 307, MPI_REAL8},
                         {__LDBL_DIG__, 4931, MPI_LONG_DOUBLE},
                         {33, 4931, MPI_REAL16}},
                        precision, range, {MPI_COMBINER_F90_REAL, {precision, range}});
}

void Type_create_f90_complex(int precision, int range, Out<MPI_Datatype> type) {
    *type = select_kind({{6, 37, MPI_COMPLEX8},
                         {15, 307, MPI_COMPLEX16},
                         {__LDBL_DIG__, 4931, MPI_C_LONG_DOUBLE_COMPLEX},
                         {33, 4931, MPI_COMPLEX32}},
                        precision, range, {MPI_COMBINER_F90_COMPLEX, {precision, range}});
}

// The standard lets pairs that have no name be answered with the null datatype.
void Type_get_value_index(MPI_Datatype value, MPI_Datatype index, Out<MPI_Datatype> type) {
    Datatype::of(value);
    Datatype::of(index);
    *type = MPI_DATATYPE_NULL;
    for (const Pair &pair : pairs) {
        if (pair.value == value && pair.index == index) { *type = pair.named.handle; }
    }
}

} // namespace

void predefine_types() {
    define_integers();
    define_floats();
    for (const Pair &pair : pairs) {
        allow(define(pair.named, pair_layout(Datatype::of(pair.value), Datatype::of(pair.index))),
              any_operator, pair.as);
    }
    define_extras();
}

} // namespace weft::mpi

#include "datatypes/predefined_types.inc"
