// Makes, watches and ends links. Two dials that cross need no referee: each end answers the other
// with the token that it has already.
#include <fmt/core.h>
#include <weft/kit/handshake.h>

#include "device.hpp"

namespace weft::libfabric {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_strangers = 16;

std::string describe(weft_name name) { return fmt::format("rank {} of job {:x}", name.rank, name.job); }

} // namespace

Link &Device::connect(const weft_dial &dial) {
    const auto address = parse_address(dial.address);
    if (!address) { throw std::runtime_error("the peer's address is malformed"); }
    if (!can_reach(address_, *address, dial.scope)) {
        throw std::runtime_error(
            "the peer has another provider, release of libfabric or Slingshot VNI");
    }
    const bool local = Lifeline::is_held(address->lifeline);
    if (!local && address_.host_only != 0) { throw std::runtime_error("the peer has died"); }

    Link *link = find_alive(dial.name);
    if (link == nullptr) {
        link = by_name_[{dial.name.job, dial.name.rank}] = &add(dial.name, *address);
    }
    relocate(*link, *address);
    link->peer = dial.peer;
    link->hello_interval = 50ms;
    link->next_hello = Clock::now() + link->hello_interval;
    next_hello_ = std::min(next_hello_, link->next_hello);
    greet(*link, Kind::hello);
    return *link;
}

weft_result Device::disconnect(Link &link) {
    if (link.state == State::connecting && link.peer_token != 0) {
        // The peer may have connected on the strength of our welcome.
        link.peer = nullptr;
        link.next_hello = never;
        return WEFT_OK;
    }
    if (link.state == State::open && link.greetings.empty() &&
        send_control(link, Kind::goodbye, true)) {
        link.state = State::leaving;
    }
    if (link.state == State::open || (link.state == State::leaving && link.sends > 0)) {
        link.unanswered = true;
        return WEFT_BUSY;
    }
    if (link.opened && link.state >= State::failed && !link.parted) {
        // The peer may know nothing of it. So the link stays to tell it, until the two have another.
        link.state = State::ended;
        link.peer = nullptr;
        link.early.clear();
        return WEFT_OK;
    }
    remove(link);
    return WEFT_OK;
}

uint64_t Device::random_token() const {
    uint64_t token = 0;
    host_.base->random(&token, sizeof token);
    return token | 1;
}

Proof Device::prove(const weft_peer *listener, const GreetingPacket &packet) const {
    Proof proof;
    host_.sign(&host_, listener, packet.covered(), proof.data());
    return proof;
}

Link *Device::find(weft_name name) {
    const auto entry = by_name_.find({name.job, name.rank});
    return entry == by_name_.end() ? nullptr : entry->second;
}

/// The same, but one that is over and that the host does not have is removed.
Link *Device::find_alive(weft_name name) {
    Link *link = find(name);
    if (link == nullptr || link->state < State::failed || link->peer != nullptr) { return link; }
    remove(*link);
    return nullptr;
}

Link &Device::add(weft_name name, const Address &address) {
    const fi_addr_t handle = endpoint_->resolve(address);
    const uint64_t token = random_token();
    Link &link = links_[token];
    link.token = token;
    link.handle = handle;
    link.name = name;
    link.address = address;
    link.local = Lifeline::is_held(address.lifeline);
    return link;
}

/// A link that never opened may date from an endpoint that the peer has since closed.
void Device::relocate(Link &link, const Address &address) {
    if (link.address.lifeline == address.lifeline) { return; }
    link.handle = endpoint_->resolve(address);
    endpoint_->forget(std::exchange(link.address, address));
    link.local = Lifeline::is_held(address.lifeline);
    link.doom.clear();
}

void Device::greet(Link &link, Kind kind) {
    GreetingPacket packet{
        {.token = kind == Kind::hello ? 0 : link.peer_token, .kind = kind},
        {.from = host_.self, .to = link.name, .token = link.token, .address = address_}};
    if (kind != Kind::stranger) {
        packet.greeting.proof = prove(kind == Kind::welcome ? nullptr : link.peer, packet);
    }
    std::erase_if(link.greetings, [&](const GreetingPacket &old) { return old.header.kind == kind; });
    link.greetings.push_back(packet);
    if (!settle(link)) { list(link); }
}

void Device::on_greeting(const GreetingPacket &packet) {
    const Greeting &greeting = packet.greeting;
    if (packet.header.kind == Kind::hello) { return on_hello(packet); }
    Link *link = link_of(packet.header.token);
    if (link == nullptr || link->state != State::connecting || link->stranger) { return; }

    if (packet.header.kind == Kind::ready) {
        if (greeting.token == link->peer_token && same_proof(greeting.proof, prove(nullptr, packet))) {
            open(*link);
        }
    } else if (link->peer == nullptr) {
        return;
    } else if (weft_same_name(greeting.from, link->name) == 0) {
        fail(*link, fmt::format("the address answered as {}, not as {}", describe(greeting.from),
                                describe(link->name)));
    } else if (packet.header.kind == Kind::stranger ||
               !same_proof(greeting.proof, prove(link->peer, packet))) {
        fail(*link, "the peer does not have the secret in its card");
    } else {
        link->peer_token = greeting.token;
        greet(*link, Kind::ready);
        open(*link);
    }
}

void Device::on_hello(const GreetingPacket &hello) {
    const Greeting &greeting = hello.greeting;
    if (greeting.address.protocol != address_.protocol) { return; }
    const bool proved = weft_same_name(greeting.to, host_.self) != 0 &&
                        same_proof(greeting.proof, prove(nullptr, hello));
    Link *link = proved ? find_alive(greeting.from) : nullptr;
    if (link != nullptr && link->state != State::connecting) {
        // A repeat, or the peer's next link, for which it will ask again once this one is gone.
        link->unanswered = true;
        // One such hello may be a straggler from an earlier dial. Another shows that no goodbye is
        // coming.
        if (greeting.token != link->peer_token &&
            std::exchange(link->rival_token, greeting.token) == greeting.token) {
            fail(*link, "the peer has lost the link, and dials again");
        }
        return;
    }
    if (!proved && strangers_ == max_strangers) { return; }

    try {
        if (link == nullptr) { link = &add(greeting.from, greeting.address); }
        relocate(*link, greeting.address);
    } catch (const std::exception &error) {
        return host_.base->log(host_.base, WEFT_LOG_INFO, "cannot answer a dial: %s", error.what());
    }
    if (proved) {
        by_name_[{greeting.from.job, greeting.from.rank}] = link;
    } else {
        link->stranger = true;
        link->refused_since = Clock::now();
        ++strangers_;
    }
    link->peer_token = greeting.token;
    greet(*link, proved ? Kind::welcome : Kind::stranger);
}

void Device::open(Link &link) {
    if (link.state != State::connecting) { return; }
    link.state = State::open;
    link.opened = true;
    link.next_hello = link.refused_since = never;
    std::erase_if(link.greetings,
                  [](const GreetingPacket &old) { return old.header.kind == Kind::hello; });
    if (link.peer != nullptr) {
        host_.connected(link.peer);
    } else {
        link.peer = host_.accepted(&host_, link.name, kit::handle(link));
    }
    deliver_early(link);
}

void Device::list(Link &link) {
    if (!std::exchange(link.listed, true)) { chores_.push_back(link.token); }
}

/// Sends what the provider would not take before. False if it still does not.
bool Device::settle(Link &link) {
    while (!link.greetings.empty() && link.state < State::failed) {
        const GreetingPacket &packet = link.greetings.front();
        const weft_result result =
            transmit(link, packet.header, {&packet.greeting, sizeof packet.greeting}, {}, false);
        if (result != WEFT_OK && result != WEFT_HELD) { break; }
        link.greetings.pop_front();
    }
    return link.greetings.empty() && link.state != State::failed;
}

bool Device::do_chores() {
    bool active = false;
    for (const uint64_t token : std::exchange(chores_, {})) {
        Link *link = link_of(token);
        if (link == nullptr) { continue; }
        link->listed = false;
        if (link->state < State::failed) {
            if (!settle(*link)) { list(*link); }
            return_credits(*link);
        } else if (link->state == State::ended) {
            continue;
        } else if (link->peer == nullptr) {
            // Only the link to this process itself can have transfers.
            link->transfers.empty() ? remove(*link) : list(*link);
        } else {
            end(*link);
            active |= link->state == State::ended;
        }
    }
    return active;
}

/// A transfer cannot be taken back, so its buffer is the provider's while the peer may still answer.
/// Over a sound connection, one that is stopped does that whenever it goes on.
bool Device::awaits_transfers(const Link &link) const {
    if (link.transfers.empty()) { return false; }
    const bool dead = link.local ? !Lifeline::is_held(link.address.lifeline) : !link.doom.empty();
    return !dead && Clock::now() - std::min(link.broken_since, link.refused_since) < settings_.timeout;
}

void Device::end(Link &link) {
    if (awaits_transfers(link)) { return list(link); }
    // The adapter is to lose its right to their buffers as soon as the host lets go of them.
    if (!link.transfers.empty()) { endpoint_->registrations().forget_all(); }
    link.state = State::ended;
    for (Operation *transfer : std::exchange(link.transfers, {})) {
        transfer->link = 0;
        report(link, *transfer, WEFT_FAILED);
    }
    host_.ended(link.peer, fmt::format("{}: {}", provider_->label, link.reason).c_str());
}

void Device::watch() {
    const Clock::time_point now = Clock::now();
    const bool round = now >= next_round_;
    if (!round && now < next_hello_) { return; }
    if (round) { next_round_ = now + 1s; }
    next_hello_ = never;
    for (auto &[token, link] : links_) {
        if (link.state >= State::failed) {
            // Its transfers hold up its end until the provider shows that it has lost the peer.
            if (round && !link.transfers.empty() && link.sends == 0) {
                send_control(link, Kind::ping, true);
            }
            continue;
        }
        if (now >= link.next_hello) {
            // Each one waits in the queue of a peer that is computing, so they grow rare.
            link.hello_interval *= 2;
            link.next_hello = now + link.hello_interval;
            if (link.sends == 0) { greet(link, Kind::hello); }
        }
        next_hello_ = std::min(next_hello_, link.next_hello);
        if (round) { check_alive(link, now); }
    }
}

/// A provider that has lost a peer seldom fails an operation. More often it refuses new ones for
/// ever, while it tries to connect again. Over sockets, ofi_rxm even completes a send that never
/// arrives, so there pings go on until one is answered.
void Device::check_alive(Link &link, Clock::time_point now) {
    const bool refused_long =
        link.refused_since != never && now - link.refused_since > settings_.timeout;
    if (!link.doom.empty()) { return fail(link, link.doom); }
    if (link.stranger) {
        if (refused_long || (link.greetings.empty() && link.sends == 0)) { fail(link, "a stranger"); }
        return;
    }
    const bool waiting = std::exchange(link.unanswered, false) || link.in_doubt ||
                         link.state == State::connecting || link.sends > 0 || !link.transfers.empty();
    if (!waiting) { return; }
    if (link.local) {
        if (!Lifeline::is_held(link.address.lifeline)) { link.doom = "the peer has died"; }
    } else if (link.state == State::open) {
        link.in_doubt = true;
        if (link.sends > 0 || !link.transfers.empty()) { return; }
        if (send_control(link, Kind::ping, true)) {
            link.in_doubt = stream_;
        } else if (refused_long) {
            link.doom =
                fmt::format("the peer has been out of reach for {} s", settings_.timeout.count());
        }
    }
}

void Device::fail(Link &link, std::string reason) {
    if (link.state >= State::failed) { return; }
    link.state = State::failed;
    link.reason = std::move(reason);
    list(link);
}

void Device::remove(Link &link) {
    if (link.stranger) {
        --strangers_;
    } else {
        by_name_.erase({link.name.job, link.name.rank});
    }
    endpoint_->forget(link.address);
    latest_ = nullptr;
    links_.erase(uint64_t{link.token});
}

} // namespace weft::libfabric
