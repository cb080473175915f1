// Accepts connections, and keeps them until they prove themselves.
#pragma once

#include <list>
#include <weft/kit/acceptor.hpp>

#include "greeting.hpp"
#include "poller.hpp"
#include "settings.hpp"

namespace weft::tcp {

class Listener {
public:
    /// A dialler that has proved its name, and waits for WELCOME.
    struct Caller {
        weft_name name;
        kit::Fd socket;
    };

    Listener(const weft_transport_host &host, const Settings &settings, Poller &poller);

    /// Listens on one more socket, and returns its port. Dials are taken on loopback and `offered`.
    uint16_t listen(const Ip &ip, std::span<const Cidr> offered);

    /// Handles an event, if it is for one of these sockets.
    std::optional<Caller> ready(int fd);

    /// Whether a peer is in the middle of its handshake.
    [[nodiscard]] bool busy() const { return !challenged_.empty(); }

    /// Hangs up on a peer's unfinished handshakes.
    void forget(weft_name name);

    /// Frees a descriptor, if a stranger holds one.
    bool evict_stranger();

private:
    struct Visitor {
        explicit Visitor(Poller &poller) : socket(poller) {}

        Watched socket;
        GreetingReader reader;
        weft_greeting challenge{};
    };
    using Visitors = std::list<Visitor>;

    void accept_some(int door);
    void take(kit::Fd socket);
    void turn_away(int door);
    [[nodiscard]] bool came_by_offered_address(int socket) const;
    void hear_hello(Visitors::iterator visitor);
    std::optional<Caller> hear_answer(Visitors::iterator visitor);

    const weft_transport_host &host_;
    const Settings &settings_;
    Poller &poller_;
    std::list<Watched> doors_;
    std::vector<Cidr> offered_;
    Visitors strangers_;  // They have sent no valid HELLO. Oldest first, and few.
    Visitors challenged_; // They know the secret, and may take any time to answer.
    kit::SpareFd spare_;  // Lent to tell a dialler that there are no more descriptors.
    bool warned_ = false;
};

} // namespace weft::tcp
