// A process's chunks for long messages. They serve all of its links, so that rings can stay small.
//
// Writing a line that another core has in its cache costs more than the copy itself. So either end of
// a link may write to a free chunk, and prefers one that it has just read. Failing that, the owner goes
// round the whole pool, which is larger than the cache of the core that read it last.
#pragma once

#include <array>
#include <cassert>
#include <weft/kit/shared_memory.hpp>

#include "ring.hpp"

namespace weft::sm {

struct Chunk {
    static constexpr size_t size = whole_lines(max_message) + line;

    /// The ticket of the link that it serves, from the writer's claim until the reader is done; or 0.
    std::atomic<uint64_t> holder;
    std::byte rest[size - sizeof holder];

    std::byte *at(size_t offset) { return reinterpret_cast<std::byte *>(this) + offset; }

    bool claim(uint64_t ticket) {
        uint64_t none = 0;
        return holder.compare_exchange_strong(none, ticket, std::memory_order_acquire);
    }
    void free() { holder.store(0, std::memory_order_release); }
};

class Pool {
public:
    static constexpr uint8_t chunk_count = 30;
    static constexpr size_t size = sizeof(Chunk) * chunk_count;

    /// Makes the memory on first use. False if that failed: long messages then go through the rings.
    bool open();

    /// Maps another process's pool.
    void map(const kit::Fd &file) { memory_ = kit::map_shared_file(file, size); }

    [[nodiscard]] bool mapped() const { return memory_ != nullptr; }
    [[nodiscard]] int file() const { return file_.get(); }
    Chunk &operator[](size_t number) const {
        assert(mapped() && number < chunk_count);
        return reinterpret_cast<Chunk *>(memory_.get())[number];
    }

    /// The number of the next free chunk, or -1.
    int claim_next(uint64_t ticket);

    /// For a link whose other end will touch them no more.
    void free_all(uint64_t ticket) const;

private:
    kit::Fd file_;
    kit::Mapping memory_;
    uint8_t last_claimed_ = 0;
    bool tried_ = false;
};

/// For each chunk that a link has sent and its peer has not read yet, the place in the ring that the
/// reader will then have passed. The oldest is first.
class Loans {
public:
    [[nodiscard]] size_t size() const { return end_ - first_; }

    void add(uint64_t place) {
        assert(size() < places_.size());
        places_[end_++ % places_.size()] = place;
    }

    void forget_up_to(uint64_t consumed) {
        while (first_ != end_ && places_[first_ % places_.size()] <= consumed) { ++first_; }
    }

private:
    size_t first_ = 0;
    size_t end_ = 0;
    std::array<uint64_t, std::bit_ceil(Pool::chunk_count)> places_{};
};

} // namespace weft::sm
