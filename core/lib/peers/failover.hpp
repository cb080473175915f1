// Which of the links to a process on another host to trust, when to dial again, and when to give up.
//
// Silence alone proves nothing, since the peer may be stopped. A link is given up when its transport
// ends it, or when it does badly while another answers.
#pragma once

#include <bitset>
#include <map>
#include <optional>

#include "peers/link.hpp"
#include "peers/routes.hpp"

namespace weft {

class Failover {
public:
    explicit Failover(Peer &peer) : peer_(peer) {}

    /// There is traffic to watch.
    void wake() {
        if (due_ == never) [[unlikely]] { review_by(Clock::now() + calm_period); }
    }

    /// This process waits for the peer, so the next review pings it even with nothing unconfirmed.
    void await() {
        awaited_ = true;
        wake();
    }

    /// Examines the links if that is due, and says when it will be next.
    Clock::time_point review(Clock::time_point now);

    void on_up(Link &link);
    void on_ended(Link &link);
    void on_pong(Link &link);
    void on_lost();

    /// Chooses the link for ordered traffic, dials what is missing, and gives up a peer that is lost.
    void steer(Clock::time_point now);

    static constexpr Clock::time_point never = Clock::time_point::max();

private:
    static constexpr Clock::duration calm_period = std::chrono::milliseconds(500);

    /// What is known of the route from one local device.
    struct Path {
        std::string name;
        Clock::time_point since;                 ///< Of its latest dial, or of its link.
        std::optional<Clock::time_point> pinged; ///< And not answered yet.
        std::bitset<8> troubles;                 ///< At the latest reviews.
        uint32_t answers = 0;                    ///< In a row, and in good time.
        uint32_t dials = 0;                      ///< Since it last had a link.
        uint32_t failures = 0;                   ///< Of links that did not last.
        bool was_up = false;
        bool refused = false; ///< Its latest dial.
    };

    Path &path_of(const Link &link) { return paths_[link.device.index]; }
    void review_by(Clock::time_point time);
    void examine(Link &link, Clock::time_point now, bool in_use);
    void ping(Link &link, Clock::time_point now);
    void abandon(Link &link, const char *reason);
    void choose_out();
    void redial(Clock::time_point now);
    void judge_outage(Clock::time_point now);
    [[nodiscard]] std::span<const Route> routes();
    [[nodiscard]] bool has_witness();
    [[nodiscard]] bool is_troubled();
    [[nodiscard]] bool has_parted() const;

    Peer &peer_;
    std::map<uint32_t, Path> paths_;
    Clock::time_point due_ = never;
    bool awaited_ = false;

    // Since the peer last answered.
    std::optional<Clock::time_point> doubted_;
    std::string cause_; ///< Why the first link ended, as "plugin: reason".
    std::string news_;  ///< The same for the user, once another link proves to work.

    // While no link is up.
    Clock::time_point last_end_;
    std::optional<Clock::time_point> refused_;
};

} // namespace weft
