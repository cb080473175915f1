// Makes all ranks end, with ever stronger signals.
#pragma once

#include "job/agents.hpp"

namespace weft::run {

class Shutdown {
public:
    /// Between one signal and the next, stronger one.
    static constexpr std::chrono::seconds grace{2};

    Shutdown(EventLoop &loop, Agents &agents) : agents_(agents), next_step_(loop) {}

    /// Sends `signal` now, then SIGTERM and SIGKILL in turn, and at last cuts the agents off.
    void escalate(int signal);

    /// No rank is left, so there is nothing more to send.
    void cancel() { next_step_.cancel(); }

    [[nodiscard]] bool has_begun() const { return !sent_.empty(); }
    [[nodiscard]] bool has_sent(int signal) const { return sent_.contains(signal); }

private:
    Agents &agents_;
    std::set<int> sent_;
    Timer next_step_;
};

} // namespace weft::run
