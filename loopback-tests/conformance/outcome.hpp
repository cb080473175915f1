// What came of a trial, or of all the trials of a rule.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace conform {

/// In rising order of weight: a rule's verdict is the weightiest among its trials. One that is
/// `not_tried` was left out for a reason that the report gives, and the plugin can still conform.
enum class Verdict { not_offered, not_tried, passed, untested, failed };

struct Finding {
    int rank; ///< -1 if it concerns the whole job.
    std::string expected;
    std::string seen;
};

/// The messages from one rank to another, over all the links of a trial.
struct Count {
    int from = 0;
    int to = 0;
    uint64_t accepted = 0;
    uint64_t delivered = 0;
};

struct Outcome {
    Verdict verdict = Verdict::passed;
    std::string reason{}; ///< For a pass, a note.
    std::vector<Finding> findings{};
    std::vector<Count> counts{}; ///< When a transport failed.
    std::string output{};        ///< What the processes printed.
    std::map<std::string, std::string> facts{};
    std::vector<std::string> omitted{}; ///< What a rule that passed had to leave out.
    std::string trial{};                ///< The rule whose trial this was.
    std::string culprit{};              ///< The rule that a failure breaks, which may be another.
    double seconds = 0;
};

} // namespace conform
