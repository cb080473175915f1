// When each rule runs, and whether it runs at all.
#pragma once

#include <map>
#include <optional>

#include "process.hpp"
#include "subject.hpp"

namespace conform {

class Schedule {
public:
    /// Starts the rules that mostly wait, each in a process of its own.
    Schedule(const Options &options, Subject &subject, const Rules &rules);

    /// Runs the rule, or waits for it.
    Outcome outcome_of(const Rule &rule);

private:
    [[nodiscard]] bool omits(const Rule &rule) const;

    const Options &options_;
    Subject &subject_;
    std::map<std::string, Process> started_;
    std::optional<Outcome> linking_; ///< That of `link_rule`, once it has run.
};

} // namespace conform
