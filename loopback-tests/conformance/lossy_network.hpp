// A network namespace in which IP packets are lost, repeated, reordered and delayed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "options.hpp"
#include "process.hpp"

namespace conform {

/// Every packet between two processes of one namespace crosses its loopback interface. There a filter
/// drops them all, after a relay has taken a copy of each, and lets pass what the relay sends. Unlike
/// netem, which many kernels lack, the relay follows the seed.
class LossyNetwork {
public:
    /// Moves this process there, for good. Throws, with the reason, if it may not. At first the network
    /// is perfect.
    explicit LossyNetwork(uint64_t seed);

    void impair(const Impairment &impairment);

    [[nodiscard]] uint64_t packets() const { return state_->packets; }
    [[nodiscard]] uint64_t lost() const { return state_->lost; }

private:
    /// Shared with the relay's process.
    struct State {
        std::atomic<double> loss;
        std::atomic<double> delay;
        std::atomic<uint64_t> packets;
        std::atomic<uint64_t> lost;
    };

    [[noreturn]] void relay(uint64_t seed);

    std::shared_ptr<State> state_;
    std::optional<Process> relay_;
};

} // namespace conform
