// The constructors of derived datatypes. `Count` is int, or MPI_Count in the _c forms.
#include "derived_types.hpp"

#include "base/arguments.hpp"

namespace weft::mpi {
namespace {

/// Checks a constructor's arguments and records them, in the order that the standard decodes them.
class Recipe {
public:
    template <class Count>
    Recipe(int combiner, Count) : contents_{combiner}, large_(sizeof(Count) > sizeof(int)) {}

    int integer(int value) { return contents_.integers.emplace_back(value); }
    int64_t number(int64_t value) {
        return large_ ? contents_.counts.emplace_back(value) : integer(value);
    }
    int64_t bytes(int64_t value) {
        return large_ ? number(value) : contents_.addresses.emplace_back(value);
    }
    int64_t count(int64_t value) { return number(not_negative(value, "count", MPI_ERR_COUNT)); }
    int64_t length(int64_t value) { return number(not_negative(value, "a block length")); }
    const LayoutPtr &type(MPI_Datatype old) {
        return contents_.types.emplace_back(&Datatype::of(old))->layout;
    }

    Ref<Datatype> make(LayoutPtr layout) {
        return new Datatype(std::move(layout), std::move(contents_));
    }
    MPI_Datatype hand_out(LayoutPtr layout) { return make(std::move(layout))->hand_out(); }

private:
    Contents contents_;
    bool large_;
};

void Type_dup(MPI_Datatype handle, Out<MPI_Datatype> result) {
    Recipe recipe(MPI_COMBINER_DUP, 0);
    Datatype &old = Datatype::of(handle);
    const Ref<Datatype> copy = recipe.make(recipe.type(handle));
    if (old.committed) { copy->commit(); }
    std::copy_n(old.reductions, operator_count, copy->reductions);
    *result = MPI_DATATYPE_NULL;
    copy_attributes(old, *copy);
    *result = copy->hand_out();
}

void Type_contiguous(auto count, MPI_Datatype old, Out<MPI_Datatype> type) {
    Recipe recipe(MPI_COMBINER_CONTIGUOUS, count);
    *type = recipe.hand_out(compose({{0, recipe.count(count), recipe.type(old)}}));
}

template <class Count>
void Type_create_resized(MPI_Datatype old, int64_t lb, int64_t extent, Out<MPI_Datatype> type) {
    Recipe recipe(MPI_COMBINER_RESIZED, Count{});
    recipe.bytes(lb);
    recipe.bytes(extent);
    *type = recipe.hand_out(resized(recipe.type(old), lb, extent));
}

// ---- Blocks at a stride or at listed offsets, which are in elements or in bytes ----

enum class Unit { element, byte };

int64_t distance(Recipe &recipe, int64_t value, Unit unit, const Layout &element) {
    return unit == Unit::byte ? recipe.bytes(value)
                              : checked_product(recipe.number(value), element.extent());
}

MPI_Datatype make_vector(Recipe recipe, int64_t count, int64_t length, int64_t stride, Unit unit,
                         MPI_Datatype old) {
    recipe.count(count);
    const Part block = {0, recipe.length(length), recipe.type(old)};
    return recipe.hand_out(compose({block}, count, distance(recipe, stride, unit, *block.element)));
}

std::vector<Part> listed_blocks(Recipe &recipe, int64_t count, Counts lengths) {
    std::vector<Part> parts(recipe.count(count));
    for (int64_t i = 0; i < count; ++i) { parts[i].count = recipe.length(lengths[i]); }
    return parts;
}

std::vector<Part> equal_blocks(Recipe &recipe, int64_t count, int64_t length) {
    recipe.count(count);
    return std::vector<Part>(count, {0, recipe.length(length), nullptr});
}

MPI_Datatype place_blocks(Recipe &recipe, std::vector<Part> parts, Counts offsets, Unit unit,
                          MPI_Datatype old) {
    const LayoutPtr element = recipe.type(old);
    bool regular = parts.size() > 2;
    for (size_t i = 0; i < parts.size(); ++i) {
        parts[i].offset = distance(recipe, offsets[i], unit, *element);
        parts[i].element = element;
        if (i > 0) {
            regular &= parts[i].count == parts[0].count &&
                       checked_difference(parts[i].offset, parts[i - 1].offset) ==
                           parts[1].offset - parts[0].offset;
        }
    }
    // A list that happens to be a vector gets the vector's fast path.
    return recipe.hand_out(regular
                               ? compose({parts[0]}, parts.size(), parts[1].offset - parts[0].offset)
                               : compose(std::move(parts)));
}

void Type_vector(auto count, int64_t length, int64_t stride, MPI_Datatype old, Out<MPI_Datatype> type) {
    *type = make_vector({MPI_COMBINER_VECTOR, count}, count, length, stride, Unit::element, old);
}

void Type_create_hvector(auto count, int64_t length, int64_t stride, MPI_Datatype old,
                         Out<MPI_Datatype> type) {
    *type = make_vector({MPI_COMBINER_HVECTOR, count}, count, length, stride, Unit::byte, old);
}

void Type_indexed(auto count, Counts lengths, Counts offsets, MPI_Datatype old,
                  Out<MPI_Datatype> type) {
    Recipe recipe(MPI_COMBINER_INDEXED, count);
    *type = place_blocks(recipe, listed_blocks(recipe, count, lengths), offsets, Unit::element, old);
}

void Type_create_hindexed(auto count, Counts lengths, Counts offsets, MPI_Datatype old,
                          Out<MPI_Datatype> type) {
    Recipe recipe(MPI_COMBINER_HINDEXED, count);
    *type = place_blocks(recipe, listed_blocks(recipe, count, lengths), offsets, Unit::byte, old);
}

void Type_create_indexed_block(auto count, int64_t length, Counts offsets, MPI_Datatype old,
                               Out<MPI_Datatype> type) {
    Recipe recipe(MPI_COMBINER_INDEXED_BLOCK, count);
    *type = place_blocks(recipe, equal_blocks(recipe, count, length), offsets, Unit::element, old);
}

void Type_create_hindexed_block(auto count, int64_t length, Counts offsets, MPI_Datatype old,
                                Out<MPI_Datatype> type) {
    Recipe recipe(MPI_COMBINER_HINDEXED_BLOCK, count);
    *type = place_blocks(recipe, equal_blocks(recipe, count, length), offsets, Unit::byte, old);
}

void Type_create_struct(auto count, Counts lengths, Counts offsets, const MPI_Datatype *olds,
                        Out<MPI_Datatype> type) {
    Recipe recipe(MPI_COMBINER_STRUCT, count);
    std::vector<Part> parts = listed_blocks(recipe, count, lengths);
    for (size_t i = 0; i < parts.size(); ++i) {
        parts[i].offset = recipe.bytes(offsets[i]);
        parts[i].element = recipe.type(not_null(olds, "array_of_types")[i]);
    }
    *type = recipe.hand_out(compose(std::move(parts), 1, 0, true));
}

// ---- Parts of arrays ----

/// Builds from the fastest dimension outwards. `select(d, row)` gives what is taken of dimension `d`,
/// whose elements are `row`.
LayoutPtr nest(int ndims, Counts sizes, int order, LayoutPtr row, auto select) {
    if (ndims < 1) { fail(MPI_ERR_ARG, "ndims is %d", ndims); }
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) { fail(MPI_ERR_ARG, "order is %d", order); }
    for (int i = 0; i < ndims; ++i) {
        const int d = order == MPI_ORDER_C ? ndims - 1 - i : i;
        const int64_t extent =
            checked_product(not_negative(sizes[d], "the size of a dimension"), row->extent());
        row = resized(select(d, row), 0, extent);
    }
    return row;
}

template <class Count>
void Type_create_subarray(int ndims, const Count *all_sizes, Counts subsizes, Counts starts, int order,
                          MPI_Datatype old, Out<MPI_Datatype> type) {
    const Counts sizes = all_sizes;
    Recipe recipe(MPI_COMBINER_SUBARRAY, Count{});
    recipe.integer(ndims);
    for (const Counts array : {sizes, subsizes, starts}) {
        for (int d = 0; d < ndims; ++d) { recipe.number(array[d]); }
    }
    recipe.integer(order);
    *type =
        recipe.hand_out(nest(ndims, sizes, order, recipe.type(old), [&](int d, const LayoutPtr &row) {
            if (starts[d] < 0 || subsizes[d] < 0 || subsizes[d] > sizes[d] - starts[d]) {
                fail(MPI_ERR_ARG, "the subarray leaves the array in dimension %d", d);
            }
            return compose({{starts[d] * row->extent(), subsizes[d], row}});
        }));
}

/// Every distribution is a cyclic one, with blocks of this length.
int64_t block_length(int distribution, int64_t argument, int64_t size, int64_t processes) {
    if (distribution == MPI_DISTRIBUTE_NONE) { return std::max<int64_t>(size, 1); }
    if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC) {
        fail(MPI_ERR_ARG, "a distribution is %d", distribution);
    }
    const int64_t least = distribution == MPI_DISTRIBUTE_CYCLIC
                              ? 1
                              : std::max<int64_t>((size + processes - 1) / processes, 1);
    if (argument == MPI_DISTRIBUTE_DFLT_DARG) { return least; }
    if (argument < least) {
        fail(MPI_ERR_ARG, "blocks of %d do not cover their dimension", static_cast<int>(argument));
    }
    return argument;
}

/// The blocks that process `index` of `processes` gets of `size` rows. The last may be short.
LayoutPtr cyclic_share(const LayoutPtr &row, int64_t size, int64_t block, int64_t index,
                       int64_t processes) {
    const int64_t first = std::min(checked_product(index, block), size),
                  cycle = checked_product(processes, block);
    const int64_t whole = (size - first + cycle - block) / cycle, last = first + whole * cycle;
    const int64_t stride = checked_product(cycle, row->extent());
    std::vector<Part> parts = {{first * row->extent(), 1, compose({{0, block, row}}, whole, stride)}};
    if (last < size) { parts.push_back({last * row->extent(), size - last, row}); }
    return compose(std::move(parts));
}

template <class Count>
void Type_create_darray(int size, int rank, int ndims, const Count *all_sizes, Counts distributions,
                        Counts blocks, Counts grid, int order, MPI_Datatype old,
                        Out<MPI_Datatype> type) {
    const Counts sizes = all_sizes;
    Recipe recipe(MPI_COMBINER_DARRAY, Count{});
    for (const int value : {size, rank, ndims}) { recipe.integer(value); }
    for (int d = 0; d < ndims; ++d) { recipe.number(sizes[d]); }
    for (const Counts array : {distributions, blocks, grid}) {
        for (int d = 0; d < ndims; ++d) { recipe.integer(array[d]); }
    }
    recipe.integer(order);
    if (rank < 0 || rank >= size) { fail(MPI_ERR_RANK, "rank is %d, of %d", rank, size); }

    // The grid of processes is row-major in either order.
    std::vector<int64_t> coords(not_negative(ndims, "ndims"));
    int64_t processes = 1;
    for (int d = ndims - 1; d >= 0; --d) {
        if (grid[d] < 1) { fail(MPI_ERR_ARG, "array_of_psizes[%d] is not positive", d); }
        coords[d] = rank / processes % grid[d];
        processes = checked_product(processes, grid[d]);
    }
    if (processes != size) { fail(MPI_ERR_ARG, "array_of_psizes does not multiply to %d", size); }
    *type =
        recipe.hand_out(nest(ndims, sizes, order, recipe.type(old), [&](int d, const LayoutPtr &row) {
            return cyclic_share(row, sizes[d],
                                block_length(distributions[d], blocks[d], sizes[d], grid[d]), coords[d],
                                grid[d]);
        }));
}

/// Reads a constructor's arguments back, in the order in which Recipe has recorded them.
class Recall {
public:
    explicit Recall(const Contents &contents) : contents_(contents) {}

    Counts integers(int64_t count) { return next(contents_.integers, integers_, count); }
    Counts numbers(int64_t count) {
        return is_large() ? next(contents_.counts, counts_, count) : integers(count);
    }
    Counts bytes(int64_t count) {
        return is_large() ? numbers(count) : next(contents_.addresses, addresses_, count);
    }
    Counts distances(int64_t count, Unit unit) {
        return unit == Unit::byte ? bytes(count) : numbers(count);
    }
    MPI_Count number() { return numbers(1)[0]; }

    std::vector<MPI_Count> sizes(int64_t count) {
        const Counts given = numbers(count);
        std::vector<MPI_Count> wide(count);
        for (int64_t i = 0; i < count; ++i) { wide[i] = given[i]; }
        return wide;
    }

private:
    bool is_large() const { return !contents_.counts.empty(); }

    static Counts next(const auto &values, int64_t &taken, int64_t count) {
        return values.data() + std::exchange(taken, taken + count);
    }

    const Contents &contents_;
    int64_t integers_ = 0, counts_ = 0, addresses_ = 0;
};

void replay_array(Recall in, int combiner, MPI_Datatype old, MPI_Datatype *made) {
    const bool distributed = combiner == MPI_COMBINER_DARRAY;
    const Counts head = in.integers(distributed ? 3 : 1);
    const int ndims = head[distributed ? 2 : 0];
    const std::vector<MPI_Count> sizes = in.sizes(ndims);
    if (distributed) {
        const Counts kinds = in.integers(ndims), blocks = in.integers(ndims), grid = in.integers(ndims);
        return Type_create_darray(head[0], head[1], ndims, sizes.data(), kinds, blocks, grid,
                                  in.integers(1)[0], old, made);
    }
    const Counts subsizes = in.numbers(ndims), starts = in.numbers(ndims);
    Type_create_subarray(ndims, sizes.data(), subsizes, starts, in.integers(1)[0], old, made);
}

MPI_Datatype replay_blocks(Recall in, int combiner, MPI_Datatype old) {
    const bool strided = combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_HVECTOR;
    const bool listed = combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_HINDEXED;
    const bool in_elements = combiner == MPI_COMBINER_VECTOR || combiner == MPI_COMBINER_INDEXED ||
                             combiner == MPI_COMBINER_INDEXED_BLOCK;
    const Unit unit = in_elements ? Unit::element : Unit::byte;
    const MPI_Count count = in.number();
    const Counts lengths = in.numbers(listed ? count : 1),
                 offsets = in.distances(strided ? 1 : count, unit);
    Recipe recipe(combiner, count);
    if (strided) { return make_vector(recipe, count, lengths[0], offsets[0], unit, old); }
    return place_blocks(recipe,
                        listed ? listed_blocks(recipe, count, lengths)
                               : equal_blocks(recipe, count, lengths[0]),
                        offsets, unit, old);
}

MPI_Datatype replay(Recall in, int combiner, const MPI_Datatype *olds) {
    MPI_Datatype made = MPI_DATATYPE_NULL;
    if (combiner == MPI_COMBINER_DUP || combiner == MPI_COMBINER_CONTIGUOUS) {
        Type_contiguous(combiner == MPI_COMBINER_DUP ? 1 : in.number(), *olds, &made);
    } else if (combiner == MPI_COMBINER_RESIZED) {
        const Counts bounds = in.bytes(2);
        Type_create_resized<MPI_Count>(*olds, bounds[0], bounds[1], &made);
    } else if (combiner == MPI_COMBINER_STRUCT) {
        const MPI_Count count = in.number();
        const Counts lengths = in.numbers(count);
        Type_create_struct(count, lengths, in.bytes(count), olds, &made);
    } else if (combiner == MPI_COMBINER_SUBARRAY || combiner == MPI_COMBINER_DARRAY) {
        replay_array(in, combiner, *olds, &made);
    } else {
        made = replay_blocks(in, combiner, *olds);
    }
    return made;
}

} // namespace

Ref<Datatype> remake(const Contents &contents,
                     const std::function<Ref<Datatype>(Datatype &old)> &replace) {
    std::vector<Ref<Datatype>> olds;
    std::vector<MPI_Datatype> handles;
    handles.reserve(contents.types.size());
    for (const Ref<Datatype> &old : contents.types) {
        handles.push_back(olds.emplace_back(replace(*old))->handle);
    }
    const Ref<Datatype> made =
        &Datatype::of(replay(Recall(contents), contents.combiner, handles.data()));
    made->take_back(MPI_ERR_TYPE);
    return made;
}

} // namespace weft::mpi

#include "datatypes/derived_types.inc"
