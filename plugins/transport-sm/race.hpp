// Which way of moving long messages is faster between two processes, found by timing both.
//
// Two copies through shared memory win between cores that share a cache, and the kernel's one copy wins
// between others. That depends on the length too, and on a virtual machine it changes as the job runs.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>

namespace weft::sm {

enum class Way : uint8_t { two_copies, one_copy };

/// Of the last long message that began to arrive, whichever way it takes.
struct Timing {
    using Clock = std::chrono::steady_clock;
    using Nanoseconds = std::chrono::duration<float, std::nano>;

    size_t length = 0;
    bool crowded = false;
    Clock::time_point start{};
    size_t awaited = 0; ///< In chunks.
    size_t copied = 0;  ///< By this rank, and how long that took.
    Nanoseconds copying{};

    void count_copy(size_t bytes, Clock::time_point began) {
        copied += bytes;
        copying += Clock::now() - began;
    }

    /// For each byte. Where ranks take turns on the CPUs, the least work wins, and not the least wait.
    [[nodiscard]] float cost(Way way) const {
        if (crowded && copied > 0) {
            return (way == Way::two_copies ? 2 : 1) * copying.count() / static_cast<float>(copied);
        }
        // In an exchange, the wait for two copies includes this rank's own send, and that for one does
        // not.
        const float handicap = way == Way::one_copy ? 1.4F : 1;
        return handicap * Nanoseconds(Clock::now() - start).count() / static_cast<float>(length);
    }
};

/// For messages of about one length.
class Race {
public:
    /// The way for the next message: the winner, but for a trial now and then.
    Way choose() {
        if (left_ == 0) {
            on_trial_ = !on_trial_;
            left_ = on_trial_ ? trial_length : messages_between_trials();
            tried_ = other(winner());
        }
        --left_;
        return on_trial_ ? tried_ : winner();
    }

    void record(Way way, float time_per_byte) {
        auto &recent = recent_[static_cast<size_t>(way)];
        recent = {time_per_byte, recent[0]};
    }

private:
    /// The first message of a trial finds the caches as the other way left them.
    static constexpr uint32_t trial_length = 2;
    static constexpr float unknown = 1e9;

    static Way other(Way way) { return way == Way::one_copy ? Way::two_copies : Way::one_copy; }

    /// The better of the last two, so that one interruption does not decide.
    [[nodiscard]] float cost(Way way) const {
        return std::ranges::min(recent_[static_cast<size_t>(way)]);
    }

    [[nodiscard]] Way winner() const {
        return cost(Way::one_copy) < cost(Way::two_copies) ? Way::one_copy : Way::two_copies;
    }

    /// So many that the trials lose about 2%.
    [[nodiscard]] uint32_t messages_between_trials() const {
        const float loss = cost(other(winner())) / cost(winner()) - 1;
        return static_cast<uint32_t>(std::clamp(50 * trial_length * loss, 8.0F, 200.0F));
    }

    std::array<std::array<float, trial_length>, 2> recent_{{{unknown, unknown}, {unknown, unknown}}};
    uint32_t left_ = trial_length + 1; ///< The very first message pays for page faults.
    bool on_trial_ = false;
    Way tried_ = Way::one_copy;
};

} // namespace weft::sm
