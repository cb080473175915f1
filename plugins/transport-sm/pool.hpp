// The sender's chunks for long messages, shared by all of its receivers, so that rings can stay small.
#pragma once

#include <vector>
#include <weft/kit/shared_memory.hpp>

#include "ring.hpp"

namespace weft::sm {

class Pool {
public:
    static constexpr size_t chunk_size = whole_lines(max_message) + line;
    static constexpr size_t chunk_count = 30;
    static constexpr size_t size = chunk_size * chunk_count;

    /// Makes the memory on first use. False if that failed: long messages then go through the rings.
    bool open();
    [[nodiscard]] int file() const { return file_.get(); }
    [[nodiscard]] bool exhausted() const { return free_.empty(); }
    [[nodiscard]] std::byte *chunk(uint8_t number) const { return memory_.get() + number * chunk_size; }

    /// The one freed last, which is the likeliest to be in cache.
    uint8_t take() {
        const uint8_t number = free_.back();
        free_.pop_back();
        return number;
    }

    void give(uint8_t number) { free_.push_back(number); }

private:
    kit::Fd file_;
    kit::Mapping memory_;
    std::vector<uint8_t> free_;
    bool tried_ = false;
};

} // namespace weft::sm
