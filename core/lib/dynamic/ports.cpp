#include "dynamic/ports.hpp"

#include "base/codec.hpp"
#include "base/hash.hpp"
#include "dynamic/join.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

// The sources of the two messages, which matter when a process connects to its own port.
constexpr int acceptor = 0;
constexpr int connector = 1;

void refuse(Channel &peer, uint64_t reply_context) {
    announce(peer, wire::Header::make(wire::Kind::broken, reply_context, WEFT_ERR_PORT),
             "the port is closed");
}

} // namespace

Ports::Ports(Messenger &messenger) : messenger_(messenger) {
    messenger.handle(wire::Kind::knock,
                     [this](Channel &peer, const wire::Header &header, std::string_view body) {
                         on_knock(peer, header.value, Reader(body).raw<uint64_t>());
                     });
}

uint64_t Ports::own_token(std::string_view name) const {
    const PortName port = parse_port_name(name);
    if (port.card.name != messenger_.network.card.name || !ports_.contains(port.token)) {
        throw Error(WEFT_ERR_PORT, "the port is not open in this process");
    }
    return port.token;
}

std::string Ports::knock_once(const PortName &port, const std::string &ours) {
    const ChannelReference owner(messenger_.find(port.card.name));
    if (owner->foreign() && !owner->has_card()) { owner->learn(port.card); }
    const uint64_t context = random_number();
    try {
        std::string theirs = receive_text(*owner, {context, 0, acceptor}, "connect", [&] {
            announce(*owner, wire::Header::make(wire::Kind::knock, port.token),
                     Writer().raw(context).take());
        });
        send_text(*owner, {context, 0, connector}, ours, "connect");
        return theirs;
    } catch (const Error &) {
        // Lets a lost peer be forgotten, so that the next try starts afresh.
        wait(messenger_.engine, {.name = "connect"},
             [&] { return !owner->failure || !owner->linked(); });
        throw;
    }
}

std::string Ports::open() {
    messenger_.network.expose();
    const uint64_t token = random_number();
    ports_[token];
    return make_port_name(token, messenger_.network.card);
}

void Ports::close(std::string_view name) {
    const auto port = ports_.extract(own_token(name));
    for (const Knock &knock : port.mapped()) { refuse(*knock.peer, knock.reply_context); }
}

void Ports::on_knock(Channel &peer, uint64_t token, uint64_t reply_context) {
    const auto port = ports_.find(token);
    if (port == ports_.end() || messenger_.network.leaving) { return refuse(peer, reply_context); }
    port->second.push_back({ChannelReference(peer), reply_context});
}

std::string Ports::accept(std::string_view port, const std::string &ours, Activity activity,
                          const std::function<std::optional<Error>()> &problem) {
    const uint64_t token = own_token(port);
    std::optional<Error> failure;
    wait(messenger_.engine, activity, [&] {
        const auto open = ports_.find(token);
        if (open == ports_.end()) {
            failure = Error(WEFT_ERR_PORT, "the port was closed");
            return true;
        }
        open->second.remove_if([](const Knock &knock) { return knock.peer->failure.has_value(); });
        if (open->second.empty() && problem) { failure = problem(); }
        return !open->second.empty() || failure;
    });
    if (failure) { throw Error(*failure); }

    const Knock knock = std::move(ports_[token].front());
    ports_[token].pop_front();
    send_text(*knock.peer, {knock.reply_context, 0, acceptor}, ours, activity.name);
    return receive_text(*knock.peer, {knock.reply_context, 0, connector}, activity.name);
}

std::string Ports::connect(std::string_view port, const std::string &ours) {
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
        wait(messenger_.engine, pause, [&] { return Clock::now() >= pause.deadline; });
    }
}

} // namespace weft
