// The services that every kind of plugin gets.
#pragma once

#include <weft/plugin/plugin.h>

#include <string>
#include <vector>

#include "base/settings.hpp"
#include "plugins/loader.hpp"

namespace weft {

/// WEFT_<KIND>_<NAME>_, in capitals.
std::string variable_prefix(std::string_view kind, std::string_view plugin);

class Services : public weft_host {
public:
    /// Throws an Error if a parameter's value is not valid.
    Services(const Library &library, const Settings &settings, bool named);
    Services(const Services &) = delete;
    Services &operator=(const Services &) = delete;

    /// The declared parameters, and last of all PRIORITY.
    [[nodiscard]] const std::vector<Setting> &settings() const { return settings_; }
    [[nodiscard]] int32_t priority() const { return static_cast<int32_t>(settings_.back().number); }

    /// What the plugin last explained. Each reason is given once.
    std::string take_reason();

    /// Begins each line of the log, such as "rank 3: ".
    std::string log_prefix;

private:
    static void on_explain(const weft_host *host, const char *format, ...) WEFT_PRINTF(2, 3);
    static void on_log(const weft_host *host, weft_log_level level, const char *format, ...)
        WEFT_PRINTF(3, 4);

    std::string name_;
    int log_level_;
    std::vector<Setting> settings_;
    std::vector<weft_value> values_;
    mutable std::string reason_;
};

} // namespace weft
