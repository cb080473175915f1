// How a rank other than 0 finds its parent in the tree.
//
// On rank 0's host that is rank 0. On another, the first rank to bind a name becomes the leader, and
// the rest attach to it. A leader dials rank 0, which keeps it or sends it on to an earlier leader.
// So nobody needs to know beforehand which ranks share a host.
#pragma once

#include "door.hpp"
#include "rendezvous.hpp"
#include "socket.hpp"

namespace weft::hier {

/// A failure that another rank has already put into words.
struct Reported : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Join {
public:
    Join(const weft_host &host, Poller &poller, const Rendezvous &rendezvous,
         std::chrono::seconds timeout)
        : host_(host), poller_(poller), rendezvous_(rendezvous), timeout_(timeout) {}

    /// Tries until there is a parent, or throws at the timeout.
    kit::Task run();

    std::unique_ptr<Link> parent;
    std::unique_ptr<Door> door; ///< A leader's.

private:
    struct Call {
        std::string address;
        std::unique_ptr<Link> link;
        Greeting greeting;
    };

    kit::Task attempt(const Meeting &meeting);
    kit::Task lead(const Meeting &meeting, kit::Fd seat);
    kit::Task dial_here(const Key &key, kit::Fd socket);
    kit::Task dial(const Key &key, std::vector<Attempt> attempts, Clock::time_point give_up);
    void hear_challenge(const Key &key, Call &call);
    kit::Task ask_to_join();
    kit::Task pause();
    void note(const std::string &address, std::string_view problem);

    const weft_host &host_;
    Poller &poller_;
    const Rendezvous &rendezvous_;
    std::chrono::seconds timeout_;
    Clock::time_point deadline_ = Clock::now() + timeout_;
    std::chrono::milliseconds pause_{1};
    std::chrono::seconds patience_{2}; ///< With addresses that say nothing.

    std::string own_addresses_; ///< A leader's.
    std::string redirection_;   ///< The addresses of the leader that rank 0 chose.
    bool refused_ = false;      ///< In the last dial, by a host that has no such listener.
    std::string problem_;       ///< Why the last attempt failed.
};

} // namespace weft::hier
