#include "peers/peer.hpp"

#include <algorithm>

#include "peers/network.hpp"

namespace weft {
namespace {

bool is_going(const Link &link) {
    if (link.state != Link::State::closing) { return link.state == Link::State::ended; }
    return &link != link.peer.out ? !link.is_lingering() : link.handle != nullptr && !link.abandoned;
}

} // namespace

bool Peer::foreign() const { return network.is_foreign(name); }

bool Peer::is_self() const { return name == network.card.name; }
bool Peer::is_parting() const { return parting_ || network.leaving; }
bool Peer::is_watched_by_launcher() const {
    return !foreign() && network.control.is_open() && !network.control.has_hung_up();
}

std::string Peer::describe() const { return network.describe(name, card_ ? card_->host_name : ""); }

std::string Peer::control_name() const {
    return foreign() ? fmt::format("{:x}.{}", name.job, name.rank) : std::to_string(name.rank);
}

const Card &Peer::card() {
    if (is_self()) { return network.card; }
    if (!card_) {
        if (foreign()) { throw Error(WEFT_ERR_UNREACHABLE, "its card is not known here"); }
        Card fetched = decode_card(network.modex.get(static_cast<uint32_t>(name.rank), "card"));
        if (fetched.name != name) {
            throw Error(WEFT_ERR_LAUNCHER, "the modex {} answered with the card of {}",
                        network.modex.plugin().name, network.describe(fetched.name, fetched.host_name));
        }
        learn(std::move(fetched));
    }
    return *card_;
}

void Peer::learn(Card fresh) {
    network.count(name, fresh.machine, fresh.cpus);
    card_ = std::make_unique<Card>(std::move(fresh));
    // A dial under way keeps the list of routes that it is working through.
    if (!wanted_ || out != nullptr) { plan_.reset(); }
}

void Peer::schedule() { network.engine.schedule(*this); }

Link &Peer::add_link(Device &device) {
    ++device.links;
    network.engine.activate(device);
    return links.emplace_back(*this, device);
}

Link *Peer::link_on(uint32_t device) {
    const auto found = std::ranges::find_if(links, [&](const Link &link) {
        return link.device.index == device &&
               (link.handle != nullptr || link.state != Link::State::closing);
    });
    return found != links.end() ? &*found : nullptr;
}

bool Peer::has_link_up() const {
    return std::ranges::any_of(links, [](const Link &link) { return link.state == Link::State::up; });
}

bool Peer::has_transfers() const { return std::ranges::any_of(links, &Link::transfers); }

void Peer::move_to(Link &link) {
    on_leaving_out();
    out = &link;
    session->resume_on(link);
    update_direct_path();
    schedule();
    link.device.base->log(link.device.base, WEFT_LOG_INFO, "resumes with %s through %s",
                          describe().c_str(), link.path().c_str());
}

void Peer::on_ended(Link &link, const char *reason) {
    if (link.state == Link::State::dialling || link.state == Link::State::up) {
        link.state = Link::State::ended;
        link.reason = reason != nullptr ? reason : "the link ended";
    }
    update_direct_path();
    schedule();
}

void Peer::on_violation(Link &link, const char *what) {
    violated_ = true;
    on_ended(link, what);
}

void Peer::on_out_of_memory() {
    network.spend_reserve();
    out_of_memory_ = true;
    for (Link &link : links) { on_ended(link, "out of memory"); }
}

/// Decides what the end of a link means.
void Peer::judge(Link &link) {
    const std::string &plugin = link.device.plugin.name;
    if (out_of_memory_) {
        lose(
            {WEFT_ERR_RESOURCE,
             "{} has run out of memory for the messages of {}; see ulimit -v and WEFT_UNEXPECTED_LIMIT",
             network.describe_self(), describe()},
            true);
    } else if (session && !violated_) {
        if (link.was_up) { on_link_lost(link); }
        failover->on_ended(link);
    } else if (!link.was_up) {
        const weft_link_health health = link.how_dial_failed(Clock::now() - last_dial_);
        network_at_fault_ |=
            health == WEFT_LINK_REFUSED ? is_watched_by_launcher() : health != WEFT_LINK_WELL;
        went_unanswered_ |= health == WEFT_LINK_LOSSY && card_ && network.keeps_session_with(*card_);
        attempts_.push_back(fmt::format("{}: {}", plugin, link.reason));
        link.device.base->log(link.device.base, WEFT_LOG_INFO, "no link to %s: %s", describe().c_str(),
                              link.reason.c_str());
    } else if (!link.heard_goodbye) {
        lose({WEFT_ERR_PEER, "{} has died or is cut off ({}: {})", describe(), plugin, link.reason},
             true);
    } else if (!has_link_up()) {
        lose({WEFT_ERR_PEER, "{} has finalized or disconnected", describe()}, false);
    }
}

/// Says whether the transport has let go of it.
bool Peer::release(Link &link) {
    // Without a session, `out` stays until the peer is lost: other links may have frames to deliver.
    if (link.state != Link::State::closing || (&link == out && !session)) { return false; }
    Device &device = link.device;
    if (link.is_lingering() && !link.heard_goodbye && device.link_ops.abandon != nullptr) {
        link.activate();
        device.link_ops.abandon(device.handle, link.handle);
    }
    if (link.transfers > 0) { return false; }
    if (link.handle != nullptr && device.ops.disconnect(device.handle, link.handle) == WEFT_BUSY) {
        return false;
    }
    link.handle = nullptr;
    return true;
}

bool Peer::reap_links() {
    bool reaped = false;
    for (auto link = links.begin(); link != links.end();) {
        if (link->state == Link::State::ended) {
            link->state = Link::State::closing;
            judge(*link);
            reaped = true;
        }
        if (!release(*link) || &*link == out) {
            ++link;
            continue;
        }
        Device &device = link->device;
        past_traffic_.messages += link->messages;
        past_traffic_.bytes += link->bytes;
        device.messages += link->messages;
        device.bytes += link->bytes;
        --device.links;
        link = links.erase(link);
        reaped = true;
    }
    return reaped;
}

/// Before the program can fail of the error, so that the launcher knows whose trouble came first.
void Peer::tell_launcher(const Error &error) const {
    const char *word = error.code == WEFT_ERR_PEER ? "lost" : "unreachable";
    std::string line = fmt::format("{} peer={} text={}", word, control_name(), error.what());
    std::ranges::replace(line, '\n', ';');
    network.control.say(line);
}

void Peer::lose(const Error &error, bool death) {
    if (failure) { return; }
    if (death) { tell_launcher(error); }
    failure = error;
    dead = death;
    if (out != nullptr) { past_traffic_.transport = out->device.plugin.name.c_str(); }
    out = nullptr;
    for (Link &link : links) {
        link.state = Link::State::closing;
        // Nothing is owed to the dead, and a host that is gone would hold up the disconnect.
        link.abandoned |= session && death;
    }
    update_direct_path();
    if (death) { network.directory.note_death(*this); }
    if (failover) { failover->on_lost(); }
    on_lost();
    schedule();
}

void Peer::lose_to_silence(const Error &error) {
    if (card_ && !failure) { network.silent_hosts.insert(card_->host); }
    lose(error, true);
}

bool Peer::is_out_of_reach() const {
    return out == nullptr && card_ && network.silent_hosts.contains(card_->host);
}

void Peer::hang_up() { lose({WEFT_ERR_PEER, "{} has been disconnected", describe()}, false); }

bool Peer::finished() const {
    if (session) { return out != nullptr && session->heard_goodbye; }
    return out != nullptr && std::all_of(links.begin(), links.end(), [](const Link &link) {
               return link.heard_goodbye || !link.was_up;
           });
}

bool Peer::drained() const {
    return session ? failure || session->caught_up() : std::ranges::none_of(links, &Link::has_controls);
}

bool Peer::confirmed() const {
    return !session || failure || session->unconfirmed() == 0 || session->heard_goodbye;
}

bool Peer::settled() const { return std::none_of(links.begin(), links.end(), is_going); }

weft_traffic Peer::traffic() const {
    weft_traffic sum = past_traffic_;
    if (out != nullptr) { sum.transport = out->device.plugin.name.c_str(); }
    for (const Link &link : links) {
        sum.messages += link.messages;
        sum.bytes += link.bytes;
    }
    return sum;
}

bool Peer::run() {
    bool events = false;
    try {
        events = reap_links();
        if (session && out != nullptr && out->state != Link::State::up) {
            failover->steer(Clock::now());
        }
        events |= dial_next();
        for (Link &link : links) { events |= link.flush_controls(); }
        if (session && out != nullptr) { events |= session->replay(*out); }
        events |= push();
    } catch (const std::bad_alloc &) { on_out_of_memory(); }

    const bool to_dial = wanted_ && !failure && links.empty();
    const bool to_replay = session && !Peer::drained() && out->state == Link::State::up;
    if (to_dial || to_replay || has_more_to_push() || !settled() ||
        std::ranges::any_of(links, &Link::has_controls)) {
        network.engine.keep(*this);
    } else if (failure && links.empty() && foreign()) {
        network.directory.retire(*this);
    }
    return events;
}

/// A transport wakes the process when it has room, but not when it is ready to disconnect.
Sleep Peer::arm() { return settled() && (failure || !verdict_due_) ? Sleep::soundly : Sleep::briefly; }

} // namespace weft
