// Flow control for eager messages, which bounds the memory that unexpected payloads can take.
//
// A receiver lends each sender a window from its pool. The sender spends it, and gets it back as the
// messages are received. A sender that runs short asks for more, and if refused sends only envelopes.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <utility>

namespace weft {

/// The memory that a receiver can lend.
struct CreditPool {
    const uint64_t limit;
    const uint32_t ranks;
    uint64_t free = limit;
    uint32_t talkers = 0;

    CreditPool(uint64_t bytes, uint32_t job_size) : limit(bytes), ranks(job_size) {}

    /// A part of one half. The other stays free for the senders that turn out to need it.
    [[nodiscard]] uint64_t share_among(uint32_t senders) const {
        return std::min(uint64_t{8} << 20, limit / 2 / senders);
    }
    [[nodiscard]] uint64_t usual_window() const {
        return share_among(std::min(ranks, std::max(talkers, 16U)));
    }

    /// In a large job most ranks never talk, so those that do get more than their share while a quarter
    /// is free.
    [[nodiscard]] uint64_t first_window() const {
        const uint64_t bonus = std::min(usual_window(), (free - std::min(free, limit / 4)) / 256);
        return std::min(std::max(share_among(ranks), bonus), free / 2);
    }
};

/// The receiver's account of one sender.
class Credit {
public:
    /// An empty message takes memory too.
    static constexpr uint64_t cost(uint64_t payload) { return payload + 64; }

    explicit Credit(CreditPool &pool) : pool_(pool) {}

    /// The first grant.
    uint64_t open() {
        pool_.talkers += std::exchange(open_, true) ? 0 : 1;
        return widen(pool_.first_window());
    }

    /// The sender is gone.
    void close() {
        pool_.talkers -= std::exchange(open_, false) ? 1 : 0;
        pool_.free += std::exchange(window_, 0);
    }

    [[nodiscard]] bool covers(uint64_t payload) const { return payload < window_; }

    /// A message has left Weft's memory. True when it is time to `settle`.
    bool consume(uint64_t payload) {
        owed_ += cost(payload);
        return owed_ >= window_ / 2;
    }

    /// What to grant now. A window that has grown returns to its usual size.
    uint64_t settle() {
        const uint64_t surplus = std::min(owed_, window_ - std::min(window_, pool_.usual_window()));
        window_ -= surplus;
        pool_.free += surplus;
        return std::exchange(owed_, 0) - surplus;
    }

    /// What to grant a sender that lacks `need`.
    uint64_t answer(uint64_t need) {
        const uint64_t owed = std::exchange(owed_, 0);
        if (owed >= need || need - owed > pool_.free) { return owed; }
        return owed + widen(std::max(need - owed, std::min(window_, pool_.free / 2)));
    }

private:
    uint64_t widen(uint64_t bytes) {
        assert(bytes <= pool_.free);
        pool_.free -= bytes;
        window_ += bytes;
        return bytes;
    }

    CreditPool &pool_;
    uint64_t window_ = 0;
    uint64_t owed_ = 0;
    bool open_ = false;
};

} // namespace weft
