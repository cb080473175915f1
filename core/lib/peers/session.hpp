// The frames between two processes on different hosts, which outlive any one link.
//
// Each direction stands alone. The sender logs its frames until the receiver confirms their position.
// To move to another link it says `resume` there, with a new epoch and the last confirmed position, and
// replays the rest. The receiver listens only to the link of the newest epoch, and skips what it has.
// loopback-tests/unit/core/resume.pml is the Spin model.
#pragma once

#include <string>

#include "peers/frame.hpp"
#include "peers/replay_log.hpp"

struct weft_peer;

namespace weft {

class Peer;
using Link = weft_peer;

class Session {
public:
    /// Tell apart the sessions that two processes have had, should one of them have started afresh.
    struct Serials {
        uint64_t own;
        uint64_t peers; ///< 0 until its hello.
    };

    Serials serials;
    bool heard_goodbye = false;

    Session(Peer &peer, uint64_t serial);

    // ---- Sending ----

    /// Logs a frame that the link has taken.
    void record(std::string_view head, std::string_view payload) {
        if (!log_.append_in_place(head, payload)) [[unlikely]] { grow_log(head, payload); }
        sent_ = log_.end();
    }

    /// Logs a frame that is yet to be sent.
    void defer(std::string_view head, std::string_view payload) { grow_log(head, payload); }

    void resume_on(Link &link);

    /// Sends what the present link has not had, and says whether any went.
    bool replay(Link &link);
    void on_confirmed(uint64_t position);

    [[nodiscard]] uint32_t epoch() const { return epoch_; }
    [[nodiscard]] bool caught_up() const { return sent_ == log_.end(); }
    [[nodiscard]] uint64_t unconfirmed() const { return log_.end() - confirmed_; }

    /// Credit bounds the eager messages in the log, and this all other traffic.
    [[nodiscard]] bool is_full() const { return unconfirmed() >= most_unconfirmed; }

    // ---- Receiving ----

    /// Counts a frame. False if it came by a link that the peer has left, and will come again.
    bool admit(Link &link, size_t size);
    void on_resume(Link &link, const wire::Header &header);
    void on_replay(Link &link, std::string_view piece);
    void confirm(Link &link);

    [[nodiscard]] uint64_t received() const { return received_; }

private:
    static constexpr uint64_t confirm_after = uint64_t{1} << 20;
    static constexpr uint64_t most_unconfirmed = 4 * confirm_after;

    void grow_log(std::string_view head, std::string_view payload);
    void count(Link &link, size_t size);

    Peer &peer_;
    ReplayLog log_;
    uint64_t sent_ = 0;
    uint64_t confirmed_ = 0; ///< Always between two records.
    uint32_t epoch_ = 0;

    uint32_t peers_epoch_ = 0;
    uint64_t received_ = 0;
    uint64_t reported_ = 0;
    uint64_t to_skip_ = 0; ///< Of the replay.
    std::string partial_;  ///< The start of a record.
};

} // namespace weft
