// Whether this host, as this process sees it, is fit to run jobs.
#pragma once

#include <string>
#include <vector>

#include "survey.hpp"

namespace weft::info {

struct Finding {
    /// A note costs speed or reach in some jobs. A problem makes jobs fail, or wastes hardware.
    enum class Level { ok, note, problem };

    std::string subject;
    std::string detail;
    Level level = Level::ok;
    std::string remedy{}; ///< Empty only if all is well.

    [[nodiscard]] const char *level_name() const {
        return level == Level::ok ? "ok" : level == Level::note ? "note" : "problem";
    }
};

std::vector<Finding> preflight(const Survey &survey);

} // namespace weft::info
