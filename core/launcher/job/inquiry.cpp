// Asks every rank what it waits for, and its host whether it runs at all.
#include <csignal>

#include "job/launcher.hpp"

namespace weft::run {
namespace {

/// A rank answers only from inside Weft, so one that computes is known by its silence.
constexpr std::chrono::seconds time_to_answer{2};
constexpr size_t most_lines = 1000;
constexpr int timeout_status = 124; // As timeout(1) gives.

} // namespace

void Launcher::inquire(std::string heading) {
    if (ending_) {
        impatient_ = impatient_ || timed_out_;
        return;
    }
    if (inquiry_) { return; }
    inquiry_ = {std::move(heading), next_id_};
    for (const auto &[first, job] : jobs_) {
        for (const Rank &rank : job.ranks) {
            if (rank.ended) { continue; }
            inquiry_->testimony[rank.id];
            inquiry_->awaited.insert(rank.id);
            if (rank.in_weft) { send(rank, Kind::control, "report\n"); }
        }
    }
    for (auto &[host, link] : links_) { link.send(Kind::inspect); }
    inquiry_deadline_.set(time_to_answer, [this] { close_inquiry(); });
}

void Launcher::hear(const Rank &rank, const std::string &line) {
    if (!inquiry_ || !inquiry_->testimony.contains(rank.id)) { return; }
    Testimony &testimony = inquiry_->testimony[rank.id];
    if (testimony.answered) { return; } // A rank that was computing answers old questions too.
    if (line.starts_with("end")) {
        testimony.answered = true;
        inquiry_->awaited.erase(rank.id);
    } else if (testimony.lines.size() < most_lines) {
        testimony.lines.push_back(line);
    }
}

void Launcher::hear_state(const Rank &rank, std::string_view state) {
    using State = Testimony::State;
    if (!inquiry_) { return; }
    inquiry_->testimony[rank.id].state = state == "stopped"   ? State::stopped
                                         : state == "running" ? State::running
                                                              : State::sleeping;
    if (!rank.in_weft || state == "stopped") { inquiry_->awaited.erase(rank.id); }
}

void Launcher::close_inquiry_if_complete() {
    if (inquiry_->awaited.empty()) { close_inquiry(); }
}

void Launcher::close_inquiry() {
    inquiry_deadline_.cancel();
    Inquiry inquiry = *std::exchange(inquiry_, {});
    Words lines = {inquiry.heading + ':'};
    for (const uint32_t host : unsurveyed_) {
        lines.push_back(fmt::format("{} has not answered yet", request_.hosts[host].name));
    }
    for (const auto &[first, job] : jobs_) {
        if (first >= inquiry.next_id) { break; }
        std::vector<Testimony> ranks;
        for (const Rank &rank : job.ranks) {
            Testimony &testimony = ranks.emplace_back(std::move(inquiry.testimony[rank.id]));
            testimony.host = request_.hosts[rank.place.host].name;
            testimony.pid = rank.pid;
            testimony.in_weft = rank.in_weft;
            testimony.finalized = rank.finalized;
            if (rank.ended) { testimony.state = Testimony::State::ended; }
        }
        if (job.number != 0) { lines.push_back(fmt::format("in spawned job {}:", job.number)); }
        for (const std::string &line : hang_report(ranks)) {
            lines.push_back(job.number == 0 ? line : "  " + line);
        }
    }
    output_.say(join(lines, "\n  "));

    if (timed_out_) {
        impatient_ = true;
        end_job({timeout_status,
                 fmt::format("the job was ended by --timeout {}", options_.timeout_seconds)},
                SIGTERM);
    }
}

} // namespace weft::run
