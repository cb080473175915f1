#include "fuzz.hpp"
#include "job/hang_report.hpp"

/// The answers of several ranks, separated by "|".
void parse(std::string_view input) {
    using namespace weft::run;
    std::vector<Testimony> ranks;
    for (const std::string_view answer : split(input, "|")) {
        ranks.push_back({.lines = Lines().add(answer)});
    }
    if (hang_report(ranks).empty() != ranks.empty()) { abort(); }
}
