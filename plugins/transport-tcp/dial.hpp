// Reaches a peer at the first of its addresses where it proves itself.
#pragma once

#include <weft/plugin/ext/link.h>

#include "health.hpp"
#include "listener.hpp"
#include "socket.hpp"

namespace weft::tcp {

class Dial {
public:
    struct Context {
        const weft_transport_host &host;
        const Settings &settings;
        Poller &poller;
        Listener &listener;
    };

    /// Events on the dial's sockets name `link`.
    Dial(const Context &context, Link *link, const weft_dial &dial,
         std::span<const Endpoint> candidates);

    /// Takes every step that is possible now, and sets the timer for the next. It returns the
    /// connection once there is one. When there will be none, it throws what each address said.
    kit::Fd advance();

    /// Gives up attempts whose host has gone silent.
    void check_silence();

    /// Whether the peer may have accepted this dial already.
    [[nodiscard]] bool answered() const;

    /// While it is under way, and once it has failed.
    [[nodiscard]] weft_link_health health() const;

    /// Once it has succeeded: the better addresses that the network kept it from.
    [[nodiscard]] Detour detour() const;

private:
    enum class Step { unstarted, pausing, connecting, said_hello, answered, failed };

    struct Attempt {
        Attempt(const Endpoint &endpoint, Poller &poller, Link *link)
            : endpoint(endpoint), socket(poller, link) {}

        Endpoint endpoint;
        Watched socket;
        Step step = Step::unstarted;
        Clock::time_point deadline; // Of `pausing` and `connecting`.
        weft_greeting sent{};
        GreetingReader reader;
        SilenceCheck silence;
        unsigned hang_ups = 0;
        unsigned shortages = 0;
        bool proved = false;
        weft_link_health health = WEFT_LINK_LOSSY; // Until the kernel at that address answers.
        std::string outcome;
    };

    void start(Attempt &attempt, Clock::time_point now);
    void say_hello(Attempt &attempt, Clock::time_point now);
    bool hear_reply(Attempt &attempt, Clock::time_point now);
    void answer(Attempt &attempt, Clock::time_point now);
    void redial(Attempt &attempt, Clock::time_point now);
    static void pause(Attempt &attempt, Clock::time_point now, unsigned tries);
    void fail(Attempt &attempt, const std::string &outcome);
    void fail(Attempt &attempt, int error);
    [[nodiscard]] std::string report() const;

    Context context_;
    weft_peer *peer_;
    weft_name name_;
    std::list<Attempt> attempts_;
    Clock::time_point next_start_; // When to try one more address beside those under way.
};

} // namespace weft::tcp
