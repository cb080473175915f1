#include "rank.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sodium/utils.h>
#include <sys/time.h>
#include <unistd.h>
#include <weft/weft.h>

#include <array>
#include <csignal>
#include <future>
#include <sstream>

#include "base/hash.hpp"
#include "rule.hpp"

namespace conform {
namespace {

// Signal handlers read these.
int to_supervisor = -1;
int from_supervisor = -1;
std::array<char, 1024> last_words;
std::array<struct sigaction, NSIG> earlier_actions;
std::array<Tally, 64> tallies;
int tallying_rank = 0;

/// The state of the host's `random`.
uint64_t random_state = 0;

void fill_seeded(void *buffer, size_t size) {
    noise(random_state++, size).copy(static_cast<char *>(buffer), size);
}

std::string format_line(std::string_view word, int rank, std::string_view text) {
    std::string line = fmt::format("{}{} {} {}", line_mark, word, rank, text);
    std::replace(line.begin(), line.end(), '\n', ' ');
    return line + '\n';
}

void write_line(std::string_view line) {
    if (write(to_supervisor, line.data(), line.size()) < 0) { _exit(violates); }
}

/// It allocates nothing, for the sake of signal handlers.
void write_tallies() {
    for (size_t peer = 0; peer < tallies.size(); ++peer) {
        const Tally &tally = tallies[peer];
        if (!tally.linked) { continue; }
        std::array<char, 128> line{};
        const auto end =
            fmt::format_to_n(line.data(), line.size(), "{}tally {} {}\t{} {}\n", line_mark,
                             tallying_rank, peer, tally.accepted.load(), tally.delivered.load());
        write_line({line.data(), end.out});
    }
}

void on_termination(int /*signal*/) {
    write_tallies();
    _exit(violates);
}

/// Stays until the supervisor ends the trial, since an exit would make the other ranks fail too.
[[noreturn]] void await_the_end() {
    alarm(0);
    sleep(60);
    _exit(violates);
}

void on_fatal_signal(int signal, siginfo_t *info, void * /*context*/) {
    const std::string_view word = signal == SIGALRM ? "hung " : "died ";
    std::copy(word.begin(), word.end(), last_words.begin() + line_mark.size());
    write_line(last_words.data());
    if (signal == SIGALRM) { await_the_end(); }
    write_tallies();

    // A fault recurs on return, and so reaches a sanitizer or a core file as it was.
    sigaction(signal, &earlier_actions[signal], nullptr);
    if (info->si_code <= 0) { raise(signal); }
}

void set_alarm(double seconds) {
    const auto micros = static_cast<int64_t>(seconds * 1e6);
    const itimerval timer{{}, {micros / 1'000'000, micros % 1'000'000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

Trial trial_of(const Role &role) {
    if (role.rule == survey_rule) {
        return role.kind == 0 ? Trial{survey_file} : kind_of(role.kind).survey;
    }
    return rule_named(role.kind, role.rule).trials.at(role.trial);
}

} // namespace

std::string noise(uint64_t key, size_t size) {
    std::string bytes(size + sizeof key, '\0');
    uint64_t state = mix(key);
    for (size_t at = 0; at < size; at += sizeof key) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const uint64_t word = state ^ (state >> 32);
        std::memcpy(&bytes[at], &word, sizeof word);
    }
    bytes.resize(size);
    return bytes;
}

std::string first_difference(std::string_view expected, std::string_view seen) {
    const auto [want, got] = std::mismatch(expected.begin(), expected.end(), seen.begin());
    return fmt::format("{:#04x} in place of {:#04x} at byte {}", uint8_t(*got), uint8_t(*want),
                       want - expected.begin());
}

const char *result_name(weft_result result) {
    constexpr std::array names{"WEFT_OK",       "WEFT_BUSY",   "WEFT_HELD",
                               "WEFT_DECLINED", "WEFT_FAILED", "WEFT_ADVANCED"};
    return static_cast<size_t>(result) < names.size() ? names[result] : "no weft_result";
}

void on_a_new_thread(const std::function<void()> &step) { std::async(std::launch::async, step).get(); }

std::string library_folder() { return weft::folder_of(reinterpret_cast<void *>(weft_version)); }

Tally &tally_of(int peer) {
    Tally &tally = tallies.at(peer);
    tally.linked = true;
    return tally;
}

Rank::Rank(const Options &given) : Role(given.role), options(given) {
    from_supervisor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    to_supervisor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);

    struct sigaction action{};
    action.sa_sigaction = on_fatal_signal;
    action.sa_flags = SA_SIGINFO;
    for (const int signal : {SIGALRM, SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGPIPE}) {
        sigaction(signal, &action, &earlier_actions[signal]);
    }
    tallying_rank = rank;
    if (kind == WEFT_KIND_TRANSPORT) { std::signal(SIGTERM, on_termination); }
    // TCP doubles its wait with each loss of one packet.
    if (options.impairment) { leniency = 3; }
    expect("the trial to start");

    if (rank == 0) { return; }
    for (const std::string &setting : options.peer_settings) {
        const size_t equals = setting.find('=');
        setenv(setting.substr(0, equals).c_str(), setting.c_str() + equals + 1, 1);
    }
}

const weft::Library &Rank::library() {
    if (!library_) {
        expect("the file to load");
        library_.emplace(options.plugin);
    }
    return *library_;
}

weft::Services &Rank::services() {
    if (!services_) {
        try {
            services_.emplace(library(), weft::Settings(library_folder()), true);
        } catch (const std::exception &error) { untested(error.what()); }
        // A launcher's ranks do not know their numbers before `open`, and would all draw alike.
        if (kind == WEFT_KIND_TRANSPORT) {
            random_state = mix(options.seed, options.salt, weft::fingerprint(rule), trial, scope, rank);
            services_->random = fill_seeded;
        }
    }
    return *services_;
}

std::string Rank::with_suspect(std::string_view expected) const {
    const bool plain = suspect_.empty() || suspect_ == rule || expected.ends_with(']');
    return plain ? std::string(expected) : fmt::format("{} [{}]", expected, suspect_);
}

void Rank::expect(std::string_view event) {
    const std::string line =
        format_line("hung", rank, with_suspect(event.substr(0, last_words.size() - 96)));
    std::memcpy(last_words.data(), line.c_str(), line.size() + 1);
    still_going();
}

void Rank::still_going() { set_alarm(options.patience() * leniency); }
void Rank::stop_watching() { set_alarm(0); }

void Rank::say(std::string_view word, std::string_view text) {
    write_line(format_line(word, rank, text));
}

void Rank::fail(std::string_view expected, std::string_view seen) {
    say("fail", fmt::format("{}\t{}", with_suspect(expected), seen));
    await_the_end();
}

void Rank::require_ok(weft_result result, std::string_view function) {
    if (result == WEFT_OK) { return; }
    fail(fmt::format("WEFT_OK from `{}`", function),
         fmt::format("{}: {}", result_name(result), services().take_reason()));
}

void Rank::require_reason(weft_result result, std::string_view function) {
    const std::string reason = services().take_reason();
    const std::string none = services().take_reason();
    require(result == WEFT_OK || reason != none,
            fmt::format("`{}` to call `explain` before it answers {}", function, result_name(result)),
            "no reason");
}

void Rank::not_offered(std::string_view what) {
    lacks(what);
    _exit(0);
}

void Rank::untested(std::string_view why) {
    say("untested", why);
    _exit(0);
}

void Rank::fact(std::string_view name, std::string_view value) {
    say("fact", fmt::format("{}\t{}", name, value));
}

void Rank::leave() {
    write_tallies();
    say("done", std::to_string(ranks));
}

void Rank::arrive(std::string_view mine) {
    std::string hex(mine.size() * 2 + 1, '\0');
    say("meet", sodium_bin2hex(hex.data(), hex.size(), reinterpret_cast<const uint8_t *>(mine.data()),
                               mine.size()));
}

bool Rank::all_arrived() const {
    pollfd answer{from_supervisor, POLLIN, 0};
    return poll(&answer, 1, 0) > 0;
}

std::vector<std::string> Rank::depart() {
    stop_watching();
    std::string line;
    for (std::array<char, 4096> piece{}; !line.ends_with('\n');) {
        const ssize_t size = read(from_supervisor, piece.data(), piece.size());
        if (size <= 0) { _exit(violates); }
        line.append(piece.data(), static_cast<size_t>(size));
    }
    still_going();

    std::vector<std::string> brought;
    std::istringstream fields(line);
    for (std::string hex; std::getline(fields, hex, ',') && hex != "\n";) {
        std::string &bytes = brought.emplace_back(hex.size() / 2, '\0');
        sodium_hex2bin(reinterpret_cast<uint8_t *>(bytes.data()), bytes.size(), hex.data(), hex.size(),
                       nullptr, nullptr, nullptr);
    }
    return brought;
}

std::vector<std::string> Rank::meet(std::string_view mine) {
    arrive(mine);
    return depart();
}

void play(const Options &options) {
    Rank rank(options);
    try {
        trial_of(rank).play(rank);
    } catch (const std::exception &error) { rank.fail("no exception", error.what()); }
    rank.leave();
    _exit(0);
}

} // namespace conform
