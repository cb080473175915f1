#include "peers/failover.hpp"

#include <algorithm>

#include "peers/network.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr auto troubled_period = 250ms;
constexpr auto late_answer = 500ms;

// Troubles among the last eight reviews.
constexpr size_t troubles_to_dial_others = 2;
constexpr size_t troubles_to_abandon = 5;
constexpr size_t troubles_to_abandon_alone = 8;

/// So many answers show that the peer runs, and that their link works.
constexpr uint32_t convincing_answers = 3;

/// A kernel's own tries grow ever further apart, so a new dial finds a mended path sooner.
constexpr auto longest_unanswered_dial = 3s;

/// A peer that is taking down its end of the old link turns a new one away meanwhile.
constexpr auto refusals_to_believe = 400ms;

/// A link that is closing delivers what it holds, unless it has been cut.
constexpr auto longest_farewell = 2s;

constexpr auto lasting_link = 2min;

/// A path that passes only short packets must fail its probation.
constexpr size_t probation_ping = 8 << 10;

Clock::duration doubled(Clock::duration first, uint32_t times, Clock::duration most) {
    return std::min(first * (1 << std::min(times, 16U)), most);
}

bool is_up(const Link &link) { return link.state == Link::State::up && link.was_up; }

} // namespace

void Failover::review_by(Clock::time_point time) {
    due_ = std::min(due_, time);
    peer_.network.review_paths_by(due_);
}

/// Without the peer's card there are none, and it is for the peer to dial.
std::span<const Route> Failover::routes() {
    if (!peer_.has_card() && peer_.network.modex.busy()) { return {}; }
    try {
        return peer_.plan().routes;
    } catch (const Error &) { return {}; }
}

bool Failover::has_parted() const { return peer_.is_parting() && peer_.session->heard_goodbye; }

bool Failover::has_witness() {
    return std::ranges::any_of(peer_.links, [&](const Link &link) {
        const Path &path = path_of(link);
        return is_up(link) && path.troubles.none() && path.answers >= convincing_answers;
    });
}

/// No link is above suspicion.
bool Failover::is_troubled() {
    return std::ranges::none_of(peer_.links, [&](const Link &link) {
        return is_up(link) && path_of(link).troubles.count() < troubles_to_dial_others;
    });
}

Clock::time_point Failover::review(Clock::time_point now) {
    if (now < due_) { return due_; }
    due_ = never;
    if (peer_.failure && !peer_.links.empty()) {
        review_by(now + calm_period);
        for (Link &link : peer_.links) { link.abandoned |= now - last_end_ >= longest_farewell; }
    }
    if (std::ranges::any_of(peer_.links, &Link::is_lingering)) {
        peer_.schedule();
        review_by(now + calm_period);
    }
    if (peer_.failure) { return due_; }

    const bool in_use = std::exchange(awaited_, false) || doubted_ ||
                        peer_.session->unconfirmed() > 0 || peer_.has_transfers();
    for (Link &link : peer_.links) {
        if (is_up(link)) { examine(link, now, in_use); }
    }
    if (in_use) { review_by(now + (doubted_ ? troubled_period : calm_period)); }
    steer(now);
    return due_;
}

void Failover::examine(Link &link, Clock::time_point now, bool in_use) {
    Path &path = path_of(link);
    const std::optional<weft_link_report> report = link.inspect();
    if (report && report->health == WEFT_LINK_OUTDONE) { return peer_.leave(link); }

    // A ping waits behind long transfers, whose buffers the transport would keep in any case.
    const bool late = path.pinged && now - *path.pinged >= late_answer;
    const bool silent = !std::exchange(link.heard, false) && late && link.transfers == 0;
    const bool trouble = report ? report->health != WEFT_LINK_WELL : silent;
    path.troubles = path.troubles << 1 | std::bitset<8>(trouble ? 1 : 0);
    if (late) { path.answers = 0; }

    const size_t count = trouble ? path.troubles.count() : 0;
    if (count >= troubles_to_abandon && has_witness()) {
        return abandon(link, late ? "it has gone silent" : "it loses packets");
    }
    if (count >= troubles_to_abandon_alone && report && report->health == WEFT_LINK_CUT) {
        return abandon(link, "it has gone silent");
    }
    if (trouble && !doubted_) { doubted_ = path.pinged.value_or(now); }
    if (link.on_probation && path.troubles.none() && path.answers >= convincing_answers &&
        now - path.since >= doubled(1s, path.failures, 64s)) {
        link.on_probation = false;
    }

    // Where only a stopped peer explains the silence, there is no hurry.
    if (link.on_probation || (path.troubles.any() && (report || peer_.links.size() > 1))) {
        review_by(now + troubled_period);
        in_use = true;
    }
    if (in_use) { ping(link, now); }
}

void Failover::ping(Link &link, Clock::time_point now) {
    Path &path = path_of(link);
    if (path.pinged) { return; }
    path.pinged = now;
    const size_t padding = link.on_probation ? std::min(probation_ping, link.device.info.fragment) : 0;
    link.signal(wire::Header::make(wire::Kind::ping, peer_.session->received()),
                std::string(padding, '\0'));
}

void Failover::on_pong(Link &link) {
    Path &path = path_of(link);
    path.pinged.reset();
    ++path.answers;
    if (!news_.empty() && &link != peer_.out) { return; }
    if (!news_.empty() && !has_parted()) {
        peer_.tell_user(fmt::format("{}; {} {}", news_, path.name,
                                    news_.starts_with(path.name + ' ') ? "is back" : "has taken over"));
    }
    if (peer_.has_card()) { peer_.network.silent_hosts.erase(peer_.card().host); }
    news_.clear();
    cause_.clear();
    doubted_.reset();
}

void Failover::on_lost() {
    last_end_ = Clock::now();
    wake();
}

void Failover::abandon(Link &link, const char *reason) {
    link.abandoned = true;
    peer_.on_ended(link, reason);
}

void Failover::on_up(Link &link) {
    Path &path = path_of(link);
    path = {.name = {},
            .since = Clock::now(),
            .pinged = {},
            .troubles = {},
            .failures = path.failures,
            .was_up = true};
    link.on_probation = path.failures > 0;
    refused_.reset();
    if (link.on_probation || doubted_) { review_by(path.since); }
}

void Failover::on_ended(Link &link) {
    const Clock::time_point now = Clock::now();
    Path &path = path_of(link);
    review_by(now);
    if (!link.was_up) {
        path.refused = link.how_dial_failed(now - path.since) == WEFT_LINK_REFUSED;
        if (path.refused && !refused_) { refused_ = now; }
        return;
    }

    const std::optional<weft_link_report> report = link.inspect();
    const Clock::time_point silent_since =
        now - std::chrono::milliseconds(report ? report->silence_ms : 0);
    const bool was_last = std::ranges::none_of(peer_.links, is_up);
    doubted_ = std::min(doubted_.value_or(now), was_last ? silent_since : now);
    last_end_ = now;
    if (was_last || cause_.empty()) {
        cause_ = fmt::format("{}: {}", link.device.plugin.name, link.reason);
    }
    if (!link.heard_goodbye) {
        if (news_.empty()) { news_ = fmt::format("{} has failed ({})", link.path(), link.reason); }
        path.failures = now - path.since < lasting_link ? path.failures + 1 : 1;
    }
    link.device.base->log(link.device.base, WEFT_LOG_INFO, "lost the link to %s through %s: %s",
                          peer_.describe().c_str(), link.path().c_str(), link.reason.c_str());
}

void Failover::steer(Clock::time_point now) {
    if (peer_.failure) { return; }
    for (Link &link : peer_.links) {
        if (is_up(link) && path_of(link).name.empty()) { path_of(link).name = link.path(); }
    }
    choose_out();
    if (!has_parted()) { redial(now); }
    if (std::ranges::none_of(peer_.links, is_up)) { judge_outage(now); }
}

/// The best route that has earned trust. Among others, the present one stays.
void Failover::choose_out() {
    const auto merit = [&](const Link &link) {
        const auto all = routes();
        const auto route = std::ranges::find(all, link.device.index,
                                             [](const Route &one) { return one.local.device; });
        const bool trusted =
            !link.on_probation && (&link == peer_.out || path_of(link).troubles.none());
        return std::tuple(trusted, trusted ? all.end() - route : 0, &link == peer_.out);
    };
    Link *best = nullptr;
    for (Link &link : peer_.links) {
        if (is_up(link) && (best == nullptr || merit(link) > merit(*best))) { best = &link; }
    }
    if (best == nullptr || best == peer_.out) { return; }
    peer_.move_to(*best);
    ping(*best, Clock::now());
}

void Failover::redial(Clock::time_point now) {
    const bool urgent = is_troubled();
    const auto has_link = [&](uint32_t device) { return peer_.link_on(device) != nullptr; };
    const auto is_missing = [&](const auto &entry) {
        const Link *link = peer_.link_on(entry.first);
        return entry.second.was_up && (link == nullptr || !is_up(*link));
    };
    if (!urgent && std::ranges::none_of(paths_, is_missing)) { return; }

    for (const Route &route : routes()) {
        Path &path = paths_[route.local.device];
        if (Link *link = peer_.link_on(route.local.device);
            link != nullptr && link->state == Link::State::dialling && path.dials > 0 &&
            now - path.since >= longest_unanswered_dial && link->device.link_ops.inspect != nullptr &&
            !link->is_answered()) {
            peer_.on_ended(*link, "the dial had no answer");
        }
        if (has_link(route.local.device) || !(urgent || path.was_up)) { continue; }

        const Clock::duration pause =
            doubled(25ms, path.dials, urgent && !peer_.has_link_up() ? 250ms : 2s);
        if (now - path.since >= pause) {
            path.since = now;
            ++path.dials;
            if (peer_.try_route(route)) { path.refused = false; }
        } else if (urgent) {
            review_by(path.since + pause);
        }
    }
}

void Failover::judge_outage(Clock::time_point now) {
    const Error finalized(WEFT_ERR_PEER, "{} has finalized or disconnected", peer_.describe());
    if (has_parted()) { return peer_.lose(finalized, false); }
    review_by(now + (refused_ ? 50ms : troubled_period));
    if (!doubted_ || std::ranges::any_of(peer_.links, &Link::is_answered)) { return; }

    // A firewall can refuse as well, so where the launcher tells of deaths, only it is believed.
    const bool left = peer_.session->heard_goodbye;
    const bool refused = refused_ && now - *refused_ >= refusals_to_believe &&
                         (left || !peer_.is_watched_by_launcher()) &&
                         std::ranges::any_of(paths_, [](auto &entry) { return entry.second.refused; });
    const std::chrono::seconds patience = peer_.out->device.outage_timeout();
    if (!refused && (now < *doubted_ + patience || now < last_end_ + 2 * refusals_to_believe)) {
        return;
    }
    if (left) { return peer_.lose(finalized, false); }
    const std::string text = fmt::format("{} has died or is cut off ({})", peer_.describe(), cause_);
    if (refused) { return peer_.lose({WEFT_ERR_PEER, "{}", text}, true); }
    peer_.lose_to_silence(
        {WEFT_ERR_PEER, "{}; no route has answered for {} s", text, patience.count()});
}

} // namespace weft
