#include "job/outcome.hpp"

#include <sys/wait.h>

#include <cassert>
#include <csignal>
#include <utility>

#include "io/process.hpp"

namespace weft::run {

Outcome::Outcome(EventLoop &loop, bool keep_going, Jobs &jobs, Agents &agents, Output &output,
                 Spawner &spawner, Shutdown &shutdown)
    : keep_going_(keep_going), jobs_(jobs), agents_(agents), output_(output), spawner_(spawner),
      shutdown_(shutdown), witnesses_(loop, jobs, output, [this] {
          if (awaiting_suspects_) { shut_down(SIGTERM); }
          release_witnesses();
      }) {}

void Outcome::on_hangup(Rank &rank) {
    if (rank.hangup == 0) { rank.hangup = ++hangups_; }
}

void Outcome::on_hello(const Rank &rank) {
    if (keep_going_) { agents_.send(rank, Kind::control, "keep-going\n"); }
}

void Outcome::on_leaving(Rank &rank) {
    Job &job = *rank.job;
    if (std::exchange(rank.leaving, true) || ++job.leaving < job.ranks.size()) { return; }
    for (const Rank &other : job.ranks) {
        if (!other.ended) { agents_.send(other, Kind::control, "left\n"); }
    }
}

void Outcome::on_lost(const Rank &rank, const Rank *peer, std::string_view reason) {
    // A job that goes on has each failure printed at once, so no complaint can come before it.
    const bool explained = keep_going_ && (peer != nullptr ? peer->ended : verdict_.has_value());
    if (!explained) { witnesses_.add(rank, peer, reason); }
}

void Outcome::on_unreachable(const Rank &rank, const Rank *peer, std::string_view reason) {
    if (peer == nullptr) { return; } // Such as the owner of a stale port.
    if (peer->hangup != 0) {
        on_lost(rank, peer, reason);
    } else {
        witnesses_.add_own_fault(rank, reason);
    }
}

void Outcome::on_exited(Rank &rank, int status) {
    on_hangup(rank);
    const bool by_us = WIFSIGNALED(status) && shutdown_.has_sent(WTERMSIG(status));
    const Rank *spawner = jobs_.find(rank.job->spawner);
    const bool awaited = spawner != nullptr && spawner->in_weft && !rank.joined && !rank.finalized;

    if (status != 0) {
        if (!by_us) { fail(rank, exit_code(status), describe_end(status)); }
    } else if (rank.in_pmi || rank.in_weft) {
        fail(rank, 1, "exited without finalizing");
    } else if (awaited) {
        fail(rank, 1, "exited without initializing");
    }
}

void Outcome::on_not_started(const Rank &rank, int status, const std::string &why) {
    const std::string text = fmt::format("{}: {}", jobs_.host_name(rank), why);
    if (!spawner_.hand_over_failure(rank, text)) { end_job(status, text, SIGTERM); }
}

void Outcome::on_abort(Rank &rank, int status, std::string_view message) {
    std::string how = fmt::format("aborted the job with status {}", status);
    if (!message.empty() && message != "abort") { how += fmt::format(": {}", message); }
    // An exit status has eight bits, and 256 must not look like success.
    const int code = status != 0 && status % 256 == 0 ? 1 : status & 0xff;
    if (!keep_going_) {
        fail(rank, code, how);
        return;
    }
    const std::string text = fmt::format("{} {}", jobs_.describe(rank), how);
    if (!spawner_.hand_over_failure(rank, text)) { end_job(code, text, SIGTERM); }
}

void Outcome::on_ended(Rank &rank) {
    assert(rank.ended);
    if (keep_going_) { on_leaving(rank); }
    witnesses_.on_ended(rank);
    if (witnesses_.await_suspect()) { return; }
    if (awaiting_suspects_) { shut_down(SIGTERM); }
    if (!is_ending()) { release_witnesses(); }
}

void Outcome::fail(Rank &rank, int status, const std::string &how) {
    if (std::exchange(rank.failed, true)) { return; }
    on_hangup(rank);
    Verdict verdict{.status = status,
                    .text = fmt::format("{} {}", jobs_.describe(rank), how),
                    .hangup = rank.hangup,
                    .of_witness = witnesses_.contains(rank)};
    if (spawner_.hand_over_failure(rank, verdict.text)) { return; }

    const bool goes_on = keep_going_ && !is_ending();
    if (goes_on) { output_.say(std::exchange(verdict.text, {})); }
    if (outranks_verdict(verdict)) { verdict_ = verdict; }

    if (shutdown_.has_begun()) { return; }
    if (!goes_on && verdict.of_witness && witnesses_.await_suspect()) {
        awaiting_suspects_ = true;
        return;
    }
    if (!goes_on) { shut_down(SIGTERM); }
    // A rank that outlives the signal would otherwise blame the network for a refused dial.
    if (!rank.finalized) { tell_survivors(rank, how); }
}

/// A rank's peers can notice its death, and fail of it, before its own status reaches us.
bool Outcome::outranks_verdict(const Verdict &candidate) const {
    if (!verdict_) { return true; }
    // Once ranks have been signalled, one that is no witness may be failing of the signal.
    if (verdict_->of_witness && !candidate.of_witness && !shutdown_.has_begun()) { return true; }
    if (candidate.of_witness && !verdict_->of_witness) { return false; }
    return candidate.hangup < verdict_->hangup;
}

void Outcome::tell_survivors(const Rank &dead, const std::string &how) {
    const std::string news = fmt::format("dead rank={} text={}\n", dead.number, how);
    for (const Rank &other : dead.job->ranks) {
        if (!other.ended && &other != &dead) { agents_.send(other, Kind::control, news); }
    }
}

void Outcome::end_job(int status, std::string text, int first_signal) {
    if (!verdict_) {
        verdict_ = {.status = status, .text = std::move(text)};
    } else if (!is_ending()) {
        // With --keep-going, a rank that failed before still sets the status.
        verdict_ = {.status = verdict_->status, .text = std::move(text)};
    }
    shut_down(first_signal);
}

void Outcome::shut_down(int first_signal) {
    assert(verdict_);
    awaiting_suspects_ = false;
    if (!shutdown_.has_begun()) { shutdown_.escalate(first_signal); }
}

void Outcome::release_witnesses() {
    const bool has_own_cause = verdict_ && verdict_->hangup != 0 && !verdict_->of_witness;
    witnesses_.release(has_own_cause ? verdict_->text : "");
}

std::optional<int> Outcome::conclude() {
    release_witnesses();
    if (!verdict_) { return std::nullopt; }
    // Last, where the ranks' own complaints cannot bury it.
    if (!verdict_->text.empty()) { output_.say(verdict_->text); }
    return verdict_->status;
}

} // namespace weft::run
