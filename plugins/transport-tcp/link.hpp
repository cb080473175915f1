// The connection to one process, from its dial to its end.
#pragma once

#include <weft/kit/shortage.hpp>

#include "dial.hpp"
#include "inbox.hpp"
#include "outbox.hpp"
#include "ranking.hpp"

namespace weft::tcp {

class Link {
public:
    /// What the links of a device share.
    struct Shared : Dial::Context {
        ReadBuffers buffers;
        std::vector<Link *> open = {};
        std::vector<Link *> due = {};     // Those with something to write or to tell the host.
        std::vector<Link *> serving = {}; // Those that were due when this turn began.
        size_t dialling = 0;
        size_t links = 0; // Each list has room for all, so that joining one cannot fail.
        bool warned = false;
        std::vector<Interface> interfaces = {}; // Those that it offers.

        /// Whether links are read in turn, which spares a system call between arrival and delivery.
        [[nodiscard]] bool direct() const { return open.size() <= settings.direct_links; }
    };

    Link(Shared &shared, weft_name name);
    ~Link();

    // These make no upcall.
    void dial(const weft_dial &dial, std::span<const Endpoint> candidates);
    weft_result send(weft_bytes header, weft_bytes payload, uint32_t flags);
    weft_result put(const weft_transfer &transfer);

    void inspect(weft_link_report &report);
    void abandon();

    /// Starts to close, and returns whether all that was sent is safe.
    bool drain();

    /// Makes sure that the epoll set shows this link's events, and returns whether it has work now.
    bool arm();

    // These belong in `progress`. They return whether anything happened.
    bool receive();
    bool serve();
    bool ready(uint32_t events);

    /// Takes the peer's dial in place of its own, unless its own is the one to keep.
    bool offer(kit::Fd socket);

    /// Returns whether the link's host is to be checked again.
    bool on_timer(bool check_silence);

    [[nodiscard]] weft_name name() const { return name_; }

    /// Whether the link leads to another host, which could go silent.
    [[nodiscard]] bool remote() const { return remote_; }

private:
    enum class State { fresh, dialling, open, over };

    template <class Action> weft_result writing(Action action);
    bool flush();
    void make_due();
    [[nodiscard]] bool has_news() const;
    void tell_host();
    void watch();
    void advance_dial();
    void establish(kit::Fd socket);
    void break_off(const std::exception &error);
    void leave_state();
    [[nodiscard]] kit::Reason describe_end(const kit::Reason &cause) const;
    void end(const kit::Reason &cause);

    Shared &shared_;
    weft_peer *peer_ = nullptr;
    Watched socket_;
    State state_ = State::fresh;
    bool writable_ = false; // Open, and neither broken nor closing.
    bool due_ = false;
    bool owes_flushed_ = false;
    bool unacknowledged_ = false; // Perhaps: it has written since it was last seen not to be.
    bool remote_ = false;
    unsigned reads_since_sleep_ = 0;
    Inbox inbox_;
    Outbox outbox_;

    weft_name name_;
    std::unique_ptr<Dial> dial_;
    SilenceCheck silence_;
    LossGauge loss_;
    Detour detour_;
    weft_link_health last_health_ = WEFT_LINK_WELL; // Of a dial that has failed.
    bool timed_out_ = false;
    bool abandoned_ = false;
    Ip local_ip_;
    Endpoint remote_endpoint_;
    kit::Reason failure_; // Found outside `progress`, and not yet reported.
};

} // namespace weft::tcp
