// Builds layouts, and counts their elements.
#include "layout.hpp"

#include <algorithm>
#include <stdexcept>

namespace weft::mpi {
namespace {

[[noreturn]] void overflow() { throw std::overflow_error("a size or extent exceeds 63 bits"); }

/// How far `count` steps reach below and above where they start.
struct Reach {
    int64_t below, above;

    Reach(int64_t count, int64_t step) {
        const int64_t last = checked_product(count - 1, step);
        below = std::min<int64_t>(last, 0);
        above = std::max<int64_t>(last, 0);
    }
};

/// The lowest or highest of some bounds. Those fixed by resizing outrank the others.
struct Bound {
    bool upper;
    bool seen = false, fixed = false;
    int64_t value = 0;

    void add(int64_t bound, bool is_fixed) {
        if (fixed && !is_fixed) { return; }
        if (!seen || is_fixed != fixed || (upper ? bound > value : bound < value)) { value = bound; }
        seen = true;
        fixed = is_fixed;
    }
};

void set_bounds(Layout &layout, const std::vector<Part> &parts) {
    const Reach rounds(layout.repeats, layout.stride);
    Bound lb{false}, ub{true}, true_lb{false}, true_ub{true};
    for (const Part &part : parts) {
        if (part.count == 0) { continue; }
        const Layout &element = *part.element;
        const Reach array(part.count, element.extent());
        const int64_t low = checked_sum(part.offset, checked_sum(array.below, rounds.below));
        const int64_t high = checked_sum(part.offset, checked_sum(array.above, rounds.above));
        if (element.size > 0 || element.fixed_lb) {
            lb.add(checked_sum(low, element.lb), element.fixed_lb);
        }
        if (element.size > 0 || element.fixed_ub) {
            ub.add(checked_sum(high, element.ub), element.fixed_ub);
        }
        if (element.size > 0) {
            true_lb.add(checked_sum(low, element.true_lb), false);
            true_ub.add(checked_sum(high, element.true_ub), false);
        }
    }
    layout.lb = lb.value;
    layout.ub = ub.value;
    layout.fixed_lb = lb.fixed;
    layout.fixed_ub = ub.fixed;
    layout.true_lb = true_lb.value;
    layout.true_ub = true_ub.value;
    checked_difference(layout.ub, layout.lb);
    checked_difference(layout.true_ub, layout.true_lb);
}

/// Converts between two measures of an array's start: packed bytes and basic elements.
int64_t convert(const Layout &layout, int64_t amount, int64_t Layout::*from, int64_t Layout::*to) {
    if (layout.size == 0) { return 0; }
    const int64_t round = layout.*from / layout.repeats;
    int64_t result = checked_product(amount / round, layout.*to / layout.repeats);
    amount %= round;
    for (const Part &part : layout.parts) {
        const Layout &element = *part.element;
        if (amount < part.count * element.*from) {
            const int64_t rest = convert(element, amount, from, to);
            return rest < 0 ? rest : checked_sum(result, rest);
        }
        amount -= part.count * element.*from;
        result = checked_sum(result, part.count * element.*to);
    }
    return amount == 0 ? result : -1;
}

} // namespace

int64_t checked_sum(int64_t a, int64_t b) {
    if (__builtin_add_overflow(a, b, &a)) { overflow(); }
    return a;
}

int64_t checked_difference(int64_t a, int64_t b) {
    if (__builtin_sub_overflow(a, b, &a)) { overflow(); }
    return a;
}

int64_t checked_product(int64_t a, int64_t b) {
    if (__builtin_mul_overflow(a, b, &a)) { overflow(); }
    return a;
}

LayoutPtr basic_layout(int64_t size, int64_t alignment, Encoding encoding) {
    auto layout = std::make_shared<Layout>();
    layout->size = layout->ub = layout->true_ub = size;
    layout->elements = 1;
    layout->external_size = encoding.numbers * encoding.width;
    layout->alignment = alignment;
    layout->encoding = encoding;
    return layout;
}

LayoutPtr compose(std::vector<Part> parts, int64_t repeats, int64_t stride, bool padded) {
    const auto result = std::make_shared<Layout>();
    if (repeats == 0) { return result; }
    Layout &layout = *result;
    layout.repeats = repeats;
    layout.stride = stride;
    set_bounds(layout, parts);

    std::erase_if(parts, [](const Part &part) { return part.count == 0 || part.element->size == 0; });
    int64_t round = 0;
    for (Part &part : parts) {
        const Layout &element = *part.element;
        layout.dense &=
            element.contiguous(part.count) && part.offset + element.true_lb - round == layout.true_lb;
        part.packed_offset = round;
        round = checked_sum(round, checked_product(part.count, element.size));
        layout.size = checked_product(round, repeats);
        layout.elements += repeats * part.count * element.elements;
        layout.external_size += repeats * part.count * element.external_size;
        layout.alignment = std::max(layout.alignment, element.alignment);
    }
    layout.dense &= repeats == 1 || stride == round || round == 0;
    layout.parts = std::move(parts);
    if (padded && !layout.fixed_ub) {
        layout.ub = checked_sum(layout.ub, -layout.extent() & (layout.alignment - 1));
    }
    return result;
}

LayoutPtr resized(const LayoutPtr &layout, int64_t lb, int64_t extent) {
    auto copy = std::make_shared<Layout>(*compose({{0, 1, layout}}));
    copy->lb = lb;
    copy->ub = checked_sum(lb, extent);
    copy->fixed_lb = copy->fixed_ub = true;
    return copy;
}

int64_t elements_in(const Layout &layout, int64_t size) {
    return convert(layout, size, &Layout::size, &Layout::elements);
}

int64_t size_of_elements(const Layout &layout, int64_t elements) {
    return convert(layout, elements, &Layout::elements, &Layout::size);
}

} // namespace weft::mpi
