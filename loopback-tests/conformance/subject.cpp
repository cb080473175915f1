#include "subject.hpp"

#include <fmt/core.h>

#include <set>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "coll/operations.hpp"
#include "plugins/services.hpp"

namespace conform {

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

    if (kind_ == WEFT_KIND_TRANSPORT) {
        choose_scopes();
    } else if (kind_ == WEFT_KIND_MODEX) {
        choose_launcher();
    } else if (const Outcome opened = run_peers(options, role_for(survey_rule, 1));
               opened.verdict == Verdict::untested) {
        refusal_ = opened.reason;
    }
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

Outcome Subject::check(const Rule &rule) const {
    Outcome weightiest{Verdict::not_offered};
    std::vector<std::string> notes;
    std::set<std::string> served;
    std::string earlier;
    for (size_t index = 0; index < rule.trials.size(); ++index) {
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
            if (outcome.verdict >= weightiest.verdict) { weightiest = outcome; }
        }
    }
    if (served.size() == operation_names.size()) { served = {"all operations"}; }
    if (!served.empty()) { notes.push_back(weft::join(std::vector(served.begin(), served.end()))); }
    if (weightiest.verdict == Verdict::passed) { weightiest.reason = weft::join(notes, "; "); }
    return weightiest;
}

} // namespace conform
