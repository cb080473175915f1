#include "job/launcher.hpp"

#include <cassert>
#include <csignal>
#include <cstring>
#include <utility>

namespace weft::run {
namespace {

/// Output that may wait for a slow reader before the ranks are made to wait too.
constexpr size_t output_backlog = size_t{1} << 20;

constexpr int timeout_status = 124; // As timeout(1) gives.

std::vector<int> signals_to_handle() {
    std::vector<int> numbers = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    struct sigaction hangup{};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) { numbers.push_back(SIGHUP); } // Else we are under nohup.
    return numbers;
}

int status_in(const Message &message) {
    return static_cast<int>(number(message.words(1)[0], "a status", 0, UINT16_MAX));
}

/// Null unless `process`, as the control channel spells it, is a rank of the same job as `rank`.
const Rank *peer_of(const Rank &rank, std::string_view process) {
    const std::vector<Rank> &ranks = rank.job->ranks;
    const int64_t number = to_number(process).value_or(-1);
    return number >= 0 && number < std::ssize(ranks) ? &ranks[number] : nullptr;
}

} // namespace

Launcher::Launcher(const Options &options, Request request, const Environment &environment,
                   const Install &install)
    : options_(options), request_(std::move(request)),
      signals_(loop_, signals_to_handle(),
               [this](const auto &info) { on_signal(static_cast<int>(info.ssi_signo)); }),
      input_(loop_,
             [this](std::string bytes) {
                 if (const Rank *first = jobs_.find(Jobs::first_id)) {
                     agents_.send(*first, Kind::input, std::move(bytes));
                 }
             }),
      agents_(loop_, options, request_, environment, install,
              std::bind_front(&Launcher::on_message, this)),
      starter_(options, request_, environment, install, jobs_, agents_, pmi_, output_) {}

int Launcher::run() {
    if (options_.timeout_seconds > 0) {
        timeout_.set(std::chrono::seconds(options_.timeout_seconds), [this] { on_timeout(); });
    }
    survey_hosts();
    if (!outcome_.is_ending()) {
        try {
            starter_.start_first_job();
            if (options_.has_input) { input_.request(); }
        } catch (const Refusal &refusal) { outcome_.end_job(1, refusal.what(), SIGTERM); }
    }
    while (jobs_.alive() > 0) { turn(); }
    return conclude();
}

void Launcher::survey_hosts() {
    std::vector<uint32_t> hosts = request_.hosts_to_survey();
    std::erase_if(hosts, [&](uint32_t host) {
        return request_.hosts[host].topology && !agents_.needs_step(host);
    });
    agents_.start(hosts);
    for (const uint32_t host : hosts) {
        agents_.send(host, Kind::survey);
        unsurveyed_.insert(host);
    }
    while (!unsurveyed_.empty() && !outcome_.is_ending()) { turn(); }
}

/// Runs the handlers of some events, and then the work that must not happen under their feet.
void Launcher::turn() {
    loop_.turn();
    jobs_.forget_ended();
    if (!outcome_.is_ending()) { spawner_.serve(); }
    if (inquiry_ && inquiry_->is_over()) { close_inquiry(); }
    check_output();
}

void Launcher::check_output() {
    if (output_.queued() < output_backlog) { agents_.renew_credit(); }
    if (const int error = output_.error(); error == EPIPE) {
        outcome_.end_job(128 + SIGPIPE, "", SIGTERM);
    } else if (error != 0) {
        outcome_.end_job(
            1,
            fmt::format("cannot write {}: {}",
                        output_.failed_file().empty() ? "the job's output" : output_.failed_file(),
                        strerror(error)),
            SIGTERM);
    }
}

int Launcher::conclude() {
    assert(jobs_.alive() == 0);
    timeout_.cancel();
    shutdown_.cancel();
    if (inquiry_) { close_inquiry(); }
    agents_.finish();
    while (!agents_.have_ended()) { turn(); }

    output_.flush_all();
    if (options_.exports.contains("WEFT_PROFILE") && !any_joined_ && !outcome_.is_ending()) {
        output_.say("warning: there is no profile, since no rank ran on Weft; see --replace-mpi");
    }
    check_output();
    shutdown_.cancel();
    const std::optional<int> failure = outcome_.conclude();

    // After a signal or the timeout, a reader that has stalled is not waited for.
    Timer patience(loop_);
    for (size_t before = SIZE_MAX; output_.queued() > 0; loop_.turn()) {
        if (std::exchange(before, output_.queued()) != output_.queued()) {
            patience.set(Shutdown::grace, [] {});
        }
        if ((interrupted_ || timed_out_) && !patience.is_set()) { break; }
    }
    return failure.value_or(output_.error() != 0 ? 1 : 0);
}

void Launcher::on_signal(int number) {
    switch (number) {
    case SIGCHLD: agents_.reap(); break;
    case SIGUSR1:
    case SIGQUIT:
        if (!inquiry_ && !outcome_.is_ending()) {
            inquiry_.emplace(loop_, jobs_, agents_, "what the ranks are doing");
        }
        break;
    case SIGUSR2:
    case SIGCONT: agents_.signal_all(number); break;
    case SIGTSTP:
        agents_.signal_all(SIGSTOP); // Their process groups have no terminal, and would ignore SIGTSTP.
        raise(SIGSTOP);
        break;
    default:
        // timeout(1) and some shells send their signal twice, so only a second Ctrl-C means haste.
        const bool haste = number == SIGINT && (interrupted_ || timed_out_) && shutdown_.has_begun();
        interrupted_ = true;
        if (haste && jobs_.alive() > 0) { shutdown_.escalate(SIGKILL); }
        outcome_.end_job(128 + number, fmt::format("the job was ended by SIG{}", sigabbrev_np(number)),
                         number);
    }
}

/// The job ends when its hang report has been printed.
void Launcher::on_timeout() {
    timed_out_ = true;
    if (!inquiry_ && !outcome_.is_ending()) {
        inquiry_.emplace(loop_, jobs_, agents_,
                         fmt::format("the job has run for its {} s", options_.timeout_seconds));
    }
}

void Launcher::close_inquiry() {
    Words lines = std::move(*inquiry_).report();
    inquiry_.reset();
    for (const uint32_t host : unsurveyed_) {
        lines.push_back(fmt::format("{} has not answered yet", request_.hosts[host].name));
    }
    output_.say(join(lines, "\n  "));
    if (timed_out_) {
        outcome_.end_job(timeout_status,
                         fmt::format("the job was ended by --timeout {}", options_.timeout_seconds),
                         SIGTERM);
    }
}

void Launcher::on_host_lost(uint32_t host, const std::string &why) {
    if (!jobs_.any_began()) {
        outcome_.end_job(1, fmt::format("{}: {}", request_.hosts[host].name, why), SIGTERM);
    }
    for (auto &[first, job] : jobs_) {
        for (Rank &rank : job.ranks) {
            if (rank.place.host != host || rank.ended) { continue; }
            if (rank.pid == 0) {
                on_not_started(rank, 1, why);
            } else {
                outcome_.fail(rank, 1, "went with its host: " + why);
                on_ended(rank);
            }
        }
    }
}

void Launcher::on_topology(uint32_t host, Topology topology) {
    unsurveyed_.erase(host);
    try {
        request_.set_topology(host, std::make_shared<Topology>(std::move(topology)));
    } catch (const Refusal &refusal) { outcome_.end_job(1, refusal.what(), SIGTERM); }
}

void Launcher::on_message(const Message &message) {
    const uint32_t host = message.host;
    switch (message.kind) {
    case Kind::topology: on_topology(host, Topology::decode(message.words())); break;
    case Kind::remark:
        output_.say(fmt::format("{}: {}", request_.hosts[host].name, message.payload));
        break;
    case Kind::lost: on_host_lost(host, message.payload); break;
    case Kind::fetch: {
        const std::string request = message.words(1)[0];
        agents_.send(host, Kind::fetched, 0, pack({request, pmi_.look_up(request)}));
        break;
    }
    case Kind::foreign:
        output_.say("warning: the program has loaded Open MPI, which makes each rank a job of its own "
                    "here; add --replace-mpi to run it on Weft");
        break;
    case Kind::out: output_.write(message.process, STDOUT_FILENO, message.payload); break;
    case Kind::err: output_.write(message.process, STDERR_FILENO, message.payload); break;
    default:
        // What a rank left running may still use its sockets.
        if (Rank *rank = jobs_.find(message.process); rank != nullptr && !rank->ended) {
            on_rank_message(*rank, message);
        }
    }
}

void Launcher::on_rank_message(Rank &rank, const Message &message) {
    switch (message.kind) {
    case Kind::pmi:
    case Kind::control: on_socket(rank, message); break;
    case Kind::started:
        starter_.on_started(rank, message.words(2));
        spawner_.on_started(rank);
        break;
    case Kind::not_started: on_not_started(rank, status_in(message), message.words(2)[1]); break;
    case Kind::exited:
        outcome_.on_exited(rank, status_in(message));
        on_ended(rank);
        break;
    case Kind::input_taken: input_.request(); break;
    case Kind::state:
        if (inquiry_) { inquiry_->hear_state(rank, message.words(1)[0]); }
        break;
    default: refuse("a message that is not for the launcher");
    }
}

void Launcher::on_socket(Rank &rank, const Message &message) {
    if (message.payload.empty() && !rank.finalized) { outcome_.on_hangup(rank); }
    const bool is_pmi = message.kind == Kind::pmi;
    try {
        if (is_pmi) {
            pmi_.receive(rank.id, message.payload);
        } else {
            for (const std::string &line : rank.control.add(message.payload)) {
                on_control(rank, line);
            }
        }
    } catch (const Refusal &refusal) {
        agents_.send(rank, message.kind, {});
        const char *socket = is_pmi ? "PMI_FD" : "WEFT_CONTROL_FD";
        outcome_.fail(rank, 1, fmt::format("sent {} on {}", refusal.what(), socket));
        agents_.signal(rank, SIGKILL);
    }
}

void Launcher::on_control(Rank &rank, const std::string &line) {
    const std::string word = line.substr(0, line.find(' '));
    const Fields fields(line, "text");
    if (word == "hello" || word == "finalized") {
        rank.in_weft = word == "hello";
        rank.finalized = !rank.in_weft;
        pmi_.allow_spaces(rank.id, rank.in_weft);
        if (rank.in_weft) { outcome_.on_hello(rank); }
    } else if (word == "leaving") {
        outcome_.on_leaving(rank);
    } else if (word == "joined") {
        rank.joined = any_joined_ = true;
    } else if (word == "lost") {
        outcome_.on_lost(rank, peer_of(rank, fields["peer"]), fields["text"]);
    } else if (word == "unreachable") {
        outcome_.on_unreachable(rank, peer_of(rank, fields["peer"]), fields["text"]);
    } else if (word == "spawn-abandoned") {
        spawner_.on_abandoned(rank, fields["port"]);
    } else if (word == "wait" || word == "holds" || word == "unmatched" || word == "dialling" ||
               word == "link" || word == "computing" || word == "end") {
        if (inquiry_) { inquiry_->hear(rank, line); }
    }
}

void Launcher::on_not_started(Rank &rank, int status, const std::string &why) {
    outcome_.on_not_started(rank, status, why);
    output_.write(rank.id, STDOUT_FILENO, {});
    output_.write(rank.id, STDERR_FILENO, {});
    on_ended(rank);
}

void Launcher::on_ended(Rank &rank) {
    jobs_.mark_ended(rank);
    outcome_.on_ended(rank);
    if (rank.id == Jobs::first_id) { input_.stop(); }
    if (inquiry_) { inquiry_->on_ended(rank); }
    pmi_.remove(rank.id);
}

void Launcher::pmi_reply(uint32_t client, std::string lines) {
    // While the job ends, a failed barrier would only make every rank print an error of its own.
    if (outcome_.is_ending() && lines.starts_with("cmd=barrier_out rc=-1")) { return; }
    agents_.send(jobs_.at(client), Kind::pmi, std::move(lines));
}

void Launcher::pmi_session(uint32_t client, bool open) {
    Rank &rank = jobs_.at(client);
    rank.in_pmi = open;
    rank.finalized = !open;
}

void Launcher::pmi_abort(uint32_t client, int status, std::string_view message) {
    outcome_.on_abort(jobs_.at(client), status, message);
}

void Launcher::pmi_spawn(uint32_t client, SpawnRequest request) {
    spawner_.ask(client, std::move(request));
}

void Launcher::pmi_barrier_failed(uint32_t absent) {
    if (outcome_.is_ending()) { return; }
    outcome_.fail(jobs_.at(absent), 1, "exited while other ranks wait for it in a PMI barrier");
}

void Launcher::pmi_warning(uint32_t client, const std::string &text) {
    output_.say(fmt::format("warning: {} {}", jobs_.describe(jobs_.at(client)), text));
}

} // namespace weft::run
