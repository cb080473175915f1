// The listeners of a leader, and the callers that have not yet proved the key.
#pragma once

#include <list>

#include "key.hpp"
#include "link.hpp"

namespace weft::hier {

/// A rank that has proved the key and asked to join.
struct Joiner {
    std::unique_ptr<Link> link;
    uint32_t ranks;        ///< The size that it believes the job has.
    std::string addresses; ///< Where it listens, if it leads another host.
};

class Door {
public:
    Door(const weft_host &host, Poller &poller, Key key, uint32_t rank)
        : host_(host), poller_(poller), key_(std::move(key)), rank_(rank) {}

    void add(kit::Fd listener);

    /// Advances every handshake, and hangs up on whoever gets one wrong.
    std::vector<Joiner> admit();

private:
    struct Caller {
        std::unique_ptr<Link> link;
        std::optional<Greeting> greeting;
    };

    void accept_from(int listener);
    bool evict();
    std::optional<Joiner> advance(Caller &caller);

    const weft_host &host_;
    Poller &poller_;
    Key key_;
    uint32_t rank_;
    std::list<Watched> listeners_;
    std::list<Caller> callers_; ///< Oldest first.
};

} // namespace weft::hier
