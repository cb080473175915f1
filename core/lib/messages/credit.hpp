// Flow control for eager messages, which bounds the memory that unexpected payloads can take.
//
// A receiver lends each sender a window from its pool. The sender spends it, and gets it back as the
// messages are received. A sender that runs short asks for more, and if refused sends only envelopes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace weft {

/// The receiver's account of one sender.
class Credit {
public:
    /// An empty message takes memory too.
    static constexpr uint64_t cost(uint64_t payload) { return payload + 64; }

    static void configure(uint64_t limit, uint32_t ranks) {
        pool_ = limit;
        // Half of the pool stays free for the senders that turn out to need it.
        usual_window_ = std::min(uint64_t{8} << 20, limit / 2 / ranks);
    }

    /// The first grant.
    uint64_t open() { return widen(std::min(usual_window_, pool_ / 2)); }

    /// The sender is gone.
    void close() { pool_ += std::exchange(window_, 0); }

    [[nodiscard]] bool covers(uint64_t payload) const { return payload < window_; }

    /// A message has left Weft's memory. True when it is time to `settle`.
    bool consume(uint64_t payload) {
        owed_ += cost(payload);
        return owed_ >= window_ / 2;
    }

    /// What to grant now. A window that has grown returns to its usual size.
    uint64_t settle() {
        const uint64_t surplus = std::min(owed_, window_ - std::min(window_, usual_window_));
        window_ -= surplus;
        pool_ += surplus;
        return std::exchange(owed_, 0) - surplus;
    }

    /// What to grant a sender that lacks `need`.
    uint64_t answer(uint64_t need) {
        const uint64_t owed = std::exchange(owed_, 0);
        if (owed >= need || need - owed > pool_) { return owed; }
        return owed + widen(std::max(need - owed, std::min(window_, pool_ / 2)));
    }

private:
    uint64_t widen(uint64_t bytes) {
        pool_ -= bytes;
        window_ += bytes;
        return bytes;
    }

    static inline uint64_t pool_ = 0;
    static inline uint64_t usual_window_ = 0;

    uint64_t window_ = 0;
    uint64_t owed_ = 0;
};

} // namespace weft
