#include "report.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/text.hpp"
#include "machine.hpp"

namespace conform {
namespace {

using Json = nlohmann::ordered_json;

constexpr int file_version = 1;
constexpr std::string_view hidden = "(hidden)";

const char *verdict_name(Verdict verdict) {
    constexpr std::array names{"not offered", "not tried", "passed", "not tested", "FAILED"};
    return names[static_cast<size_t>(verdict)];
}

std::string pretty(const Json &json) {
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// Takes `secret` out of every text, since a plugin may have put it in a reason.
void hide(Json &json, const std::string &secret) {
    if (json.is_structured()) {
        for (Json &part : json) { hide(part, secret); }
    } else if (json.is_string() && !secret.empty()) {
        auto &text = json.get_ref<std::string &>();
        for (size_t at = 0; (at = text.find(secret, at)) != text.npos; at += hidden.size()) {
            text.replace(at, secret.size(), hidden);
        }
    }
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

void Report::begin(const Rule &rule) {
    std::fflush(stdout);
    ++begun_;
    if (terminal_) { fmt::print(stderr, "\r\033[K[{}/{}] {}", begun_, rule_count_, rule.id); }
}

void Report::add(const Rule &rule, const Outcome &outcome) {
    if (terminal_) { fmt::print(stderr, "\r\033[K"); }
    if (outcome.verdict != Verdict::failed || outcome.culprit == rule.id) {
        return enter(rule, outcome);
    }
    enter(rule, {Verdict::untested, fmt::format("{} fails first", outcome.culprit)});
    enter(rule_named(subject_.kind(), outcome.culprit), outcome);
}

void Report::enter(const Rule &rule, const Outcome &outcome) {
    if (breach_of(rule.id) != nullptr) { return; }
    std::erase_if(entries_, [&](const Entry &entry) { return entry.rule.id == rule.id; });
    Outcome &kept = entries_.emplace_back(Entry{rule, outcome}).outcome;
    const bool failed = outcome.verdict == Verdict::failed;
    if (failed && outcome.trial != rule.id) { kept.reason = "in the trial of " + outcome.trial; }

    if (options_.json) { return; }
    fmt::print("{:<12}{:<15}{}{}\n{}", verdict_name(kept.verdict), rule.id, rule.summary,
               kept.reason.empty() ? "" : " (" + kept.reason + ")", failed ? explain(kept) : "");
}

const Outcome *Report::breach_of(const std::string &rule) const {
    for (const Entry &entry : entries_) {
        if (entry.rule.id == rule && entry.outcome.verdict == Verdict::failed) {
            return &entry.outcome;
        }
    }
    return nullptr;
}

std::string Report::repeat(const Outcome &outcome) const {
    return options_.command_for(outcome.trial, subject_.secrets());
}

std::string Report::explain(const Outcome &outcome) const {
    constexpr size_t most_findings = 3;
    constexpr size_t most_counts = 4;
    constexpr int most_lines = 30;
    std::string text;
    for (size_t i = 0; i < std::min(outcome.findings.size(), most_findings); ++i) {
        const auto &[rank, expected, seen] = outcome.findings[i];
        text += fmt::format("    expected: {}{}\n    seen:     {}\n",
                            rank < 0 ? "" : fmt::format("on rank {}, ", rank), expected, seen);
    }
    for (size_t i = 0; i < std::min(outcome.counts.size(), most_counts); ++i) {
        const auto &[from, to, accepted, delivered] = outcome.counts[i];
        text += fmt::format("    messages: from rank {} to {}, {} accepted and {} delivered\n", from,
                            to, accepted, delivered);
    }
    std::istringstream output(outcome.output);
    std::string line;
    for (int count = 0; count < most_lines && std::getline(output, line); ++count) {
        text += fmt::format("    output:   {}\n", line);
    }
    return text + fmt::format("    repeat:   {}\n", repeat(outcome));
}

std::vector<std::string> Report::rules_with(Verdict verdict) const {
    std::vector<std::string> ids;
    for (const Entry &entry : entries_) {
        if (entry.outcome.verdict == verdict) { ids.push_back(entry.rule.id); }
    }
    return ids;
}

/// Why a plugin that broke no rule still cannot be said to conform.
std::optional<std::string> Report::gap() const {
    if (subject_.refusal()) { return subject_.refusal(); }
    if (subject_.unimpaired()) { return "it ran without the loss and delay that were asked for"; }
    if (const auto untested = rules_with(Verdict::untested); !untested.empty()) {
        return weft::join(untested) + " could not run";
    }
    const auto absent = rules_with(Verdict::not_offered);
    const auto is_absent = [&](const char *id) { return std::ranges::count(absent, id) > 0; };
    if (rules_with(Verdict::passed).empty() || (is_absent("C-RESULT") && is_absent("C-INTER"))) {
        return "it offers nothing that these rules check";
    }
    return std::nullopt;
}

std::vector<std::string> Report::not_tried() const {
    std::vector<std::string> parts = subject_.omitted();
    std::map<std::string, std::vector<std::string>> rules_by_reason;
    for (const auto &[rule, outcome] : entries_) {
        if (outcome.verdict == Verdict::not_tried) {
            rules_by_reason[outcome.reason].push_back(rule.id);
        }
        parts.insert(parts.end(), outcome.omitted.begin(), outcome.omitted.end());
    }
    for (const auto &[reason, ids] : rules_by_reason) {
        parts.push_back(fmt::format("{} ({})", weft::join(ids), reason));
    }
    return parts;
}

Exit Report::finish() const {
    const auto failed = rules_with(Verdict::failed);
    const Exit exit = !failed.empty() ? violates : gap() ? not_tested : conforms;
    if (terminal_) { fmt::print(stderr, "\r\033[K"); }
    if (options_.json) {
        fmt::print("{}", pretty(to_json(exit)));
    } else {
        fmt::print("\n{} ", subject_.facts().at("name"));
        if (exit == violates) {
            fmt::print("does not conform: it breaks {}", weft::join(failed));
        } else if (exit == not_tested) {
            fmt::print("is not tested: {}", *gap());
        } else {
            fmt::print("conforms{}: {} passed, {} not offered",
                       options_.filter.empty() && options_.operations.empty() ? ""
                                                                              : " as far as checked",
                       rules_with(Verdict::passed).size(), rules_with(Verdict::not_offered).size());
        }
        const std::vector<std::string> parts = not_tried();
        fmt::print("{}{}\n", parts.empty() ? "" : ". Not tried: ", weft::join(parts, "; "));
    }
    if (!options_.report.empty()) { write_file(exit); }
    return exit;
}

Json Report::to_json(Exit exit) const {
    Json report{{"file", options_.plugin},
                {"plugin", subject_.facts()},
                {"seed", options_.seed},
                {"salt", options_.salt},
                {"result", exit == conforms   ? "conforms"
                           : exit == violates ? "does not conform"
                                              : "not tested"},
                {"not_tried", not_tried()}};
    if (exit == not_tested || subject_.refusal()) { report["reason"] = *gap(); }
    for (const auto &[rule, outcome] : entries_) {
        Json entry{{"id", rule.id},
                   {"summary", rule.summary},
                   {"result", weft::lower_case(verdict_name(outcome.verdict))},
                   {"note", outcome.reason},
                   {"seconds", outcome.seconds}};
        for (const auto &[rank, expected, seen] : outcome.findings) {
            entry["findings"].push_back({{"rank", rank}, {"expected", expected}, {"seen", seen}});
        }
        for (const auto &[from, to, accepted, delivered] : outcome.counts) {
            entry["messages"].push_back(
                {{"from", from}, {"to", to}, {"accepted", accepted}, {"delivered", delivered}});
        }
        if (outcome.verdict == Verdict::failed) {
            entry["output"] = outcome.output;
            entry["repeat"] = repeat(outcome);
        }
        report["rules"].push_back(entry);
    }
    return report;
}

void Report::write_file(Exit exit) const {
    Json file{{"version", file_version},
              {"weft", CONFORM_VERSION},
              {"machine", describe_machine()},
              {"adapters", describe_adapters()},
              {"parameters", subject_.parameters()},
              {"options",
               {{"filter", options_.filter},
                {"timeout", options_.timeout},
                {"devices", options_.devices},
                {"hosts", std::max<size_t>(options_.hosts.size(), 1)}}}};
    file.update(to_json(exit));
    file["file"] = std::filesystem::path(options_.plugin).filename().string();

    // Nothing bounds what a library prints, or what the environment in a command holds.
    for (Json &entry : file["rules"]) {
        entry.erase("output");
        entry.erase("repeat");
    }
    for (const auto &[variable, secret] : subject_.secrets()) {
        file["parameters"][variable] = secret.empty() ? "" : hidden;
        hide(file, secret);
    }
    if (!(std::ofstream(options_.report) << pretty(file) << std::flush)) {
        throw std::system_error(errno, std::generic_category(), "cannot write " + options_.report);
    }
}

} // namespace conform
