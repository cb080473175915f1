// The command line, of the suite and of the ranks that it starts.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace conform {

enum Exit { conforms = 0, violates = 1, unusable = 2, not_tested = 77 };

/// Tells a process which part of which trial it plays.
struct Role {
    std::string rule; ///< Empty in the suite's own process.
    int kind = 0;     ///< A weft_kind, or 0 while that is unknown.
    size_t trial = 0;
    int rank = 0; ///< A launcher's ranks learn these two from the modex.
    int ranks = 1;
    uint32_t scope = 0;
    uint64_t job = 0;    ///< Random, so that suites that run side by side never meet.
    std::string earlier; ///< What the rule's previous trial handed on.
};

struct Impairment {
    double percent = 5; ///< Of the packets are lost. As many come late, and a quarter as many twice.
    double milliseconds = 1;
};

/// The values of a plugin's secret parameters, by variable.
using Secrets = std::multimap<std::string, std::string>;

struct Options {
    std::string plugin;
    std::vector<std::string> filter;
    uint64_t seed = 1;
    uint64_t salt = 0; ///< Joins the seed for the host's `random`.
    double timeout = 1;
    bool quick = false;
    bool exhaustive = false;
    std::optional<Impairment> impairment; ///< For all rules.
    bool list = false;
    bool json = false;
    std::string junit;
    std::string report;
    std::vector<std::string> hosts;
    std::vector<std::string> launcher;
    uint32_t scope = 0;
    std::vector<uint32_t> devices{0};
    std::vector<std::string> peer_settings;
    std::vector<std::string> operations;
    Role role;

    /// Seconds that a rank waits with nothing happening.
    [[nodiscard]] double patience() const { return 10 * timeout; }

    [[nodiscard]] bool selects(const std::string &rule) const;

    /// The arguments that make another process play `part`.
    [[nodiscard]] std::vector<std::string> arguments_for(const Role &part) const;

    /// A shell command that checks one rule again, with the same settings but for the secrets.
    [[nodiscard]] std::string command_for(const std::string &rule, const Secrets &secrets) const;

private:
    [[nodiscard]] std::vector<std::string> shared_arguments() const;
};

/// Exits after --help or a mistake.
Options parse_options(int argc, char **argv);

} // namespace conform
