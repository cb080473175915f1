#include "report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.hpp"

namespace conform {
namespace {

const char *verdict_name(Verdict verdict) {
    constexpr std::array names{"not offered", "passed", "not tested", "FAILED"};
    return names[static_cast<size_t>(verdict)];
}

} // namespace

Report::Report(const Options &options, const Subject &subject, size_t rule_count)
    : options_(options), subject_(subject), rule_count_(rule_count),
      terminal_(isatty(STDERR_FILENO) != 0) {
    if (options.json) { return; }
    auto facts = subject.facts();
    fmt::print("{} {} {}, protocol {}\n", facts["kind"], facts["name"], facts["version"],
               facts["protocol"]);
    for (const auto &[name, title] : {std::pair("needs", "needs"), std::pair("lacks", "does not offer"),
                                      std::pair("setting", "tested")}) {
        if (!facts[name].empty()) { fmt::print("  {}: {}\n", title, facts[name]); }
    }
    fmt::print("\n");
}

void Report::begin(const Rule &rule) const {
    std::fflush(stdout);
    if (terminal_) { fmt::print(stderr, "[{}/{}] {}", entries_.size() + 1, rule_count_, rule.id); }
}

void Report::add(const Rule &rule, const Outcome &outcome, double seconds) {
    entries_.push_back({rule, outcome, seconds});
    if (terminal_) { fmt::print(stderr, "\r\033[K"); }
    if (options_.json) { return; }
    fmt::print("{:<12}{:<15}{}{}\n", verdict_name(outcome.verdict), rule.id, rule.summary,
               outcome.reason.empty() ? "" : " (" + outcome.reason + ")");
    if (outcome.verdict == Verdict::failed) { fmt::print("{}", explain(rule, outcome)); }
}

std::string Report::explain(const Rule &rule, const Outcome &outcome) const {
    constexpr size_t most_findings = 3;
    constexpr int most_lines = 30;
    std::string text;
    for (size_t i = 0; i < std::min(outcome.findings.size(), most_findings); ++i) {
        const auto &[rank, expected, seen] = outcome.findings[i];
        text += fmt::format("    expected: {}{}\n    seen:     {}\n",
                            rank < 0 ? "" : fmt::format("on rank {}, ", rank), expected, seen);
    }
    std::istringstream output(outcome.output);
    std::string line;
    for (int count = 0; count < most_lines && std::getline(output, line); ++count) {
        text += fmt::format("    output:   {}\n", line);
    }
    return text + fmt::format("    repeat:   {}\n", options_.command_for(rule.id));
}

std::vector<std::string> Report::rules_with(Verdict verdict) const {
    std::vector<std::string> ids;
    for (const Entry &entry : entries_) {
        if (entry.outcome.verdict == verdict) { ids.push_back(entry.rule.id); }
    }
    return ids;
}

Exit Report::finish() const {
    const auto failed = rules_with(Verdict::failed);
    const auto untested = rules_with(Verdict::untested);
    const auto passed = rules_with(Verdict::passed);
    std::optional<std::string> gap = subject_.refusal();
    if (!gap && !untested.empty()) { gap = weft::join(untested) + " could not run"; }
    const auto absent = rules_with(Verdict::not_offered);
    const auto is_absent = [&](const char *id) {
        return std::count(absent.begin(), absent.end(), id) > 0;
    };
    if (!gap && (passed.empty() || (is_absent("C-RESULT") && is_absent("C-INTER")))) {
        gap = "it offers nothing that these rules check";
    }
    const Exit exit = !failed.empty() ? violates : gap ? not_tested : conforms;
    const std::string &name = subject_.facts().at("name");
    if (options_.json) {
        print_json(exit == conforms   ? "conforms"
                   : exit == violates ? "does not conform"
                                      : "not tested");
    } else if (exit == violates) {
        fmt::print("\n{} does not conform: it breaks {}\n", name, weft::join(failed));
    } else if (exit == not_tested) {
        fmt::print("\n{} is not tested: {}\n", name, *gap);
    } else {
        fmt::print("\n{} conforms{}: {} passed, {} not offered\n", name,
                   options_.filter.empty() && options_.operations.empty() ? "" : " as far as checked",
                   passed.size(), absent.size());
    }
    return exit;
}

void Report::print_json(const char *conclusion) const {
    using Json = nlohmann::ordered_json;
    Json report{{"file", options_.plugin},
                {"plugin", subject_.facts()},
                {"seed", options_.seed},
                {"result", conclusion}};
    if (subject_.refusal()) { report["reason"] = *subject_.refusal(); }
    for (const auto &[rule, outcome, seconds] : entries_) {
        Json entry{{"id", rule.id},
                   {"summary", rule.summary},
                   {"result", weft::lower_case(verdict_name(outcome.verdict))},
                   {"note", outcome.reason},
                   {"seconds", seconds}};
        for (const auto &[rank, expected, seen] : outcome.findings) {
            entry["findings"].push_back({{"rank", rank}, {"expected", expected}, {"seen", seen}});
        }
        if (outcome.verdict == Verdict::failed) {
            entry["output"] = outcome.output;
            entry["repeat"] = options_.command_for(rule.id);
        }
        report["rules"].push_back(entry);
    }
    fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

} // namespace conform
