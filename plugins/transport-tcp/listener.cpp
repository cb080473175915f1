#include "listener.hpp"

#include <algorithm>

#include "socket.hpp"

namespace weft::tcp {
namespace {

/// Bounds the time that a flood of dials takes from one `progress`.
constexpr size_t accepts_per_turn = 32;

} // namespace

Listener::Listener(const weft_transport_host &host, const Settings &settings, Poller &poller)
    : host_(host), settings_(settings), poller_(poller) {}

uint16_t Listener::listen(const Ip &ip, std::span<const Cidr> offered) {
    kit::Fd socket = listen_on(ip, settings_, host_.self.rank);
    Watched &door = doors_.emplace_back(poller_);
    door.reset(std::move(socket));
    door.watch(EPOLLIN);
    offered_.assign(offered.begin(), offered.end());
    return local_endpoint(door.get()).port;
}

std::optional<Listener::Caller> Listener::ready(int fd) {
    const auto among = [&](Visitors &visitors) {
        return std::find_if(visitors.begin(), visitors.end(),
                            [&](const Visitor &visitor) { return visitor.socket.get() == fd; });
    };
    if (std::any_of(doors_.begin(), doors_.end(),
                    [&](const Watched &door) { return door.get() == fd; })) {
        accept_some(fd);
    } else if (const auto stranger = among(strangers_); stranger != strangers_.end()) {
        hear_hello(stranger);
    } else if (const auto peer = among(challenged_); peer != challenged_.end()) {
        return hear_answer(peer);
    }
    return std::nullopt;
}

void Listener::forget(weft_name name) {
    challenged_.remove_if(
        [&](const Visitor &visitor) { return weft_same_name(visitor.challenge.dialler, name) != 0; });
}

bool Listener::evict_stranger() {
    // One whose HELLO has come meanwhile is no stranger. A peer that is evicted before it dials again.
    while (!strangers_.empty()) {
        const size_t strangers = strangers_.size();
        const size_t challenged = challenged_.size();
        hear_hello(strangers_.begin());
        if (challenged_.size() > challenged) { continue; }
        if (strangers_.size() == strangers) { strangers_.pop_front(); }
        return true;
    }
    return false;
}

void Listener::accept_some(int door) {
    const auto make_room = [&] {
        if (!evict_stranger()) { turn_away(door); }
    };
    kit::accept_some(
        door, accepts_per_turn, [&](kit::Fd socket) { take(std::move(socket)); }, make_room);
}

void Listener::take(kit::Fd socket) {
    if (!came_by_offered_address(socket.get())) { return; }
    Visitor &visitor = strangers_.emplace_back(poller_);
    visitor.socket.reset(std::move(socket));
    visitor.socket.watch(EPOLLIN);
    hear_hello(std::prev(strangers_.end()));
    if (strangers_.size() > std::clamp<size_t>(kit::file_limit() / 32, 2, 64)) { evict_stranger(); }
}

void Listener::turn_away(int door) {
    if (!std::exchange(warned_, true)) {
        host_.base->log(host_.base, WEFT_LOG_WARNING, "cannot accept a connection: %s",
                        kit::no_files_left().c_str());
    }
    spare_.lend([&] { send_step(kit::accept_one(door).get(), step_no_files); });
}

bool Listener::came_by_offered_address(int socket) const {
    const Ip ip = local_endpoint(socket).ip;
    return ip.is_loopback() || std::any_of(offered_.begin(), offered_.end(),
                                           [&](const Cidr &ours) { return ours.ip == ip; });
}

void Listener::hear_hello(Visitors::iterator visitor) {
    const int socket = visitor->socket.get();
    const auto result = visitor->reader.read(socket);
    if (result == GreetingReader::waiting) { return; }

    if (result == GreetingReader::whole) {
        const weft_greeting &hello = visitor->reader.greeting;
        weft_greeting expected = hello;
        weft_greeting_sign(&host_, nullptr, &expected, WEFT_HELLO);

        // A dialler with the wrong name or secret gets the reply too, and learns from it what is wrong.
        visitor->challenge = hello;
        const weft_result reply = weft_greet_challenge(&host_, &visitor->challenge);
        if (reply != WEFT_FAILED && send_greeting(socket, visitor->challenge) && reply == WEFT_OK &&
            weft_greetings_equal(&expected, &hello) != 0) {
            tune(socket, settings_);
            challenged_.splice(challenged_.end(), strangers_, visitor);
            return;
        }
    }
    host_.base->log(host_.base, WEFT_LOG_DEBUG, "dropped a stranger from %s",
                    remote_endpoint(socket).text().c_str());
    strangers_.erase(visitor);
}

std::optional<Listener::Caller> Listener::hear_answer(Visitors::iterator visitor) {
    const auto result = visitor->reader.read(visitor->socket.get());
    if (result == GreetingReader::waiting) { return std::nullopt; }

    std::optional<Caller> caller;
    if (result == GreetingReader::whole &&
        weft_greet_verify(&host_, &visitor->challenge, &visitor->reader.greeting) != 0) {
        caller = {visitor->challenge.dialler, visitor->socket.release()};
    }
    challenged_.erase(visitor);
    return caller;
}

} // namespace weft::tcp
