// What the kernel knows of the network under a connection.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>
#include <weft/kit/fd.hpp>

#include "settings.hpp"

namespace weft::tcp {

class LossGauge {
public:
    struct Reading {
        bool lossy;
        std::chrono::milliseconds silence; // Zero unless something waits for an answer.
    };

    /// It covers the time since the last.
    Reading read(int socket);

private:
    uint32_t sent_ = 0;
    uint32_t resent_ = 0;
};

/// Looks whether the addresses that a dial had to pass over have come back.
class Detour {
public:
    void add(const Endpoint &endpoint) { better_.push_back(endpoint); }

    /// Each call may take one step, and none waits.
    bool is_over(const Settings &settings);

private:
    using Clock = std::chrono::steady_clock;

    std::vector<Endpoint> better_;
    kit::Fd knock_;
    Clock::time_point next_step_;
    unsigned failures_ = 0;
    unsigned successes_ = 0; // In a row.
};

} // namespace weft::tcp
