// Which way of moving long messages is faster between two processes, found by timing both.
//
// Two copies through shared memory win between cores that share a cache, and the kernel's one copy wins
// between others. That depends on the length too, and on a virtual machine it changes as the job runs.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace weft::sm {

enum class Way : uint8_t { two_copies, one_copy };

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
