// The frames that a peer has not confirmed, as one run of bytes. Each record is a length and a frame.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <string_view>
#include <vector>

namespace weft {

class ReplayLog {
public:
    using Length = uint32_t;
    using Block = std::array<char, size_t{16} << 10>;

    /// Blocks that no log needs. The last one is the likeliest to be in a cache.
    using Spares = std::vector<std::unique_ptr<Block>>;

    explicit ReplayLog(Spares &spares) : spares_(spares) {}

    /// Positions count every byte that was ever appended.
    [[nodiscard]] uint64_t end() const { return end_; }

    /// False if that would need a new block.
    bool append_in_place(std::string_view head, std::string_view payload) {
        const auto length = static_cast<Length>(head.size() + payload.size());
        if (sizeof length + length > room_) [[unlikely]] { return false; }
        put({reinterpret_cast<const char *>(&length), sizeof length});
        put(head);
        put(payload);
        return true;
    }

    void append(std::string_view head, std::string_view payload);

    /// The bytes from `position` on that lie together. There is at least one.
    [[nodiscard]] std::string_view run_at(uint64_t position) const;

    void drop_before(uint64_t position);

private:
    void put(std::string_view bytes) {
        if (bytes.empty()) { return; }
        std::memcpy(next_, bytes.data(), bytes.size());
        next_ += bytes.size();
        room_ -= bytes.size();
        end_ += bytes.size();
    }
    void put_across_blocks(std::string_view bytes);

    char *next_ = nullptr;
    size_t room_ = 0; ///< In the last block.
    uint64_t end_ = 0;
    uint64_t base_ = 0; ///< The position of the first block.
    std::deque<std::unique_ptr<Block>> blocks_;
    Spares &spares_;
};

} // namespace weft
