// When a job ends, how its ranks are made to, and who is blamed.
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "io/process.hpp"
#include "job/launcher.hpp"

namespace weft::run {
namespace {

/// Between one signal and the next, stronger one.
constexpr std::chrono::seconds grace{2};

} // namespace

void Launcher::on_signal(int number) {
    switch (number) {
    case SIGCHLD:
        for (auto &[host, link] : links_) { link.reap(); }
        break;
    case SIGUSR1:
    case SIGQUIT: inquire("what the ranks are doing"); break;
    case SIGUSR2:
    case SIGCONT: signal_all(number); break;
    case SIGTSTP:
        signal_all(SIGSTOP); // Their process groups have no terminal, and would ignore SIGTSTP.
        raise(SIGSTOP);
        break;
    default:
        // timeout(1) and some shells send their signal twice, so only a second Ctrl-C means haste.
        if (std::exchange(impatient_, true) && number == SIGINT && alive_ > 0) { escalate(SIGKILL); }
        end_job({128 + number, fmt::format("the job was ended by SIG{}", sigabbrev_np(number))},
                number);
    }
}

void Launcher::on_exited(Rank &rank, int status) {
    if (rank.hangup == 0) { rank.hangup = ++hangups_; }
    const bool by_us = WIFSIGNALED(status) && signals_sent_.contains(WTERMSIG(status));
    const bool unfinalized = rank.in_pmi || rank.in_weft;
    const Rank *spawner = find(rank.job->spawner);
    const bool awaited = spawner != nullptr && spawner->in_weft && !rank.joined && !rank.finalized;

    if (status != 0 && !by_us) {
        fail(rank, exit_code(status), describe_end(status));
    } else if (status == 0 && (unfinalized || awaited)) {
        fail(rank, 1, unfinalized ? "exited without finalizing" : "exited without initializing");
    }
    retire(rank);
}

void Launcher::on_not_started(Rank &rank, int status, const std::string &why) {
    const std::string text = fmt::format("{}: {}", request_.hosts[rank.place.host].name, why);
    if (!fail_spawn(rank, text)) { end_job({status, text}, SIGTERM); }
    output_.write(rank.id, STDOUT_FILENO, {});
    output_.write(rank.id, STDERR_FILENO, {});
    retire(rank);
}

void Launcher::on_host_lost(uint32_t host, const std::string &why) {
    const std::string text = fmt::format("{}: {}", request_.hosts[host].name, why);
    if (next_job_ == 0) { return end_job({1, text}, SIGTERM); }
    for (auto &[first, job] : jobs_) {
        for (Rank &rank : job.ranks) {
            if (rank.place.host != host || rank.ended) { continue; }
            if (rank.pid == 0) {
                on_not_started(rank, 1, why);
            } else {
                fail(rank, 1, "went with its host: " + why);
                retire(rank);
            }
        }
    }
}

void Launcher::fail(Rank &rank, int status, const std::string &how) {
    if (std::exchange(rank.failed, true)) { return; }
    if (rank.hangup == 0) { rank.hangup = ++hangups_; }
    Verdict verdict{status, fmt::format("{} {}", describe(rank), how), rank.hangup};
    if (fail_spawn(rank, verdict.text)) { return; }

    // A rank's peers can notice its death, and fail of it, before its own status reaches us.
    const bool earlier = verdict_ && verdict.hangup < verdict_->hangup;
    if (!options_.keep_going || ending_) {
        if (earlier) { verdict_ = verdict; }
        return end_job(std::move(verdict), SIGTERM);
    }

    output_.say(verdict.text);
    if (!verdict_ || earlier) { verdict_ = {status, "", rank.hangup}; }
    if (rank.finalized) { return; }
    const std::string news = fmt::format("dead rank={} text={}\n", rank.number, how);
    for (const Rank &other : rank.job->ranks) {
        if (!other.ended && &other != &rank) { send(other, Kind::control, news); }
    }
}

void Launcher::retire(Rank &rank) {
    rank.ended = true;
    --alive_;
    any_job_over_ = --rank.job->alive == 0 || any_job_over_;
    if (rank.id == first_rank) { input_.stop(); }
    if (inquiry_) { inquiry_->awaited.erase(rank.id); }
    pmi_.remove(rank.id);
}

void Launcher::pmi_abort(uint32_t client, int status, std::string_view message) {
    Rank &rank = *find(client);
    std::string how = fmt::format("aborted the job with status {}", status);
    if (!message.empty() && message != "abort") { how += fmt::format(": {}", message); }
    // An exit status has eight bits, and 256 must not look like success.
    const int code = status != 0 && status % 256 == 0 ? 1 : status & 0xff;
    if (!options_.keep_going) { return fail(rank, code, how); }
    const std::string text = fmt::format("{} {}", describe(rank), how);
    if (!fail_spawn(rank, text)) { end_job({code, text}, SIGTERM); }
}

void Launcher::pmi_barrier_failed(uint32_t absent) {
    if (!ending_) { fail(*find(absent), 1, "exited while other ranks wait for it in a PMI barrier"); }
}

/// Only the first call counts.
void Launcher::end_job(Verdict verdict, int first_signal) {
    if (std::exchange(ending_, true)) { return; }
    if (!verdict_) {
        verdict_ = std::move(verdict);
    } else {
        verdict_ = {verdict_->status,
                    std::move(verdict.text)}; // With --keep-going, a rank failed before.
    }
    spawns_.clear();
    escalate(first_signal);
}

void Launcher::escalate(int signal) {
    signals_sent_.insert(signal);
    signal_all(signal);
    signal_all(SIGCONT); // A stopped rank would not act on it.
    escalation_.set(grace, [this, signal] {
        if (signal != SIGKILL) { return escalate(signal == SIGTERM ? SIGKILL : SIGTERM); }
        for (auto &[host, link] : links_) { link.cut_off("its ranks did not end"); }
    });
}

void Launcher::signal_all(int signal) {
    for (auto &[host, link] : links_) { link.send(Kind::signal, 0, pack({std::to_string(signal)})); }
}

int Launcher::conclude() {
    for (Timer *timer : {&escalation_, &timeout_, &spawn_retry_}) { timer->cancel(); }
    if (inquiry_) { close_inquiry(); }
    for (auto &[host, link] : links_) { link.finish(); }
    const auto has_ended = [](const auto &entry) { return entry.second.has_ended(); };
    while (!std::all_of(links_.begin(), links_.end(), has_ended)) {
        loop_.turn();
        after_turn();
    }

    output_.flush_all();
    after_turn();
    escalation_.cancel();
    // Last, where the ranks' own complaints cannot bury it.
    if (verdict_ && !verdict_->text.empty()) { output_.say(verdict_->text); }

    Timer patience(loop_);
    for (size_t before = SIZE_MAX; output_.queued() > 0; loop_.turn()) {
        if (std::exchange(before, output_.queued()) != output_.queued()) {
            patience.set(grace, [] {});
        }
        if (impatient_ && !patience.is_set()) { break; }
    }
    return verdict_ ? verdict_->status : output_.error() != 0;
}

} // namespace weft::run
