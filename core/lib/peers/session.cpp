#include "peers/session.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "peers/network.hpp"

namespace weft {

Session::Session(Peer &peer, uint64_t serial)
    : serials{serial, 0}, peer_(peer), log_(peer.network.spare_blocks) {}

/// An empty log has no block, so the first frame after a rest comes here.
void Session::grow_log(std::string_view head, std::string_view payload) {
    try {
        peer_.failover->wake();
        log_.append(head, payload);
    } catch (const std::bad_alloc &) { peer_.on_out_of_memory(); }
}

void Session::resume_on(Link &link) {
    sent_ = confirmed_;
    link.signal(wire::Header::make(wire::Kind::resume, sent_, ++epoch_));
}

/// In pieces that have nothing to do with the frames, which may be too long for this link.
bool Session::replay(Link &link) {
    const uint64_t before = sent_;
    while (!caught_up() && link.state == Link::State::up && link.controls.empty()) {
        const std::string_view piece = log_.run_at(sent_).substr(0, link.device.info.fragment);
        const weft_result result =
            link.transmit(wire::Header::make(wire::Kind::replay).bytes(), piece, 0);
        if (result != WEFT_OK && result != WEFT_HELD) { break; }
        sent_ += piece.size();
    }
    if (sent_ == before) { return false; }
    log_.drop_before(std::min(confirmed_, sent_));
    return true;
}

void Session::on_confirmed(uint64_t position) {
    if (position > log_.end()) { throw Error(WEFT_ERR_PEER, "it confirms what was not sent"); }
    confirmed_ = std::max(confirmed_, position);
    log_.drop_before(std::min(confirmed_, sent_));
}

bool Session::admit(Link &link, size_t size) {
    if (link.epoch != peers_epoch_) [[unlikely]] { return false; }
    count(link, size);
    return true;
}

void Session::count(Link &link, size_t size) {
    received_ += sizeof(ReplayLog::Length) + size;
    if (received_ - reported_ >= confirm_after) [[unlikely]] { confirm(link); }
}

void Session::confirm(Link &link) {
    reported_ = received_;
    link.signal(wire::Header::make(wire::Kind::confirm, received_));
}

void Session::on_resume(Link &link, const wire::Header &header) {
    if (header.tag <= peers_epoch_) { return; }
    if (header.value > received_) { throw Error(WEFT_ERR_PEER, "it resumes past a gap"); }
    link.epoch = peers_epoch_ = header.tag;
    to_skip_ = received_ - header.value;
    partial_.clear();
    // The last confirmation may have been lost, and the peer's log be full.
    if (to_skip_ > 0) { confirm(link); }
}

void Session::on_replay(Link &link, std::string_view piece) {
    if (link.epoch != peers_epoch_) { return; }
    const size_t skipped = std::min<uint64_t>(to_skip_, piece.size());
    to_skip_ -= skipped;
    partial_ += piece.substr(skipped);

    std::string_view rest = partial_;
    while (rest.size() >= sizeof(ReplayLog::Length) && !peer_.failure) {
        const size_t length = Reader(rest).raw<ReplayLog::Length>();
        if (rest.size() - sizeof(ReplayLog::Length) < length) { break; }
        const std::string_view frame = rest.substr(sizeof(ReplayLog::Length), length);
        rest.remove_prefix(sizeof(ReplayLog::Length) + length);
        count(link, length);
        peer_.on_replayed(link, frame);
    }
    partial_.erase(0, partial_.size() - rest.size());
    if (partial_.empty()) { partial_.shrink_to_fit(); }
}

} // namespace weft
