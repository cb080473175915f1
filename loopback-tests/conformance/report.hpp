// Tells people, or with --json programs, what was found.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "subject.hpp"

namespace conform {

class Report {
public:
    /// Prints the heading.
    Report(const Options &options, const Subject &subject, size_t rule_count);

    void begin(const Rule &rule);

    /// A failure is entered under the rule that it breaks, whichever rule's trial found it.
    void add(const Rule &rule, const Outcome &outcome);

    /// Null unless a trial has shown that the plugin breaks this rule.
    [[nodiscard]] const Outcome *breach_of(const std::string &rule) const;

    /// The findings of a failure, and the command that repeats it.
    [[nodiscard]] std::string explain(const Outcome &outcome) const;

    /// Prints the conclusion, and writes the file of --report.
    [[nodiscard]] Exit finish() const;

private:
    struct Entry {
        Rule rule;
        Outcome outcome;
    };

    void enter(const Rule &rule, const Outcome &outcome);
    [[nodiscard]] std::string repeat(const Outcome &outcome) const;
    [[nodiscard]] std::vector<std::string> rules_with(Verdict verdict) const;
    [[nodiscard]] std::optional<std::string> gap() const;
    [[nodiscard]] std::vector<std::string> not_tried() const;
    [[nodiscard]] nlohmann::ordered_json to_json(Exit exit) const;
    void write_file(Exit exit) const;

    const Options &options_;
    const Subject &subject_;
    size_t rule_count_;
    size_t begun_ = 0;
    bool terminal_;
    std::vector<Entry> entries_;
};

} // namespace conform
