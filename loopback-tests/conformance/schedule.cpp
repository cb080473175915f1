#include "schedule.hpp"

#include <fmt/core.h>

#include <csignal>
#include <nlohmann/json.hpp>

namespace conform {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, rank, expected, seen)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Count, from, to, accepted, delivered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, verdict, reason, findings, counts, output, omitted, trial,
                                   culprit, seconds)

namespace {

[[noreturn]] void check_and_exit(Subject &subject, const Rule &rule) {
    const nlohmann::json outcome = subject.check(rule);
    fmt::print("{}\n", outcome.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    std::fflush(stdout);
    _exit(0);
}

Outcome await_outcome(Process &process) {
    while (process.output() >= 0) {
        const std::vector<std::string> lines = process.read_lines();
        if (!lines.empty()) { return nlohmann::json::parse(lines.front()).get<Outcome>(); }
    }
    return {Verdict::untested, "the process that checked it ended early: " + process.errors()};
}

bool needs_links(const Rule &rule) {
    return std::ranges::any_of(rule.trials, [](const Trial &trial) {
        return (trial.start == Start::peers || trial.start == Start::peers_or_self) && trial.ranks > 1;
    });
}

} // namespace

Schedule::Schedule(const Options &options, Subject &subject, const Rules &rules)
    : options_(options), subject_(subject) {
    for (const Rule &rule : rules) {
        if ((rule.load == Load::waiting || rule.load == Load::lossy) && !omits(rule)) {
            started_.try_emplace(rule.id, [&] { check_and_exit(subject, rule); }, SIGKILL);
        }
    }
}

bool Schedule::omits(const Rule &rule) const { return options_.quick && rule.load != Load::light; }

Outcome Schedule::outcome_of(const Rule &rule) {
    if (omits(rule)) { return {Verdict::not_tried, "--quick"}; }
    const auto linkless = [&] { return linking_ && linking_->verdict == Verdict::failed; };
    if (needs_links(rule) && linkless()) { return *linking_; }

    const auto started = started_.find(rule.id);
    Outcome outcome = started != started_.end() ? await_outcome(started->second) : subject_.check(rule);
    if (rule.id == link_rule) { linking_ = outcome; }
    if (outcome.verdict != Verdict::failed || !needs_links(rule)) { return outcome; }

    // A transport that makes no link at all would fail every rule, each after a long wait.
    if (!linking_) { linking_ = subject_.check(rule_named(subject_.kind(), link_rule)); }
    return linkless() ? *linking_ : outcome;
}

} // namespace conform
