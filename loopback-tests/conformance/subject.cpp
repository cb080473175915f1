#include "subject.hpp"

#include <fmt/core.h>

#include <set>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "coll/operations.hpp"
#include "rank.hpp"

namespace conform {
namespace {

constexpr const char *no_packets = "the device sends no IP packets to lose";

/// The rule that the first finding names in brackets, or else the trial's own.
std::string culprit_of(const Outcome &outcome, int kind) {
    const auto is_named = [&](const std::string &id) {
        return outcome.findings.front().expected.find('[' + id + ']') != std::string::npos;
    };
    if (is_named(outcome.trial)) { return outcome.trial; }
    for (const Rule &rule : rules_for(kind)) {
        if (is_named(rule.id)) { return rule.id; }
    }
    return outcome.trial;
}

} // namespace

Subject::Subject(const Options &options) : options_(options) {
    Outcome file = run_peers(options, role_for(survey_rule, 1));
    if (file.verdict == Verdict::untested) { throw std::runtime_error(file.reason); }
    if (file.verdict == Verdict::failed) {
        const std::string output = file.output.substr(0, file.output.find('\n'));
        throw std::runtime_error(fmt::format("loading it ended in {}{}{}", file.findings.front().seen,
                                             output.empty() ? "" : ": ", output));
    }
    facts_ = std::move(file.facts);
    kind_ = std::stoi(facts_.extract("kind-number").mapped());
    take_parameters();

    if (kind_ == WEFT_KIND_TRANSPORT) {
        try {
            if (options.impairment) { network_.emplace(options.seed).impair(*options.impairment); }
        } catch (const std::exception &error) { unimpaired_ = error.what(); }
        choose_scopes();
    } else if (kind_ == WEFT_KIND_MODEX) {
        choose_launcher();
    } else if (const Outcome opened = run_peers(options, role_for(survey_rule, 1));
               opened.verdict == Verdict::untested) {
        refusal_ = opened.reason;
    }
}

void Subject::take_parameters() {
    for (const auto &[fact, value] : std::exchange(facts_, {})) {
        const std::string variable = fact.substr(fact.find(' ') + 1);
        if (fact.starts_with("parameter ")) {
            parameters_[variable] = value;
        } else if (fact.starts_with("secret ")) {
            secrets_.emplace(variable, value);
        } else {
            facts_[fact] = value;
        }
    }
    for (const std::string &setting : options_.peer_settings) {
        const std::string variable = setting.substr(0, setting.find('='));
        if (secrets_.contains(variable)) {
            secrets_.emplace(variable, setting.substr(variable.size() + 1));
        }
    }
}

std::vector<std::string> Subject::omitted() const {
    std::vector<std::string> parts;
    if (crosses_hosts_ && options_.hosts.size() < 2) {
        parts.emplace_back("peers on other hosts (see --hosts)");
    }
    if (unimpaired_ || (network_ && network_->packets() == 0)) {
        parts.push_back(fmt::format("loss and delay ({})", unimpaired_.value_or(no_packets)));
    }
    return parts;
}

Role Subject::role_for(const std::string &rule, int ranks) const {
    Role role;
    role.rule = rule;
    role.kind = kind_;
    role.ranks = ranks;
    weft::fill_random(&role.job, sizeof role.job);
    return role;
}

/// Processes of one host stand in for the network only if the device serves nothing nearer: a device
/// may rightly refuse to dial its own host's address as another's.
void Subject::choose_scopes() {
    Role role = role_for(survey_rule, 1);
    role.scope = options_.scope != 0 || options_.hosts.size() < 2 ? options_.scope : WEFT_SCOPE_NETWORK;
    Outcome device = run_peers(options_, role);
    if (device.verdict == Verdict::untested) {
        refusal_ = device.reason;
        return;
    }
    // An `open` that crashes does so again in each rule, which then reports it.
    uint32_t scopes =
        device.verdict == Verdict::failed ? WEFT_SCOPE_HOST : std::stoul(device.facts["scopes"]);
    if (role.scope != 0) { scopes = role.scope; }
    if ((scopes & WEFT_SCOPE_HOST) != 0) { scopes &= ~WEFT_SCOPE_NETWORK; }

    std::vector<std::string> places;
    for (const auto &[scope, place] : {std::pair(WEFT_SCOPE_PROCESS, "within a process"),
                                       std::pair(WEFT_SCOPE_HOST, "within a host"),
                                       std::pair(WEFT_SCOPE_NETWORK, "over the network")}) {
        if ((scopes & scope) == 0) { continue; }
        scopes_.push_back(scope);
        places.emplace_back(place);
    }
    facts_["setting"] =
        fmt::format("device {}, {}", device.facts["label"], weft::join(places, " and "));
    if (network_) {
        facts_["setting"] +=
            fmt::format(", with {:g}% loss and {:g} ms of delay", options_.impairment->percent,
                        options_.impairment->milliseconds);
    }
    facts_["devices"] = device.facts["devices"];
    facts_["libraries"] = device.facts["libraries"];
    crosses_hosts_ = device.facts.contains("crosses-hosts");
}

/// Takes the first launcher under which the plugin opens.
void Subject::choose_launcher() {
    constexpr int ranks = 4;
    std::vector<std::pair<std::string, Launcher>> candidates;
    if (!options_.launcher.empty()) {
        candidates.emplace_back(options_.launcher.front(), Launcher{options_.launcher});
    } else {
        // weftrun prepares a job for the modex that it is told of.
        Launcher own = weftrun(ranks, options_.hosts);
        own.command.insert(own.command.begin(), {"env", "WEFT_MODEX=" + facts_["name"]});
        candidates.emplace_back("weftrun", own);
    }
    if (options_.launcher.empty() && options_.hosts.empty()) {
        candidates.emplace_back("no launcher", Launcher{{}, 1});
        for (const char *program : {"mpirun.openmpi", "mpirun"}) {
            candidates.emplace_back(program, Launcher{{program, "--allow-run-as-root",
                                                       "--oversubscribe", "-n", std::to_string(ranks)},
                                                      ranks,
                                                      true});
        }
    }

    std::vector<std::string> refusals;
    for (const auto &[name, launcher] : candidates) {
        const Outcome job = run_job(options_, role_for(survey_rule, launcher.ranks), launcher);
        if (job.verdict == Verdict::untested) {
            refusals.push_back(fmt::format("with {}, {}", name, job.reason));
        } else if (!job.facts.contains("started")) {
            refusals.push_back(fmt::format("{} started nothing ({})", name,
                                           job.output.substr(0, job.output.find('\n'))));
        } else {
            launcher_ = launcher;
            facts_["setting"] = "with " + name;
            return;
        }
    }
    refusal_ = weft::join(refusals, "; ");
}

std::vector<Outcome> Subject::run(const Trial &trial, Role role) const {
    if (trial.start == Start::alone) { return {run_peers(options_, role)}; }
    if (refusal_) { return {{Verdict::untested, "the plugin does not open"}}; }
    if (trial.start == Start::launcher) { return {run_job(options_, role, launcher_)}; }

    if (trial.start == Start::one_host || trial.start == Start::three_hosts) {
        std::vector<std::string> hosts = options_.hosts;
        if (trial.start == Start::one_host && !hosts.empty()) { hosts.resize(1); }
        Launcher launcher = weftrun(trial.ranks, hosts);
        launcher.isolated = trial.start == Start::three_hosts && hosts.empty();
        return {run_job(options_, role, launcher)};
    }

    std::vector<Outcome> outcomes;
    for (const uint32_t scope : scopes_) {
        role.scope = scope;
        role.ranks = scope == WEFT_SCOPE_PROCESS ? 1 : trial.ranks;
        if (scope == WEFT_SCOPE_PROCESS && trial.start == Start::peers) {
            outcomes.push_back({Verdict::not_offered, "links to other processes"});
        } else {
            outcomes.push_back(run_peers(options_, role));
        }
    }
    return outcomes;
}

Outcome Subject::run_trials(const Rule &rule, size_t first, size_t end) const {
    Outcome weightiest{Verdict::not_offered};
    std::vector<std::string> notes;
    std::set<std::string> served;
    std::set<std::string> omitted;
    std::string earlier;
    for (size_t index = first; index < end; ++index) {
        Role role = role_for(rule.id, rule.trials[index].ranks);
        role.trial = index;
        role.earlier = earlier;
        for (Outcome &outcome : run(rule.trials[index], role)) {
            if (outcome.verdict == Verdict::failed) { return outcome; }
            earlier = outcome.facts["earlier"];
            for (const std::string &name : weft::split_list(outcome.facts["served"])) {
                served.insert(name);
            }
            if (outcome.facts.contains("note")) { notes.push_back(outcome.facts["note"]); }
            if (outcome.verdict == Verdict::passed && outcome.facts.contains("omitted")) {
                omitted.insert(outcome.facts["omitted"]);
            }
            if (outcome.verdict >= weightiest.verdict) { weightiest = outcome; }
        }
    }
    if (served.size() == operation_names.size()) { served = {"all operations"}; }
    if (!served.empty()) { notes.push_back(weft::join(std::vector(served.begin(), served.end()))); }
    if (weightiest.verdict == Verdict::passed) { weightiest.reason = weft::join(notes, "; "); }
    weightiest.omitted.assign(omitted.begin(), omitted.end());
    return weightiest;
}

Outcome Subject::run_with_loss(const Rule &rule) {
    if (refusal_) { return run_trials(rule, 0, 1); }
    if (!options_.hosts.empty()) {
        return {Verdict::not_tried, "packets between real hosts cannot be lost"};
    }
    try {
        if (!network_) { network_.emplace(options_.seed); }
    } catch (const std::exception &error) { return {Verdict::not_tried, error.what()}; }

    Outcome outcome = run_trials(rule, 0, 1);
    if (outcome.verdict == Verdict::not_offered) { return outcome; }
    if (outcome.verdict != Verdict::passed && !options_.impairment) {
        return {Verdict::not_tried, "the device does not work in a network namespace"};
    }
    if (outcome.verdict != Verdict::passed) { return outcome; }
    if (network_->packets() == 0) { return {Verdict::not_tried, no_packets}; }

    options_.impairment = options_.impairment.value_or(Impairment{});
    network_->impair(*options_.impairment);
    outcome = run_trials(rule, 1, rule.trials.size());
    if (outcome.verdict == Verdict::passed) {
        outcome.reason = fmt::format("{} of {} were lost", network_->lost(), network_->packets());
    }
    return outcome;
}

Outcome Subject::check(const Rule &rule) {
    const auto start = Clock::now();
    const bool lossy = rule.load == Load::lossy;
    Outcome outcome = lossy ? run_with_loss(rule) : run_trials(rule, 0, rule.trials.size());
    outcome.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    outcome.trial = rule.id;
    // A lossy rule's trials are those of other rules, which judge them without the loss.
    if (outcome.verdict == Verdict::failed) {
        outcome.culprit = lossy ? rule.id : culprit_of(outcome, kind_);
    }
    return outcome;
}

} // namespace conform
