// A peer, with the state of the messages that travel to and from it.
#pragma once

#include <utility>

#include "messages/credit.hpp"
#include "messages/matcher.hpp"
#include "peers/peer.hpp"

namespace weft {

struct Messenger;

class Channel final : public Peer {
public:
    enum class Allowance : uint8_t { asked, granted, refused };

    Messenger &messenger;

    // Sending.
    uint64_t direct_below = 0; ///< A message shorter than this may go straight to `out`.
    uint64_t credit = 0;
    Allowance allowance = Allowance::asked; ///< The first grant comes unasked.
    List<Request> backlog;
    List<Request> held;
    List<Request> transfers;

    // Receiving.
    Credit window;
    Request *assembling = nullptr; ///< Where `next` frames go, if the message has matched,
    Message *buffering = nullptr;  ///< and if not.

    Channel(Messenger &owner, weft_name who);

    static Channel &of(Link &link) { return static_cast<Channel &>(link.peer); }

    /// The flags for a send that does not wait. The first since a turn or a pause leaves at once, and
    /// the rest of its burst may share a system call.
    uint32_t burst_flags(uint64_t turn) {
        if (std::exchange(last_send_turn_, turn) != turn) { return 0; }
        return timed_sends_ > 0 && follows_pause() ? 0 : WEFT_SEND_MORE;
    }

    /// After such a send. The time that it took is no pause.
    void sent_in_burst(uint32_t flags) {
        if (flags == 0 && last_send_ != Clock::time_point()) [[unlikely]] { last_send_ = Clock::now(); }
    }

    /// Completes `request` when its last frame, which the transport holds, has left.
    void hold(Request &request);
    void on_flushed();

    [[nodiscard]] bool drained() const override;
    [[nodiscard]] bool has_transfers() const override;
    void update_direct_path() override;
    void on_replayed(Link &link, std::string_view frame) override;

private:
    void on_open() override;
    void on_lost() override;
    void on_link_lost(const Link &link) override;
    void on_leaving_out() override;
    bool push() override;
    [[nodiscard]] bool has_more_to_push() const override;
    bool follows_pause();

    uint64_t last_send_turn_ = UINT64_MAX;

    /// Reading the clock would halve the message rate, so sends are timed only until this many in
    /// bursts have shown that the transport holds nothing, or that the progress thread sees to what it
    /// holds.
    uint64_t timed_sends_ = 64;
    Clock::time_point last_send_; ///< Zero while they are not timed.
};

/// Keeps a peer of another job from being freed when its links end.
class ChannelReference {
public:
    explicit ChannelReference(Channel &peer) : peer_(&peer) { ++peer.references; }
    ChannelReference(ChannelReference &&other) noexcept : peer_(std::exchange(other.peer_, nullptr)) {}
    ~ChannelReference();

    Channel &operator*() const { return *peer_; }
    Channel *operator->() const { return peer_; }

private:
    Channel *peer_;
};

} // namespace weft
