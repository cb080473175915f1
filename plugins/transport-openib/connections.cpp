// Makes and ends links: feeds events to each link's Wireup, and carries out its steps.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "device.hpp"

namespace weft::openib {
namespace {

using namespace std::chrono_literals;

std::string describe(weft_name name) { return fmt::format("rank {} of job {:x}", name.rank, name.job); }

/// Not kit::Reason, since from a verb ENOMEM means a limit of the adapter or on locked memory.
const char *reason_for(const std::exception &error) {
    return dynamic_cast<const std::bad_alloc *>(&error) != nullptr ? kit::no_memory_left : error.what();
}

void halt(ibv_qp &pair) {
    ibv_qp_attr state{};
    state.qp_state = IBV_QPS_ERR;
    if (pair.state != IBV_QPS_ERR) { verbs().modify_qp(&pair, &state, IBV_QP_STATE); }
}

} // namespace

Link &Device::connect(const weft_dial &dial) {
    const auto address = parse_address(dial.address);
    if (!address) { throw std::runtime_error("the peer's address is malformed"); }
    if (const char *why = mismatch(address_, *address)) { throw std::runtime_error(why); }
    if (!broken_.empty()) { throw std::runtime_error(fmt::format("{}: {}", port_.label, broken_)); }
    if (const std::string why = port_.trouble(); !why.empty()) { throw std::runtime_error(why); }

    if (Link *stale = find(dial.name); stale != nullptr && stale->state == State::failed) {
        remove(*stale);
    }
    Link &link = find_or_add(dial.name);
    link.peer = dial.peer;
    link.address = *address;
    link.dialled = Clock::now();
    link.sounding.next = link.dialled + Sounder::interval;
    if (settings_.connect_timeout > 0s) { link.give_up = link.dialled + settings_.connect_timeout; }
    if (seem_apart(address_, *address)) {
        link.give_up = std::min(link.give_up, link.dialled + settings_.silence_timeout);
    }
    schedule(link.give_up);
    follow(link, link.wireup.want(moment()));
    return link;
}

weft_result Device::disconnect(Link &link) {
    if (link.state == State::connecting) {
        link.peer = nullptr;
        link.dialled = link.give_up = Wireup::never;
        link.sounding = {};
        follow(link, link.wireup.abandon());
        return WEFT_OK;
    }
    if (link.state == State::open) {
        if (link.outstanding() >= settings_.send_depth + Queues::control_depth) { return WEFT_BUSY; }
        link.state = State::leaving;
        send_control(link, Packet::goodbye);
    }
    // A send completes once the peer's adapter has put it in the peer's memory.
    if (link.state == State::leaving && link.outstanding() > 0) { return WEFT_BUSY; }
    remove(link);
    return WEFT_OK;
}

Wireup::Moment Device::moment() const {
    Wireup::Moment moment{Clock::now(), 0};
    host_.base->random(&moment.nonce, sizeof moment.nonce);
    return moment;
}

Proof Device::prove(const weft_peer *listener, const Transcript &transcript) const {
    Proof proof;
    host_.sign(&host_, listener, {&transcript, sizeof transcript}, proof.data());
    return proof;
}

Link *Device::find(weft_name name) {
    const auto entry = links_.find({name.job, name.rank});
    return entry == links_.end() ? nullptr : &entry->second;
}

Link &Device::find_or_add(weft_name name) {
    return links_.try_emplace({name.job, name.rank}, host_.self, name).first->second;
}

void Device::on_datagram(const ibv_wc &completion) {
    try {
        if (auto incoming = carrier_->completed(completion)) { handle(std::move(*incoming)); }
    } catch (const std::system_error &error) { fail_all(error.what()); }
}

void Device::handle(Incoming incoming) {
    Link *link = incoming.link;
    if (incoming.what == Incoming::What::lapsed && link->state == State::connecting) {
        follow(*link, link->wireup.on_loss(moment()));
    } else if (incoming.what != Incoming::What::message) {
        fail(*link, std::move(incoming.reason));
    } else if (incoming.message && broken_.empty()) {
        const Message &message = *incoming.message;
        switch (message.kind) {
        case Kind::request:
            if (incoming.caller) { on_request(message, std::move(incoming.caller)); }
            break;
        case Kind::reply: on_reply(message, incoming); break;
        default: on_rejection(message, link);
        }
    }
}

void Device::on_request(const Message &request, std::unique_ptr<Call> caller) {
    // Nothing is kept for a process that does not know our name and our secret.
    if (!same_proof(request.proof, prove(nullptr, {request, host_.self, {}}))) {
        return reject(*caller, request, Kind::stranger);
    }
    Link &link = find_or_add(request.sender);
    const Step step =
        link.state == State::connecting ? link.wireup.on_request(request.dial, moment()) : Step::defer;
    if (step == Step::defer) {
        // If this is a new dial, the peer has lost the link that we still have.
        if (link.state == State::open && request.dial != link.wireup.dial()) { probe(link); }
        return reject(*caller, request, Kind::not_now);
    }
    if (step != Step::answer) { return follow(link, step); }

    try {
        renew(link, Kind::reply, std::move(caller));
        link.sent.proof = prove(nullptr, {link.sent, link.name, request.proof});
        connect_pair(link, request);
        link.call->send(link.sent);
        schedule(link.wireup.due());
    } catch (const Lapsed &) {
        follow(link, link.wireup.on_loss(moment()));
    } catch (const std::exception &error) {
        log(WEFT_LOG_WARNING,
            fmt::format("cannot accept {}: {}", describe(link.name), reason_for(error)));
        reject(*link.call, request, Kind::no_room);
        fail(link, reason_for(error));
    }
}

void Device::on_reply(const Message &reply, const Incoming &incoming) {
    Link *link = incoming.link != nullptr ? incoming.link : find(reply.sender);
    Step step = Step::cancel;
    if (link != nullptr && link->state <= State::leaving) {
        if (link->wireup.phase() == Phase::dialling && reply.dial == link->wireup.dial() &&
            !same_proof(reply.proof, prove(link->peer, {reply, host_.self, link->sent.proof}))) {
            // A forged datagram must not end the dial, but an rdmacm attempt has only one reply.
            if (incoming.link != nullptr) { fail(*link, "the listener does not know its secret"); }
            return;
        }
        step = link->wireup.on_reply(reply.dial, reply.nonce);
    }
    if (step == Step::cancel && incoming.caller) { reject(*incoming.caller, reply, Kind::no_dial); }
    if (step != Step::establish) { return; }

    try {
        connect_pair(*link, reply);
        link->call->confirm();
        open(*link);
        send_ready(*link, prove(link->peer, {reply, link->name, reply.proof}));
        host_.connected(link->peer);
    } catch (const Lapsed &) {
        follow(*link, link->wireup.on_loss(moment()));
    } catch (const std::exception &error) { fail(*link, reason_for(error)); }
}

void Device::on_ready(Link &link, weft_bytes proof) {
    const Proof expected = prove(nullptr, {link.sent, host_.self, link.sent.proof});
    if (link.wireup.phase() != Phase::answering || proof.size != sizeof expected ||
        !same_proof(expected, *static_cast<const Proof *>(proof.data))) {
        return fail(link, "the peer does not know this process's secret");
    }
    link.wireup.on_ready();
    // If the link has failed since, the host still gets the messages that did arrive.
    if (link.state == State::connecting) { open(link); }
    if (link.peer != nullptr) {
        host_.connected(link.peer);
    } else {
        link.peer = host_.accepted(&host_, link.name, kit::handle(link));
    }
    return_credits(link);
}

void Device::on_rejection(const Message &rejection, Link *link) {
    if (rejection.kind == Kind::not_now) { return; }
    if (link == nullptr) {
        // By nonce, since a process that was dialled by mistake has another name.
        const auto entry = std::find_if(links_.begin(), links_.end(), [&](const auto &candidate) {
            return candidate.second.wireup.nonce() == rejection.nonce;
        });
        if (entry == links_.end()) { return; }
        link = &entry->second;
    }
    if (link->state != State::connecting) { return; }

    const Step step = link->wireup.on_rejection(rejection.kind, rejection.nonce, moment());
    if (step != Step::fail) { return follow(*link, step); }
    const std::string where = to_text(link->address.gid);
    if (rejection.kind == Kind::no_room) {
        fail(*link, fmt::format("{} cannot make another queue pair", where));
    } else if (weft_same_name(rejection.sender, link->name) != 0) {
        fail(*link, fmt::format("{} does not accept the secret in its card", where));
    } else {
        fail(*link, fmt::format("{} answered as {}, not as {}", where, describe(rejection.sender),
                                describe(link->name)));
    }
}

/// On InfiniBand, nothing tells a peer that does not run from one on another fabric.
void Device::warn_of_silence(const Link &link, Clock::time_point now) {
    if (address_.fabric != Fabric::infiniband || link.give_up != Wireup::never ||
        now - link.dialled < Clock::duration(settings_.silence_timeout) / 3 ||
        std::exchange(warned_of_silence_, true)) {
        return;
    }
    log(WEFT_LOG_WARNING,
        fmt::format(
            "{} at LID {} has not answered for {} s, and the dial goes on. If this host is on "
            "several InfiniBand fabrics, name the ports of one in WEFT_TRANSPORT_OPENIB_DEVICES",
            describe(link.name), link.address.lid, (now - link.dialled) / 1s));
}

void Device::on_timer(Link &link, Clock::time_point now) {
    if (link.state == State::connecting && now >= link.give_up) {
        fail(link,
             fmt::format("{} did not answer within {} s{}", to_text(link.address.gid),
                         (link.give_up - link.dialled) / 1s,
                         seem_apart(address_, link.address) ? ", and has another subnet manager" : ""));
    } else if (link.state == State::connecting &&
               sounder_.is_cut_off(link.sounding, link.address.gid, now)) {
        fail(link, fmt::format("the network is broken: not even the kernel at {} answered within {} s",
                               to_text(link.address.gid), settings_.silence_timeout.count()));
    } else if (link.state == State::connecting) {
        warn_of_silence(link, now);
        follow(link, now >= link.wireup.due() ? link.wireup.on_timer(moment()) : Step::none);
        schedule(link.give_up);
    } else if (link.state == State::open && now >= link.next_probe) {
        link.next_probe = Wireup::never;
        if (link.credits == 0) {
            probe(link);
            refuse(link);
        }
    } else if (link.state == State::open) {
        schedule(link.next_probe);
    }
}

void Device::reject(Call &caller, const Message &message, Kind why) const {
    caller.reject({.kind = why, .sender = host_.self, .dial = message.dial, .nonce = message.nonce});
}

/// Carries out the steps that need no message from the peer.
void Device::follow(Link &link, Step step) {
    if (step == Step::forget) { return remove(link); }
    try {
        if (step == Step::dial) {
            renew(link, Kind::request, carrier_->call(link.address));
            link.sent.proof = prove(link.peer, {link.sent, link.name, {}});
        }
        if (step == Step::dial || step == Step::repeat) { link.call->send(link.sent); }
        schedule(link.wireup.due());
    } catch (const std::exception &error) { fail(link, reason_for(error)); }
}

void Device::add_pair(Link &link) {
    link.pair = registrations_->with_room(
        [&] { return queues_->make_pair(by_queue_pair_.size() + retired_.size() + 1); });
    by_queue_pair_[link.pair->qp_num] = &link;
}

/// Each attempt has a queue pair of its own, so that no packet of an earlier one can reach it.
void Device::renew(Link &link, Kind kind, std::unique_ptr<Call> call) {
    retire(link);
    link.call = std::move(call);
    link.call->link = &link;
    add_pair(link);
    link.sent = {.kind = kind,
                 .mtu = static_cast<uint8_t>(port_.attributes.active_mtu),
                 .reads = queues_->reads_served(),
                 .queue_pair = link.pair->qp_num,
                 .sender = host_.self,
                 .dial = link.wireup.dial(),
                 .nonce = link.wireup.nonce()};
}

void Device::connect_pair(Link &link, const Message &theirs) {
    connect_pair(link, link.call->route(link.sent, theirs), static_cast<ibv_mtu>(theirs.mtu),
                 theirs.reads);
}

void Device::connect_pair(Link &link, const Route &route, ibv_mtu peer_mtu, uint8_t peer_reads) {
    queues_->connect(*link.pair, route, peer_mtu, peer_reads);
    link.ring.resize(std::bit_ceil(settings_.send_depth + Queues::control_depth));
}

void Device::open(Link &link) {
    link.state = State::open;
    link.sounding = {};
    link.owed = window_ - Link::first_credits;
    log(WEFT_LOG_DEBUG,
        fmt::format("queue pair {} is connected to {}", link.pair->qp_num, describe(link.name)));
}

void Device::fail(Link &link, std::string reason) {
    if (link.state >= State::failed) { return; }
    link.state = State::failed;
    link.sounding = {};
    link.reason = std::move(reason);
    failed_.push_back(&link);
}

void Device::report_failures() {
    while (!failed_.empty()) {
        Link &link = *failed_.front();
        // Stop the adapter first: after that, what it has completed is all that will arrive.
        if (link.pair) { halt(*link.pair); }
        drain();
        if (link.peer == nullptr) {
            remove(link);
            continue;
        }
        failed_.erase(failed_.begin());
        retire(link);
        link.state = State::ended;
        link.held = false;
        release(link, link.posted, WEFT_FAILED);
        host_.ended(link.peer, fmt::format("{}: {}", port_.label, link.reason).c_str());
    }
}

/// Destroying a queue pair discards its completions, and with them the shared receive buffers that it
/// had taken. So it is halted, and destroyed once they have come out. Not every adapter raises the
/// event that marks the last one.
void Device::retire(Link &link) {
    link.call.reset();
    if (!link.pair) { return; }
    if (batch_.link == &link) { batch_ = {}; }
    latest_ = nullptr;
    by_queue_pair_.erase(link.pair->qp_num);
    if (link.pair->state == IBV_QPS_INIT) { return link.pair.reset(); } // It has taken none.
    halt(*link.pair);
    retired_.push_back({std::move(link.pair), Clock::now() + 100ms});
    schedule(retired_.back().until);
}

void Device::remove(Link &link) {
    retire(link);
    release(link, link.posted, WEFT_FAILED);
    std::erase(held_, &link);
    std::erase(failed_, &link);
    links_.erase({link.name.job, link.name.rank});
}

} // namespace weft::openib
