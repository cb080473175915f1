// The plugin under test, as seen from the suite's own process, which never loads it.
#pragma once

#include <optional>

#include "rule.hpp"
#include "supervisor.hpp"

namespace conform {

class Subject {
public:
    /// Throws, with the reason, if the file is not a plugin.
    explicit Subject(const Options &options);

    /// Runs the rule's trials until one fails.
    [[nodiscard]] Outcome check(const Rule &rule) const;

    [[nodiscard]] int kind() const { return kind_; }

    /// "name", "kind", "version", "protocol", "needs", "lacks", and where it is tested: "setting".
    [[nodiscard]] const std::map<std::string, std::string> &facts() const { return facts_; }

    /// Why it does not open, if so.
    [[nodiscard]] const std::optional<std::string> &refusal() const { return refusal_; }

private:
    void choose_scopes();
    void choose_launcher();
    [[nodiscard]] Role role_for(const std::string &rule, int ranks) const;
    [[nodiscard]] std::vector<Outcome> run(const Trial &trial, Role role) const;

    const Options &options_;
    int kind_ = 0;
    std::map<std::string, std::string> facts_;
    std::optional<std::string> refusal_;
    std::vector<uint32_t> scopes_;
    Launcher launcher_;
};

} // namespace conform
