// The plugin under test, as seen from the suite's own process, which never loads it.
#pragma once

#include <optional>

#include "lossy_network.hpp"
#include "rule.hpp"
#include "supervisor.hpp"

namespace conform {

class Subject {
public:
    /// Throws, with the reason, if the file is not a plugin.
    explicit Subject(const Options &options);

    /// Runs the rule's trials until one fails. A lossy rule changes this process's network for good.
    [[nodiscard]] Outcome check(const Rule &rule);

    [[nodiscard]] int kind() const { return kind_; }

    /// "name", "kind", "version", "protocol", "needs", "lacks", and where it is tested: "setting".
    [[nodiscard]] const std::map<std::string, std::string> &facts() const { return facts_; }

    /// Why it does not open, if so.
    [[nodiscard]] const std::optional<std::string> &refusal() const { return refusal_; }

    /// The values of its parameters, by variable.
    [[nodiscard]] const std::map<std::string, std::string> &parameters() const { return parameters_; }
    [[nodiscard]] const Secrets &secrets() const { return secrets_; }

    /// Why there is no loss or delay although the options ask for it, if so.
    [[nodiscard]] const std::optional<std::string> &unimpaired() const { return unimpaired_; }

    /// What no rule has tried, because of where they ran.
    [[nodiscard]] std::vector<std::string> omitted() const;

private:
    void take_parameters();
    void choose_scopes();
    void choose_launcher();
    [[nodiscard]] Role role_for(const std::string &rule, int ranks) const;
    [[nodiscard]] std::vector<Outcome> run(const Trial &trial, Role role) const;
    [[nodiscard]] Outcome run_trials(const Rule &rule, size_t first, size_t end) const;
    [[nodiscard]] Outcome run_with_loss(const Rule &rule);

    Options options_;
    int kind_ = 0;
    std::map<std::string, std::string> facts_;
    std::map<std::string, std::string> parameters_;
    Secrets secrets_;
    std::optional<LossyNetwork> network_;
    std::optional<std::string> unimpaired_;
    bool crosses_hosts_ = false;
    std::optional<std::string> refusal_;
    std::vector<uint32_t> scopes_;
    Launcher launcher_;
};

} // namespace conform
