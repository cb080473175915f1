// The agents below the launcher, or below another agent, and the way to each host.
#pragma once

#include <list>

#include "reach/link.hpp"

namespace weft::run {

/// Hosts whose agents are to be started, and how.
struct Branching {
    struct Target {
        uint32_t host;
        Words command;
    };

    int launch_seconds = 0;
    size_t fanout = 1; ///< The most that one process starts itself.
    std::vector<Target> targets{};

    [[nodiscard]] Words encode() const;
    static Branching decode(const Words &words);
};

class Branches {
public:
    /// `receiver` gets messages with their hosts filled in.
    Branches(EventLoop &loop, Link::Receiver receiver) : loop_(loop), receiver_(std::move(receiver)) {}

    /// Links one host. It replaces any earlier way to it.
    void add(uint32_t host, std::string name, const Carrier::Maker &make, int launch_seconds);

    /// The same by a command that runs in `local`. The agent is sent the launcher's variables.
    void add(const Branching::Target &target, int launch_seconds, const Environment &local,
             const Environment &launchers);

    /// Links some of the targets, and hands each of those a share of the rest.
    void grow(const Branching &branching, const Environment &local, const Environment &launchers);

    void send(Message message);
    [[nodiscard]] bool is_direct(uint32_t host) const { return ways_.at(host)->host == host; }

    /// As for a Link, on every one.
    void finish();
    void cut_off(const std::string &cause);
    void on_exit(pid_t pid, int status);
    [[nodiscard]] bool have_ended() const;

private:
    struct Branch {
        uint32_t host;
        std::optional<Link> link{};
    };

    void receive(const Branch &branch, Message message);

    EventLoop &loop_;
    Link::Receiver receiver_;
    std::list<Branch> branches_;
    std::map<uint32_t, Branch *> ways_;
};

} // namespace weft::run
