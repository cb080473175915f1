#include "device.hpp"

#include <algorithm>
#include <cassert>
#include <weft/kit/link.hpp>
#include <weft/kit/plugin.hpp>

#include "interfaces.hpp"

namespace weft::tcp {
namespace {

/// After this many turns with no traffic, sockets are read only on every `idle_stride`th, so that
/// quiet links cost a spin on shared memory few system calls.
constexpr unsigned turns_until_idle = 4096;
constexpr unsigned idle_stride = 32;

Settings settings_for(const weft_transport_host &host, uint32_t index) {
    Settings settings = Settings::read(*host.base);
    if (index > 0 && (index >= settings.rails || (host.scopes & WEFT_SCOPE_NETWORK) == 0)) {
        throw kit::Declined("no further rail is wanted");
    }
    return settings;
}

Ip working_loopback() {
    for (const Ip &ip : {Ip::loopback(true), Ip::loopback(false)}) {
        if (can_bind(ip)) { return ip; }
    }
    throw kit::Declined("the loopback interface is down");
}

} // namespace

Device::Device(const weft_transport_host &host, uint32_t index, weft_device_info &info) try
    : settings_(settings_for(host, index)), listener_(host, settings_, poller_),
      shared_{{host, settings_, poller_, listener_}, {.read_size = settings_.read_size}} {
    if (index > 0) {
        open_rail(index, info);
    } else if ((host.scopes & WEFT_SCOPE_NETWORK) != 0) {
        expose(info);
    } else {
        const Ip loopback = working_loopback();
        label_ = "lo";
        publish(loopback, {.loopback_v4 = loopback.v4(), .ips = {}}, info);
        info.scopes = WEFT_SCOPE_HOST;
    }
    info.fd = poller_.fd();
    info.max_send = max_message;
    info.eager_limit = settings_.eager_limit;
    info.fragment = settings_.fragment;
    info.bulk_threshold = settings_.put_threshold;
    info.max_transfer = settings_.put_size;
} catch (const std::system_error &error) {
    // Only a wrong setting stops the job; it may well run on another transport.
    throw kit::Declined(kit::Reason(error).c_str());
}

uint32_t Device::reach(weft_bytes a, weft_bytes b, uint32_t scope) noexcept {
    return tcp::reach(a, b, scope);
}

const void *Device::extension(std::string_view name) {
    return name == WEFT_LINK_EXTENSION ? &kit::link_ops<Link> : nullptr;
}

/// The socket on loopback stays open, for peers that have the earlier address.
void Device::expose(weft_device_info &info) {
    if (!exposed_) {
        const std::vector<Interface> ranked = survey();
        const Address address{.loopback_v4 = working_loopback().v4(), .ips = shortlist(ranked)};
        const bool only_v4 =
            address.loopback_v4 && std::all_of(address.ips.begin(), address.ips.end(),
                                               [](const Cidr &cidr) { return cidr.ip.v4(); });
        publish(ranked.empty() ? Ip::loopback(only_v4) : Ip::any(only_v4), address, info);
        shared_.interfaces = ranked;
        if (label_.empty()) { label_ = ranked.empty() ? "lo" : ranked[0].name; }
        info.bandwidth = ranked.empty() ? 0 : ranked[0].speed;
        info.scopes = WEFT_SCOPE_HOST | WEFT_SCOPE_NETWORK;
        info.label = label_.c_str();
        exposed_ = true;
    }
}

std::vector<Interface> Device::survey() {
    const std::vector<Interface> all = read_interfaces();
    own_.clear();
    for (const Interface &interface : all) { own_.push_back(interface.cidr); }
    return rank(all, settings_.include, settings_.exclude);
}

void Device::open_rail(uint32_t index, weft_device_info &info) {
    const std::vector<Interface> rails = further_rails(survey());
    if (index > rails.size()) { throw kit::Declined("there is no further rail"); }
    const Interface &rail = rails[index - 1];
    label_ = rail.name;
    publish(rail.cidr.ip, {.rail = true, .ips = {rail.cidr}}, info);
    info.bandwidth = rail.speed;
    info.scopes = WEFT_SCOPE_NETWORK;
    exposed_ = true;
}

void Device::publish(const Ip &listen_on, const Address &address, weft_device_info &info) {
    Address published = address;
    published.port = listener_.listen(listen_on, address.ips);
    address_ = published.encode();
    info.address = {address_.data(), address_.size()};
    info.label = label_.c_str();

    std::string places =
        address.rail ? "" : Endpoint{Ip::loopback(address.loopback_v4), published.port}.text();
    for (const Cidr &cidr : address.ips) {
        places += (places.empty() ? "" : ", ") + Endpoint{cidr.ip, published.port}.text();
    }
    host().base->log(host().base, WEFT_LOG_INFO, "listening on %s", places.c_str());
}

Link &Device::connect(const weft_dial &dial) {
    const auto address = Address::decode(dial.address);
    if (!address) { throw std::runtime_error("the peer's address is malformed"); }
    const auto [place, added] = links_.try_emplace(key(dial.name), shared_, dial.name);
    if (!added) { throw std::runtime_error("there is a link to the peer already"); }

    Link &link = place->second;
    try {
        link.dial(dial, candidates(*address, dial.scope, own_));
    } catch (const std::bad_alloc &) {
        links_.erase(place);
        throw;
    }
    if (link.remote()) { schedule_silence_check(); }
    return link;
}

weft_result Device::disconnect(Link &link) {
    if (!link.drain()) { return WEFT_BUSY; }
    links_.erase(key(link.name()));
    return WEFT_OK;
}

weft_result Device::arm() {
    bool work = false;
    if (shared_.direct()) {
        for (Link *link : shared_.open) { work |= link->arm(); }
    }
    for (size_t i = 0; i < shared_.due.size(); ++i) { work |= shared_.due[i]->arm(); }
    return work ? WEFT_BUSY : WEFT_OK;
}

bool Device::progress(uint32_t flags) {
    const bool everything =
        (flags & WEFT_PROGRESS_FULL) != 0 || shared_.dialling != 0 || listener_.busy();
    if (!everything && shared_.due.empty()) {
        if (shared_.open.empty()) { return false; }
        ++idle_turns_;
        if (idle_turns_ > turns_until_idle && idle_turns_ % idle_stride != 0) { return false; }
    }

    const bool served = !shared_.due.empty() && serve_due();
    bool heard = false;
    if (shared_.direct()) {
        // By index, since a link that ends leaves the list.
        for (size_t i = 0; i < shared_.open.size(); ++i) { heard |= shared_.open[i]->receive(); }
    }
    if (everything || !shared_.direct()) { heard |= poll(); }

    // Upcalls may have sent with WEFT_SEND_MORE.
    if (heard && !shared_.due.empty()) { serve_due(); }
    if (served || heard) { idle_turns_ = 0; }
    return served || heard;
}

bool Device::serve_due() {
    assert(shared_.serving.empty()); // No upcall makes progress.
    bool happened = false;
    std::swap(shared_.serving, shared_.due);
    for (Link *link : shared_.serving) { happened |= link->serve(); }
    shared_.serving.clear();
    return happened;
}

bool Device::poll() {
    bool happened = false;
    for (const epoll_event &event : poller_.poll()) {
        const int fd = event.data.fd;
        if (Link *link = poller_.owner_of(fd)) {
            happened |= link->ready(event.events);
            continue;
        }
        try {
            if (fd == poller_.timer.fd()) {
                on_timer();
                happened = true;
            } else if (auto caller = listener_.ready(fd)) {
                admit(std::move(*caller));
                happened = true;
            }
        } catch (const std::exception &error) {
            host().base->log(host().base, WEFT_LOG_WARNING, "dropped a connection: %s",
                             kit::Reason(error).c_str());
        }
    }
    return happened;
}

void Device::admit(Listener::Caller caller) {
    const auto [place, added] = links_.try_emplace(key(caller.name), shared_, caller.name);
    if (!place->second.offer(std::move(caller.socket))) {
        if (added) { links_.erase(place); }
    } else if (place->second.remote()) {
        schedule_silence_check();
    }
}

void Device::on_timer() {
    poller_.timer.clear();
    const bool check_silence = silence_check_ && Clock::now() >= *silence_check_;
    if (check_silence) { silence_check_.reset(); }
    bool remote_links = false;
    for (auto &[name, link] : links_) { remote_links |= link.on_timer(check_silence); }
    if (remote_links) { schedule_silence_check(); }
}

void Device::schedule_silence_check() {
    if (!silence_check_) { silence_check_ = Clock::now() + SilenceCheck::period; }
    poller_.timer.expire_by(*silence_check_);
}

} // namespace weft::tcp
