// Another process, and the links to it. What travels on them is for the floor above, which derives from
// this class.
#pragma once

#include <weft/weft.h>

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "peers/failover.hpp"

namespace weft {

class Peer : public Work {
public:
    Network &network;
    const weft_name name;
    std::list<Link> links;
    uint32_t references = 0; ///< From groups and probed messages. Only other jobs' peers are freed.
    std::optional<Error> failure;
    bool dead = false; ///< The failure breaks its communicators, unlike a parting or a lack of routes.
    bool expected = false; ///< Something that is no message has waited for it since the last probe.

    /// Carries all ordered traffic, so that nothing is resequenced. In a session, it may have ended
    /// with no other to take its place yet.
    Link *out = nullptr;

    // For a hang report. Those that concern one link are left out.
    uint64_t frames_sent = 0;
    uint64_t frames_received = 0;

    // Both or neither, from its first link on.
    std::unique_ptr<Session> session;
    std::unique_ptr<Failover> failover;

    Peer(Network &home, weft_name who) : network(home), name(who) {}
    virtual ~Peer() = default;

    [[nodiscard]] bool foreign() const;
    [[nodiscard]] std::string describe() const;

    /// As the control channel spells it.
    [[nodiscard]] std::string control_name() const;

    /// Fetched from the modex on first need. Throws an Error if there is none.
    const Card &card();
    [[nodiscard]] bool has_card() const { return card_ != nullptr; }
    void learn(Card fresh);
    const Plan &plan();

    /// Connects unless that is done or under way.
    void dial();

    /// Connects before this process next sleeps, so that the peer's death would wake it.
    void await();

    /// The routes over the other devices of `out`'s plugin, for bulk data.
    std::vector<Route> rails();
    void dial_rails();

    /// Dials, or says why it cannot.
    std::optional<std::string> try_route(const Route &route);

    /// Null if that device has none.
    [[nodiscard]] Link *link_on(uint32_t device);
    [[nodiscard]] bool has_link_up() const;

    Link &add_link(Device &device);
    void on_connected(Link &link);
    void on_ended(Link &link, const char *reason);

    // These throw an Error if the frame is malformed.
    void on_link_frame(Link &link, const wire::Header &header, std::string_view body);
    virtual void on_replayed(Link &link, std::string_view frame) = 0;
    void on_goodbye(Link &link);

    /// It has broken the protocol, which no other link would mend.
    void on_violation(Link &link, const char *what);

    /// Has the session go on over another link.
    void move_to(Link &link);

    /// Closes a link of the session that has no fault.
    void leave(Link &link);

    /// Sends something, if its transport would not otherwise see a death.
    void probe();
    void tell_user(const std::string &news);

    /// This process has lost a frame of the peer's for want of memory, so their traffic cannot go on.
    void on_out_of_memory();

    /// Fails all that depends on the peer.
    void lose(const Error &error, bool death);

    /// The same, for a peer that no route has reached in time.
    void lose_to_silence(const Error &error);

    /// It has never had a link, and its host has been found silent.
    [[nodiscard]] bool is_out_of_reach() const;

    void say_goodbye();
    void hang_up();

    /// It has said goodbye, and all that it sent has arrived.
    [[nodiscard]] bool finished() const;

    /// All that this process sent it has left.
    [[nodiscard]] virtual bool drained() const;

    /// It has confirmed all that it needs, so no replay can be called for.
    [[nodiscard]] bool confirmed() const;

    [[nodiscard]] bool is_parting() const;
    [[nodiscard]] bool is_watched_by_launcher() const;
    [[nodiscard]] virtual bool has_transfers() const;

    /// None of its links is being taken down.
    [[nodiscard]] bool settled() const;

    /// No link to it was ever made or wanted, so no end of one will come to retire it.
    [[nodiscard]] bool untouched() const { return links.empty() && !wanted_ && !awaited_ && !linked(); }
    [[nodiscard]] weft_traffic traffic() const;

    /// Has it run on the next turn.
    void schedule();

    /// To be called when `out` or what waits for it has changed.
    virtual void update_direct_path() = 0;

    bool run() final;
    Sleep arm() final;

protected:
    /// `out` has come up.
    virtual void on_open() = 0;
    virtual void on_lost() = 0;

    // In a session.
    virtual void on_link_lost(const Link &link) = 0;
    virtual void on_leaving_out() = 0;

    /// Sends what waits, and says whether anything went.
    virtual bool push() = 0;
    [[nodiscard]] virtual bool has_more_to_push() const = 0;

private:
    [[nodiscard]] bool is_self() const;
    void open(Link &link, bool in_session);
    static void turn_away(Link &link, bool in_session);
    void on_hello(Link &link, const wire::Header &header, std::string_view body);
    bool dial_next();
    bool awaits_verdict();
    [[nodiscard]] bool may_dial_again() const;
    void warn_of_fall(const Link &link);
    bool reap_links();
    bool release(Link &link);
    void judge(Link &link);
    void tell_launcher(const Error &error) const;
    [[nodiscard]] Error unreachable() const;

    std::unique_ptr<Card> card_;
    std::unique_ptr<Plan> plan_;
    std::vector<std::string> attempts_; ///< Each failed dial, as "plugin: reason".
    size_t next_route_ = 0;
    std::optional<Clock::time_point> verdict_due_;
    std::optional<Clock::time_point> first_dial_;
    Clock::time_point last_dial_;
    bool network_at_fault_ = false; ///< For one of the attempts, or it may be.
    bool went_unanswered_ = false;  ///< By its host, at one of them.
    bool violated_ = false;
    bool wanted_ = false;
    bool awaited_ = false;
    bool rails_dialled_ = false;
    bool out_of_memory_ = false;
    bool parting_ = false; ///< This process has said goodbye.
    weft_traffic past_traffic_{};
};

} // namespace weft
