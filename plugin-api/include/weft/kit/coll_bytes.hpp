// The buffers of a collective call: how they are cut, and scratch memory beside them.
#pragma once

#include <weft/plugin/coll.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstring>
#include <new>
#include <span>
#include <utility>

namespace weft::kit {

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

/// Does nothing when the data is in place already.
inline void copy(ConstBytes source, std::byte *target) {
    if (!source.empty() && source.data() != target) {
        std::memcpy(target, source.data(), source.size());
    }
}

/// A run of bytes, at the same place in each of a call's buffers.
struct Range {
    size_t offset = 0;
    size_t length = 0;

    [[nodiscard]] size_t end() const { return offset + length; }
    [[nodiscard]] Bytes of(void *buffer) const {
        return {static_cast<std::byte *>(buffer) + offset, length};
    }
    [[nodiscard]] ConstBytes of(const void *buffer) const {
        return {static_cast<const std::byte *>(buffer) + offset, length};
    }
};

/// Cuts a length into runs of whole elements, of at most `limit` bytes unless one element is longer.
class Segments {
public:
    Segments(size_t length, size_t limit, size_t element = 1) : length_(length), step_(length) {
        if (length <= limit) { return; }
        step_ = std::max(limit - limit % element, element);
        count_ = (length + step_ - 1) / step_;
    }

    /// At least 1.
    [[nodiscard]] size_t count() const { return count_; }
    [[nodiscard]] size_t longest() const { return step_; }

    /// Empty past the last.
    Range operator[](size_t index) const {
        const size_t offset = std::min(index * step_, length_);
        return {offset, std::min(step_, length_ - offset)};
    }

private:
    size_t length_;
    size_t step_;
    size_t count_ = 1;
};

/// Cuts a length into `count` runs of whole elements, as evenly as it can.
class Shares {
public:
    Shares(size_t length, int count, size_t element = 1)
        : element_(element), each_(length / element / count), longer_(length / element % count) {}

    /// The shares from `first` up to `last`, as one run.
    [[nodiscard]] Range between(size_t first, size_t last) const {
        return {offset(first), offset(last) - offset(first)};
    }
    Range operator[](size_t index) const { return between(index, index + 1); }

private:
    [[nodiscard]] size_t offset(size_t index) const {
        return (index * each_ + std::min(index, longer_)) * element_;
    }

    size_t element_;
    size_t each_;
    size_t longer_;
};

/// A buffer with a block for each rank: at `extents` in the v forms, and otherwise end to end.
template <class Byte> struct Blocks {
    Byte *base;
    size_t length;
    const weft_extent *extents;

    std::span<Byte> operator[](int rank) const {
        if (extents == nullptr) { return {base + rank * length, length}; }
        if (extents[rank].length == 0) { return {}; } // Its offset may be anything.
        return {base + extents[rank].offset, extents[rank].length};
    }
};

template <class Byte> size_t longest_block(const Blocks<Byte> &blocks, int count) {
    size_t longest = 0;
    for (int rank = 0; rank < count; ++rank) { longest = std::max(longest, blocks[rank].size()); }
    return longest;
}

inline Blocks<const std::byte> send_blocks(const weft_call &call) {
    const bool even = call.operation == WEFT_COLL_SCATTER || call.operation == WEFT_COLL_ALLTOALL;
    return {static_cast<const std::byte *>(call.send), call.length, even ? nullptr : call.send_blocks};
}

inline Blocks<std::byte> receive_blocks(const weft_call &call) {
    auto *base = static_cast<std::byte *>(call.receive);
    switch (call.operation) {
    case WEFT_COLL_GATHER: return {base, call.length, nullptr};
    case WEFT_COLL_ALLGATHER:
    case WEFT_COLL_ALLTOALL: return {base, call.receive_length, nullptr};
    default: return {base, 0, call.receive_blocks};
    }
}

/// Keeps freed buffers of up to 2 MiB, so that a call in steady state takes no page faults. Like
/// FramePool, it has no destructor.
class ScratchPool {
public:
    void clear() {
        for (Free *&buffer : free_) {
            while (buffer != nullptr) { ::operator delete(std::exchange(buffer, buffer->next), line); }
        }
    }

    void *take(size_t size) {
        const size_t bin = bin_of(size);
        if (bin >= free_.size()) { return ::operator new(size, line); }
        if (free_[bin] == nullptr) { return ::operator new(size_t{1} << bin, line); }
        return std::exchange(free_[bin], free_[bin]->next);
    }

    void give(void *memory, size_t size) {
        const size_t bin = bin_of(size);
        if (bin >= free_.size()) { return ::operator delete(memory, line); }
        free_[bin] = new (memory) Free{free_[bin]};
    }

private:
    struct Free {
        Free *next;
    };
    static constexpr std::align_val_t line{64};
    static size_t bin_of(size_t size) { return std::bit_width((size - 1) | 63U); }

    std::array<Free *, 22> free_{};
};

inline constinit ScratchPool scratch_pool;

/// Uninitialised memory for `slots` buffers of one length.
class Scratch {
public:
    explicit Scratch(size_t length, size_t slots = 1)
        : length_(length), size_(length * slots),
          data_(size_ > 0 ? static_cast<std::byte *>(scratch_pool.take(size_)) : nullptr) {}
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;
    ~Scratch() {
        if (data_ != nullptr) { scratch_pool.give(data_, size_); }
    }

    [[nodiscard]] std::byte *data() const { return data_; }

    /// The first `length` bytes of a slot.
    [[nodiscard]] Bytes slot(size_t index, size_t length) const {
        assert(size_ == 0 || index * length_ + length <= size_);
        return {data_ + index * length_, length};
    }

private:
    size_t length_;
    size_t size_;
    std::byte *data_;
};

} // namespace weft::kit
