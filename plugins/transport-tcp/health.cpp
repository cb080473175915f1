#include "health.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "socket.hpp"

namespace weft::tcp {

LossGauge::Reading LossGauge::read(int socket) {
    // Congestion drops far less than one segment in so many.
    constexpr uint32_t lossy_share = 10;
    const Sending now = sending(socket);
    const uint32_t sent = now.segments - std::exchange(sent_, now.segments);
    const uint32_t resent = now.resent - std::exchange(resent_, now.resent);
    return {now.retrying || now.unanswered || (resent > 0 && resent >= sent / lossy_share),
            now.unanswered ? now.since_answer : std::chrono::milliseconds()};
}

/// The peer's listener takes a knock for a stranger that left.
bool Detour::is_over(const Settings &settings) {
    using namespace std::chrono_literals;
    constexpr unsigned convincing = 3;
    if (better_.empty() || Clock::now() < next_step_) { return false; }
    next_step_ = Clock::now() + 400ms;

    const bool knocked = static_cast<bool>(knock_);
    const bool answered = knocked && is_connected(knock_.get());
    knock_ = {};
    if (answered && ++successes_ >= convincing) { return true; }
    if (knocked && !answered) {
        successes_ = 0;
        // An address that a firewall guards will never answer.
        next_step_ += std::min<Clock::duration>(++failures_ * 50ms, 30s);
        return false;
    }
    try {
        knock_ = connect_to(better_[failures_ % better_.size()], settings);
    } catch (const std::system_error &) {
        successes_ = 0;
        ++failures_;
    }
    return false;
}

} // namespace weft::tcp
