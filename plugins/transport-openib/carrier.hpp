// How the messages of wireup.hpp travel before there is a connection: udcm or rdmacm.
#pragma once

#include "queues.hpp"
#include "wireup.hpp"

namespace weft::openib {

struct Link;

/// Thrown when the other end has given up on an attempt.
struct Lapsed : std::exception {};

/// One attempt to connect, from either end. Its functions throw if the network refuses.
class Call {
public:
    virtual ~Call() = default;

    /// Sends a request or a reply, or repeats it if the carrier may have lost it.
    virtual void send(const Message &message) = 0;
    virtual void reject(const Message &rejection) noexcept = 0;
    virtual Route route(const Message &ours, const Message &theirs) = 0;

    /// The dialler's queue pair is connected.
    virtual void confirm() {}

    Link *link = nullptr;
};

struct Incoming {
    enum class What : uint8_t {
        message,
        lapsed,  ///< The attempt is over, and another may do better. Any connection is over too.
        refused, ///< The peer is gone or cannot be reached.
    };
    What what = What::message;
    std::optional<Message> message = {};
    std::unique_ptr<Call> caller = {}; ///< A way to answer, unless it concerns a call of ours.
    Link *link = nullptr;              ///< Whose call it concerns, if the carrier knows.
    std::string reason = {};
};

class Carrier {
public:
    virtual ~Carrier() = default;

    virtual std::unique_ptr<Call> call(const Address &peer) = 0;

    /// A carrier learns of things from the completion queue, or from a descriptor of its own.
    virtual std::optional<Incoming> completed(const ibv_wc & /*completion*/) { return {}; }
    [[nodiscard]] virtual int fd() const { return -1; }
    virtual std::optional<Incoming> readable() { return {}; }
};

/// These listen, and complete `address`.
std::unique_ptr<Carrier> make_udcm(const Port &port, const Settings &settings, const Queues &queues,
                                   Address &address);
std::unique_ptr<Carrier> make_rdmacm(const Port &port, const Settings &settings, Address &address);

} // namespace weft::openib
