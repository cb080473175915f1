// A long call, cut into the rounds of a pipeline.
#pragma once

#include <cassert>
#include <optional>
#include <weft/kit/coll_bytes.hpp>

namespace weft::sm {

struct Round {
    uint64_t number; ///< From 1, and on from the call before. It is the same on all ranks.
    kit::Range part; ///< Of the call's data.

    /// The same part of a block, which may end before it does.
    template <class Byte> [[nodiscard]] std::span<Byte> within(std::span<Byte> block) const {
        const size_t begin = std::min(part.offset, block.size());
        return block.subspan(begin, std::min(part.length, block.size() - begin));
    }
};

/// A pipeline goes in steps. In step s, the stage that lags by k works on the call's round s - k.
class Rounds {
public:
    Rounds(uint64_t first, kit::Segments parts) : first_(first), parts_(parts) {}

    [[nodiscard]] size_t count() const { return parts_.count(); }
    [[nodiscard]] size_t longest() const { return parts_.longest(); }

    Round operator[](size_t index) const {
        assert(index < count());
        return {first_ + index, parts_[index]};
    }

    /// Nothing while the stage has yet to begin, and when it is done.
    [[nodiscard]] std::optional<Round> at(size_t step, size_t lag) const {
        if (step < lag || step - lag >= count()) { return std::nullopt; }
        return (*this)[step - lag];
    }

private:
    uint64_t first_;
    kit::Segments parts_;
};

} // namespace weft::sm
