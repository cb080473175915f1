#include "peers/replay_log.hpp"

#include <cassert>

namespace weft {
namespace {

constexpr size_t block_size = sizeof(ReplayLog::Block);
constexpr size_t most_spares = 256;

} // namespace

void ReplayLog::append(std::string_view head, std::string_view payload) {
    const auto length = static_cast<Length>(head.size() + payload.size());
    put_across_blocks({reinterpret_cast<const char *>(&length), sizeof length});
    put_across_blocks(head);
    put_across_blocks(payload);
}

void ReplayLog::put_across_blocks(std::string_view bytes) {
    while (!bytes.empty()) {
        if (room_ == 0) {
            if (spares_.empty()) { spares_.push_back(std::make_unique_for_overwrite<Block>()); }
            next_ = blocks_.emplace_back(std::move(spares_.back()))->data();
            room_ = block_size;
            spares_.pop_back();
        }
        const std::string_view part = bytes.substr(0, room_);
        put(part);
        bytes.remove_prefix(part.size());
    }
}

std::string_view ReplayLog::run_at(uint64_t position) const {
    assert(position >= base_ && position < end_);
    const Block &block = *blocks_[(position - base_) / block_size];
    return std::string_view(block.data(), block_size)
        .substr((position - base_) % block_size, end_ - position);
}

void ReplayLog::drop_before(uint64_t position) {
    assert(position <= end_);
    while (!blocks_.empty() && (position == end_ || base_ + block_size <= position)) {
        if (spares_.size() < most_spares) { spares_.push_back(std::move(blocks_.front())); }
        blocks_.pop_front();
        base_ += block_size;
    }
    if (blocks_.empty()) {
        base_ = end_;
        room_ = 0;
    }
}

} // namespace weft
