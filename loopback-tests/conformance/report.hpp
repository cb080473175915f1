// Tells people, or with --json programs, what was found.
#pragma once

#include "subject.hpp"

namespace conform {

class Report {
public:
    /// Prints the heading.
    Report(const Options &options, const Subject &subject, size_t rule_count);

    void begin(const Rule &rule) const;
    void add(const Rule &rule, const Outcome &outcome, double seconds);

    /// The findings of a failed rule, and the command that repeats it.
    [[nodiscard]] std::string explain(const Rule &rule, const Outcome &outcome) const;

    /// Prints the conclusion.
    [[nodiscard]] Exit finish() const;

private:
    struct Entry {
        const Rule &rule;
        Outcome outcome;
        double seconds;
    };

    [[nodiscard]] std::vector<std::string> rules_with(Verdict verdict) const;
    void print_json(const char *conclusion) const;

    const Options &options_;
    const Subject &subject_;
    size_t rule_count_;
    bool terminal_;
    std::vector<Entry> entries_;
};

} // namespace conform
