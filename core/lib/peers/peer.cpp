#include "peers/peer.hpp"

#include <algorithm>

#include "comm.hpp"
#include "diagnosis/control.hpp"
#include "job.hpp"
#include "messages/protocol.hpp"
#include "peers/directory.hpp"

using namespace weft;

weft_result Link::send_behind_held(const wire::Header &header, const void *payload, size_t size,
                                   uint32_t flags) {
    const weft_result result = send(header, payload, size, flags);
    if (result == WEFT_OK && !peer.held.empty()) { on_flushed(this); }
    return result;
}

void Link::tell(const wire::Header &header, std::string_view payload) {
    if (state != State::up) { return; }
    if (controls.empty() && send_behind_held(header, payload.data(), payload.size(), 0) != WEFT_BUSY) {
        return;
    }
    controls.emplace_back(reinterpret_cast<const char *>(&header), sizeof header).append(payload);
    peer.update_direct_path();
    engine.schedule(peer);
}

namespace weft {
namespace {

uint32_t ask_reach(const Endpoint &local, const Endpoint &remote, uint32_t scope) {
    const auto reach = job->devices[local.device]->ops.reach;
    if (reach == nullptr) { return 1; }
    return reach({local.address.data(), local.address.size()},
                 {remote.address.data(), remote.address.size()}, scope);
}

bool flush_controls(Link &link) {
    bool moved = false;
    while (link.state == Link::State::up && !link.controls.empty()) {
        const std::string &frame = link.controls.front();
        wire::Header header{};
        std::memcpy(&header, frame.data(), sizeof header);
        if (link.send_behind_held(header, frame.data() + sizeof header, frame.size() - sizeof header,
                                  0) == WEFT_BUSY) {
            break;
        }
        link.controls.pop_front();
        moved = true;
    }
    return moved;
}

bool has_controls(const Link &link) { return link.state == Link::State::up && !link.controls.empty(); }

bool is_going(const Link &link) {
    return link.state == Link::State::ended || link.state == Link::State::closing;
}

} // namespace

Peer::~Peer() {
    if (linked()) { unlink(); }
}

bool Peer::foreign() const { return name.job != job->card.name.job; }

std::string Peer::describe() const { return weft::describe(name, card_ ? card_->host_name : ""); }

const Card &Peer::card() {
    if (name == job->card.name) { return job->card; }
    if (!card_) {
        if (foreign()) { throw Error(WEFT_ERR_UNREACHABLE, "its card is not known here"); }
        Card fetched = decode_card(job->modex.get(static_cast<uint32_t>(name.rank), "card"));
        if (fetched.name != name) {
            throw Error(WEFT_ERR_LAUNCHER, "the modex {} answered with the card of {}",
                        job->modex.plugin().name, weft::describe(fetched.name, fetched.host_name));
        }
        learn(std::move(fetched));
    }
    return *card_;
}

void Peer::learn(Card fresh) {
    job->count(name, fresh.machine, fresh.cpus);
    card_ = std::make_unique<Card>(std::move(fresh));
    // A dial under way keeps the list of routes that it is working through.
    if (!wanted_ || out != nullptr) { plan_.reset(); }
}

const Plan &Peer::plan() {
    if (!plan_) { plan_ = std::make_unique<Plan>(plan_routes(job->card, card(), ask_reach)); }
    return *plan_;
}

void Peer::dial() {
    if (!std::exchange(wanted_, true) && out == nullptr) { engine.schedule(*this); }
}

void Peer::await() {
    if (!std::exchange(awaited_, true)) { directory.await(name); }
}

Link &Peer::add_link(Device &device) {
    ++device.links;
    engine.heat(device);
    return links.emplace_back(*this, device);
}

bool Peer::try_route(const Route &route) {
    Device &device = *job->devices[route.local.device];
    if (std::any_of(links.begin(), links.end(),
                    [&](const Link &link) { return &link.device == &device; })) {
        return false;
    }
    Link &link = add_link(device);
    const weft_dial dial{sizeof dial,
                         &link,
                         name,
                         {route.remote.address.data(), route.remote.address.size()},
                         plan_->scope};
    if (device.ops.connect(device.handle, &dial, &link.handle) == WEFT_OK) { return true; }
    attempts_.push_back(
        fmt::format("{}: {}", device.plugin.name, device.plugin.services->take_reason()));
    --device.links;
    links.pop_back();
    return false;
}

bool Peer::dial_next() {
    if (!wanted_ || failure || !links.empty() || (!card_ && job->modex.busy())) { return false; }
    try {
        const std::vector<Route> &routes = plan().routes;
        while (next_route_ < routes.size()) {
            if (try_route(routes[next_route_++])) { return true; }
        }
    } catch (const Error &error) { attempts_.emplace_back(error.what()); }

    // The launcher may know better why it does not answer.
    control::catch_up();

    // A peer that refuses every dial is taken for dead. One without a route may serve others well.
    lose(unreachable(), next_route_ > 0);
    return true;
}

void Peer::dial_rails() {
    if (std::exchange(rails_dialled_, true)) { return; }
    for (const Route &route : rails_to(*this)) { try_route(route); }
}

Error Peer::unreachable() const {
    std::string reasons;
    if (plan_) {
        for (const auto &[plugin, refusal] : plan_->refusals) {
            reasons += fmt::format("\n  {}: {}", plugin, refusal);
        }
    }
    for (const Plugin &plugin : job->catalog.plugins()) {
        if (plugin.kind != WEFT_KIND_TRANSPORT || plugin.usable() || plugin.hidden) { continue; }
        reasons += fmt::format("\n  {}: {}", plugin.name, plugin.problem);
    }
    for (const std::string &attempt : attempts_) { reasons += "\n  " + attempt; }
    return {WEFT_ERR_UNREACHABLE,
            "{} cannot reach {}{}\n  {}",
            weft::describe(job->card.name, job->card.host_name),
            describe(),
            reasons,
            attempts_.empty() ? "Give both a transport in common: see WEFT_TRANSPORT and weft-info."
                              : "Check that it still runs, and the firewall: see weft-info --check."};
}

void Peer::on_connected(Link &link) {
    engine.schedule(*this);
    if (link.state != Link::State::dialling) { return; }
    if (failure) {
        link.state = Link::State::closing;
        return;
    }
    link.state = Link::State::up;
    link.was_up = true;
    link.tell(wire::Header::make(wire::Kind::hello, link.device.index, wire_version));
    if (out == nullptr) {
        out = &link;
        link.tell(wire::Header::make(wire::Kind::grant, window.open(), 1));
    }
    if (parting_ || job->leaving) { link.tell(wire::Header::make(wire::Kind::goodbye)); }
    link.device.base->log(link.device.base, WEFT_LOG_INFO, "connected to %s through %s",
                          describe().c_str(), link.device.info.label);
}

void Peer::on_ended(Link &link, const char *reason) {
    if (link.state == Link::State::dialling || link.state == Link::State::up) {
        link.state = Link::State::ended;
        link.reason = reason != nullptr ? reason : "the link ended";
    }
    update_direct_path();
    engine.schedule(*this);
}

/// Decides what the end of a link means.
void Peer::judge(const Link &link) {
    const std::string &plugin = link.device.plugin.name;
    if (!link.was_up) {
        attempts_.push_back(fmt::format("{}: {}", plugin, link.reason));
        link.device.base->log(link.device.base, WEFT_LOG_INFO, "no link to %s: %s", describe().c_str(),
                              link.reason.c_str());
    } else if (!link.heard_goodbye) {
        lose({WEFT_ERR_PEER, "{} has died or is cut off ({}: {})", describe(), plugin, link.reason},
             true);
    } else if (std::none_of(links.begin(), links.end(),
                            [](const Link &other) { return other.state == Link::State::up; })) {
        lose({WEFT_ERR_PEER, "{} has finalized or disconnected", describe()}, false);
    }
}

bool Peer::reap_links() {
    bool reaped = false;
    for (auto link = links.begin(); link != links.end();) {
        if (link->state == Link::State::ended) {
            link->state = Link::State::closing;
            judge(*link);
            reaped = true;
        }
        // `out` stays until the peer is lost, since other links may still have frames to deliver.
        Device &device = link->device;
        if (link->state != Link::State::closing || &*link == out || link->transfers > 0 ||
            device.ops.disconnect(device.handle, link->handle) == WEFT_BUSY) {
            ++link;
            continue;
        }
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

void Peer::lose(const Error &error, bool death) {
    if (failure) { return; }
    failure = error;
    dead = death;
    if (out != nullptr) { past_traffic_.transport = out->device.plugin.name.c_str(); }
    out = nullptr;
    for (Link &link : links) { link.state = Link::State::closing; }
    update_direct_path();
    window.close();
    if (death) {
        directory.note_death(*this);
        break_communicators_of(*this);
    }
    fail_operations(*this);
    engine.schedule(*this);
}

void Peer::say_goodbye() {
    if (std::exchange(parting_, true)) { return; }
    for (Link &link : links) { link.tell(wire::Header::make(wire::Kind::goodbye)); }
}

void Peer::hang_up() { lose({WEFT_ERR_PEER, "{} has been disconnected", describe()}, false); }

bool Peer::finished() const {
    return out != nullptr && std::all_of(links.begin(), links.end(), [](const Link &link) {
               return link.heard_goodbye || !link.was_up;
           });
}

bool Peer::drained() const {
    return backlog.empty() && held.empty() && transfers.empty() &&
           std::none_of(links.begin(), links.end(), has_controls);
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

void Peer::update_direct_path() {
    const bool clear = out != nullptr && out->state == Link::State::up && out->controls.empty() &&
                       backlog.empty() && held.empty();
    direct_below = clear ? largest_whole(out->device) + 1 : 0;
}

bool Peer::run() {
    bool events = reap_links();
    events |= dial_next();
    for (Link &link : links) { events |= flush_controls(link); }
    events |= push_transfers(*this);
    events |= push_backlog(*this);

    const bool waiting = out != nullptr ? !backlog.empty() : wanted_ && !failure && links.empty();
    if (waiting || !transfers.empty() || !settled() ||
        std::any_of(links.begin(), links.end(), has_controls)) {
        engine.keep(*this);
    } else if (failure && links.empty() && foreign()) {
        directory.retire(*this);
    }
    return events;
}

/// A transport wakes the process when it has room, but not when it is ready to disconnect.
Sleep Peer::arm() { return settled() ? Sleep::soundly : Sleep::briefly; }

} // namespace weft
