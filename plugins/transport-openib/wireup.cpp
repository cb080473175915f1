#include "wireup.hpp"

#include <algorithm>
#include <cstring>

namespace weft::openib {

std::optional<Message> parse_message(weft_bytes bytes) {
    Message message;
    if (bytes.size < sizeof message) { return {}; }
    std::memcpy(&message, bytes.data, sizeof message);
    if (message.version != Message::current_version || message.kind < Kind::request ||
        message.kind > Kind::no_dial) {
        return {};
    }
    const bool usable =
        message.mtu >= 1 && message.mtu <= 5 && message.reads > 0 && message.queue_pair >> 24 == 0;
    if (message.kind <= Kind::reply && !usable) { return {}; }
    return message;
}

bool same_proof(const Proof &a, const Proof &b) {
    unsigned difference = 0;
    for (size_t i = 0; i < a.size(); ++i) { difference |= a[i] ^ b[i]; }
    return difference == 0;
}

Wireup::Step Wireup::want(Moment moment) {
    wanted_ = true;
    if (phase_ == Phase::idle) { return start_dial(moment); }

    // The request that we answered may have been a stale copy. Repeating the reply finds out.
    interval_ = first_interval;
    back_off(moment.now);
    return Step::none;
}

Wireup::Step Wireup::abandon() {
    wanted_ = false;
    // The peer may have connected on the strength of our reply.
    return phase_ == Phase::answering ? Step::none : Step::forget;
}

Wireup::Step Wireup::on_request(uint64_t dial, Moment moment) {
    if (phase_ == Phase::connected || (phase_ == Phase::dialling && prevails_)) { return Step::defer; }
    if (phase_ == Phase::answering && dial <= dial_) {
        return dial == dial_ ? Step::repeat : Step::none;
    }
    dial_ = dial;
    interval_ = first_interval;
    enter(Phase::answering, moment);
    return Step::answer;
}

Wireup::Step Wireup::on_reply(uint64_t dial, uint64_t nonce) {
    if (phase_ == Phase::connected && dial == dial_ && nonce == peer_nonce_) { return Step::none; }
    if (phase_ != Phase::dialling || dial != dial_) { return Step::cancel; }
    peer_nonce_ = nonce;
    on_ready();
    return Step::establish;
}

Wireup::Step Wireup::on_rejection(Kind why, uint64_t nonce, Moment moment) {
    if (nonce != nonce_) { return Step::none; }
    if (phase_ == Phase::dialling && (why == Kind::stranger || why == Kind::no_room)) {
        due_ = never;
        return Step::fail;
    }
    if (phase_ == Phase::answering && why == Kind::no_dial) {
        return wanted_ ? start_dial(moment) : Step::forget;
    }
    return Step::none;
}

Wireup::Step Wireup::on_timer(Moment moment) {
    if (moment.now < due_) { return Step::none; }
    if (phase_ == Phase::idle) { return start_dial(moment); }

    // A dialler that lives asks again, so a reply need not pursue a dead one for ever.
    if (!wanted_ && interval_ == longest_interval) {
        due_ = never;
    } else {
        back_off(moment.now);
    }
    return Step::repeat;
}

Wireup::Step Wireup::on_loss(Moment moment) {
    if (!wanted_) { return Step::forget; }
    enter(Phase::idle, moment);
    return Step::none;
}

void Wireup::on_ready() {
    phase_ = Phase::connected;
    due_ = never;
}

Wireup::Step Wireup::start_dial(Moment moment) {
    // Taken from the clock, so that it also exceeds those of earlier links to this peer.
    dial_ = last_dial_ = std::max<uint64_t>(moment.now.time_since_epoch().count(), last_dial_ + 1);
    enter(Phase::dialling, moment);
    return Step::dial;
}

void Wireup::enter(Phase phase, Moment moment) {
    phase_ = phase;
    nonce_ = moment.nonce;
    back_off(moment.now);
}

void Wireup::back_off(Clock::time_point now) {
    // Up to a quarter less, so that the many who dial one process do not stay in step.
    due_ = now + interval_ - interval_ * static_cast<int>(nonce_ >> 56) / 1024;
    interval_ = std::min(2 * interval_, longest_interval);
}

} // namespace weft::openib
