#include "job/inquiry.hpp"

namespace weft::run {
namespace {

/// Without its progress thread, a rank that computes is known only by its silence.
constexpr std::chrono::seconds time_to_answer{2};
constexpr size_t most_lines = 1000;

Testimony::State state_named(std::string_view name) {
    if (name == "stopped") { return Testimony::State::stopped; }
    if (name == "running") { return Testimony::State::running; }
    return Testimony::State::sleeping;
}

} // namespace

Inquiry::Inquiry(EventLoop &loop, Jobs &jobs, Agents &agents, std::string heading)
    : jobs_(jobs), heading_(std::move(heading)), first_unasked_(jobs.next_id()), deadline_(loop) {
    for (const auto &[first, job] : jobs_) {
        for (const Rank &rank : job.ranks) {
            if (rank.ended) { continue; }
            testimony_.try_emplace(rank.id);
            awaited_.insert(rank.id);
            if (rank.in_weft) { agents.send(rank, Kind::control, "report\n"); }
        }
    }
    agents.send_to_all(Kind::inspect);
    deadline_.set(time_to_answer, [] {});
}

void Inquiry::hear(const Rank &rank, const std::string &line) {
    if (!testimony_.contains(rank.id)) { return; }
    Testimony &testimony = testimony_[rank.id];
    if (testimony.answered) { return; } // A rank that was computing answers old questions too.
    if (line.starts_with("end")) {
        testimony.answered = true;
        if (!testimony.computing || testimony.state != Testimony::State::unknown) {
            awaited_.erase(rank.id);
        }
    } else if (line.starts_with("computing")) {
        testimony.computing = true;
    } else if (testimony.lines.size() < most_lines) {
        testimony.lines.push_back(line);
    }
}

void Inquiry::hear_state(const Rank &rank, std::string_view state) {
    Testimony &testimony = testimony_[rank.id];
    testimony.state = state_named(state);
    if (!rank.in_weft || testimony.answered || state == "stopped") { awaited_.erase(rank.id); }
}

Words Inquiry::report() && {
    Words lines = {heading_ + ':'};
    for (const auto &[first, job] : jobs_) {
        if (first >= first_unasked_) { break; }
        std::vector<Testimony> ranks;
        for (const Rank &rank : job.ranks) {
            Testimony &testimony = ranks.emplace_back(std::move(testimony_[rank.id]));
            testimony.host = jobs_.host_name(rank);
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
    return lines;
}

} // namespace weft::run
