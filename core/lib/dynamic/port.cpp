// Ports. A connecting root knocks with the port's token, and the accepting root speaks first.
#include <list>
#include <map>

#include "codec.hpp"
#include "dynamic/join.hpp"
#include "dynamic/port_name.hpp"
#include "job.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

struct Knock {
    PeerReference peer;
    uint64_t reply_context;
};

using Ports = std::map<uint64_t, std::list<Knock>>;

/// Never destroyed, since it refers to peers.
Ports &ports = *new Ports;

// The sources of the two messages, which matter when a process connects to its own port.
constexpr int acceptor = 0;
constexpr int connector = 1;

uint64_t random_number() {
    uint64_t number = 0;
    fill_random(&number, sizeof number);
    return number;
}

void refuse(Peer &peer, uint64_t reply_context) {
    announce(peer, wire::Kind::broken, reply_context, WEFT_ERR_PORT, "the port is closed");
}

uint64_t own_token(std::string_view name) {
    const PortName port = parse_port_name(name);
    if (port.card.name != job->card.name || !ports.contains(port.token)) {
        throw Error(WEFT_ERR_PORT, "the port is not open in this process");
    }
    return port.token;
}

std::string knock_once(const PortName &port, const std::string &ours) {
    const PeerReference owner(directory.find(port.card.name));
    if (owner->foreign() && !owner->has_card()) { owner->learn(port.card); }
    const uint64_t context = random_number();
    try {
        std::string theirs = receive_text(*owner, {context, 0, acceptor}, "connect", [&] {
            announce(*owner, wire::Kind::knock, port.token, 0, Writer().raw(context).take());
        });
        send_text(*owner, {context, 0, connector}, ours, "connect");
        return theirs;
    } catch (const Error &) {
        // Lets a lost peer be forgotten, so that the next try starts afresh.
        wait({.name = "connect"}, [&] { return !owner->failure || !owner->linked(); });
        throw;
    }
}

} // namespace

std::string open_port() {
    job->expose();
    const uint64_t token = random_number();
    ports[token];
    return make_port_name(token, job->card);
}

void close_port(std::string_view name) {
    const auto port = ports.extract(own_token(name));
    for (const Knock &knock : port.mapped()) { refuse(*knock.peer, knock.reply_context); }
}

void close_ports() { ports.clear(); }

void on_knock(Peer &peer, uint64_t token, uint64_t reply_context) {
    const auto port = ports.find(token);
    if (port == ports.end() || job->leaving) { return refuse(peer, reply_context); }
    port->second.push_back({PeerReference(peer), reply_context});
}

std::string accept_at(std::string_view port, const std::string &ours, Activity activity,
                      const std::function<std::optional<Error>()> &problem) {
    const uint64_t token = own_token(port);
    std::optional<Error> failure;
    wait(activity, [&] {
        const auto open = ports.find(token);
        if (open == ports.end()) {
            failure = Error(WEFT_ERR_PORT, "the port was closed");
            return true;
        }
        open->second.remove_if([](const Knock &knock) { return knock.peer->failure.has_value(); });
        if (open->second.empty() && problem) { failure = problem(); }
        return !open->second.empty() || failure;
    });
    if (failure) { throw Error(*failure); }

    const Knock knock = std::move(ports[token].front());
    ports[token].pop_front();
    send_text(*knock.peer, {knock.reply_context, 0, acceptor}, ours, activity.name);
    return receive_text(*knock.peer, {knock.reply_context, 0, connector}, activity.name);
}

std::string connect_to(std::string_view port, const std::string &ours) {
    const PortName name = parse_port_name(port);

    // Just after a disconnect the owner may still hold the old link, and turn a new one away.
    const Clock::time_point last_try = Clock::now() + 200ms;
    for (;;) {
        try {
            return knock_once(name, ours);
        } catch (const Error &error) {
            if (error.code == WEFT_ERR_PORT) { throw; }
            if (Clock::now() > last_try) {
                throw Error(WEFT_ERR_PORT, "the port is stale or out of reach: {}", error.what());
            }
        }
        const Activity pause{.name = "connect", .deadline = Clock::now() + 20ms};
        wait(pause, [&] { return Clock::now() >= pause.deadline; });
    }
}

} // namespace weft
