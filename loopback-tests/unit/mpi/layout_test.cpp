// The datatype engine against a model that lists every byte, and MPI_Dims_create's search.
#include "datatypes/layout.hpp"
#include "topologies/dims.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace weft::mpi {
namespace {

struct Modelled {
    LayoutPtr layout;
    std::vector<int64_t> bytes; // The offset of each, in packed order.
};

class RandomLayouts {
public:
    int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

    Modelled make(int depth) {
        Modelled made;
        if (depth == 0) {
            const int size = 1 << between(0, 4);
            made.layout = basic_layout(size, size, {Encoding::bits, 1, size});
            for (int i = 0; i < size; ++i) { made.bytes.push_back(i); }
            return made;
        }
        std::vector<Part> parts;
        std::vector<int64_t> round;
        for (int i = between(1, 3); i > 0; --i) {
            const Modelled element = make(between(0, depth - 1));
            // Often adjacent, since dense layouts take other paths.
            const int64_t offset = between(0, 1) ? between(-40, 40) : std::ssize(round);
            parts.push_back({offset, between(0, 3), element.layout});
            append(round, element.bytes, offset, parts.back().count, element.layout->extent());
        }
        const int64_t repeats = between(1, 4),
                      stride = between(0, 1) ? between(-60, 60) : std::ssize(round);
        made.layout = compose(parts, repeats, stride);
        if (between(0, 3) == 0) {
            made.layout = resized(made.layout, between(-8, 8), between(-50, 50));
        }
        append(made.bytes, round, 0, repeats, stride);
        return made;
    }

    static void append(std::vector<int64_t> &to, const std::vector<int64_t> &bytes, int64_t offset,
                       int64_t count, int64_t stride) {
        for (int64_t i = 0; i < count; ++i) {
            for (const int64_t byte : bytes) { to.push_back(offset + i * stride + byte); }
        }
    }

private:
    std::mt19937 random_{1};
};

TEST(Layout, PiecesCutAnywhereMatchTheListOfBytes) {
    RandomLayouts layouts;
    constexpr int64_t reach = 1 << 15;
    std::vector<char> memory(2 * reach);
    for (char &byte : memory) { byte = static_cast<char>(layouts.between(1, 255)); }

    for (int trial = 0; trial < 2000; ++trial) {
        const Modelled model = layouts.make(3);
        std::vector<int64_t> bytes;
        RandomLayouts::append(bytes, model.bytes, reach, 3, model.layout->extent());
        ASSERT_EQ(3 * model.layout->size, std::ssize(bytes));
        if (std::any_of(bytes.begin(), bytes.end(),
                        [](int64_t at) { return at < 0 || at >= 2 * reach; })) {
            continue;
        }

        std::vector<char> packed(bytes.size()), unpacked(memory.size()), expected(memory.size());
        for (int64_t at = 0, piece = 0; at < std::ssize(bytes); at += piece) {
            piece = std::min<int64_t>(layouts.between(1, 90), std::ssize(bytes) - at);
            pack(*model.layout, reinterpret_cast<Address>(&memory[reach]), at, &packed[at], piece);
            unpack(*model.layout, reinterpret_cast<Address>(&unpacked[reach]), at, &packed[at], piece);
        }
        for (size_t i = 0; i < bytes.size(); ++i) {
            ASSERT_EQ(packed[i], memory.at(bytes[i])) << "trial " << trial;
            expected[bytes[i]] = packed[i];
        }
        ASSERT_TRUE(unpacked == expected) << "trial " << trial;

        const int64_t elements = layouts.between(0, 3 * model.layout->elements);
        ASSERT_EQ(elements_in(*model.layout, size_of_elements(*model.layout, elements)), elements);
    }
}

TEST(Layout, AdjacentBlocksAreContiguousAndSoNeverCopied) {
    const LayoutPtr word = basic_layout(4, 4, {});
    EXPECT_TRUE(compose({{8, 2, word}, {16, 1, word}}, 5, 12)->contiguous(1000));
    EXPECT_FALSE(compose({{4, 1, word}, {0, 1, word}})->contiguous(1));
    EXPECT_TRUE(resized(word, 0, 8)->contiguous(1));
    EXPECT_FALSE(resized(word, 0, 8)->contiguous(2));
}

TEST(Layout, AMarkerSetsOnlyItsOwnBound) {
    Layout lower;
    lower.fixed_lb = true;
    const LayoutPtr marked = compose({{10, 1, std::make_shared<Layout>(lower)}});
    EXPECT_EQ(marked->lb, 10);
    EXPECT_EQ(marked->ub, 0);
}

TEST(Layout, SizesPast63BitsAreRefused) {
    EXPECT_THROW(compose({{0, INT64_MAX / 2, basic_layout(4, 4, {})}}), std::overflow_error);
}

TEST(Dims, FactorsAreAsCloseAsPossible) {
    using Factors = std::vector<int>;
    EXPECT_EQ(balanced_factors(1, 2), (Factors{1, 1}));
    EXPECT_EQ(balanced_factors(72, 2), (Factors{9, 8}));
    EXPECT_EQ(balanced_factors(360, 3), (Factors{10, 6, 6})); // Ties with 9, 8, 5.
    EXPECT_EQ(balanced_factors(5040, 3), (Factors{21, 16, 15}));
    EXPECT_EQ(balanced_factors(2147483647, 2), (Factors{2147483647, 1}));
    EXPECT_EQ(balanced_factors(1 << 30, 6), Factors(6, 32));
}

} // namespace
} // namespace weft::mpi
