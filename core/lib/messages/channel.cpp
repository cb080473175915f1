#include "messages/channel.hpp"

#include <algorithm>

#include "messages/protocol.hpp"

namespace weft {
namespace {

/// A system call for each send would add under a fifth to such a gap.
constexpr auto pause = std::chrono::microseconds(50);

} // namespace

Channel::Channel(Messenger &owner, weft_name who)
    : Peer(owner.network, who), messenger(owner), window(owner.credit) {}

bool Channel::follows_pause() {
    if (messenger.engine.watchdog.is_open()) {
        timed_sends_ = 0;
        return false;
    }
    const Clock::time_point now = Clock::now();
    if (now - std::exchange(last_send_, now) > pause) { return true; }
    if (--timed_sends_ == 0) { last_send_ = {}; }
    return false;
}

void Channel::hold(Request &request) {
    assert(out != nullptr && request.peer == this);
    request.stage = Stage::held;
    held.push_back(request);
    out->holding = true;
    direct_below = 0;
    if (!messenger.engine.watchdog.is_open()) { timed_sends_ = UINT64_MAX; }
}

void Channel::on_flushed() {
    out->holding = false;
    while (!held.empty()) { messenger.requests.complete(held.pop_front()); }
    update_direct_path();
}

bool Channel::drained() const {
    return backlog.empty() && held.empty() && transfers.empty() && Peer::drained();
}

void Channel::update_direct_path() {
    const bool clear = out != nullptr && out->is_clear() && backlog.empty() && held.empty();
    direct_below = clear ? largest_whole(out->device) + 1 : 0;
}

void Channel::on_open() { out->tell(wire::Header::make(wire::Kind::grant, window.open(), 1)); }

void Channel::on_lost() {
    window.close();
    if (dead) { messenger.on_death(*this); }
    fail_operations(*this);
}

void Channel::on_link_lost(const Link &link) { spoil_puts(*this, link); }

/// The log has what the old link held.
void Channel::on_leaving_out() { on_flushed(); }

void Channel::on_replayed(Link &link, std::string_view frame) { on_replayed_frame(link, frame); }

bool Channel::has_transfers() const { return !transfers.empty() || Peer::has_transfers(); }

bool Channel::push() {
    const bool transferred = push_transfers(*this);
    return push_backlog(*this) || transferred;
}

bool Channel::has_more_to_push() const {
    return (out != nullptr && !backlog.empty()) || !transfers.empty();
}

ChannelReference::~ChannelReference() {
    if (peer_ != nullptr) { peer_->network.directory.release(*peer_); }
}

} // namespace weft
