// What a job started here would find: the plugin files, and the devices that its transports open.
#pragma once

#include <string>
#include <vector>

#include "base/settings.hpp"
#include "plugins/catalog.hpp"

namespace weft::info {

struct Entry {
    const Plugin &plugin;
    std::string reason;      ///< Why it cannot be used. Empty if it can.
    bool stops_jobs = false; ///< Its `open` failed, rather than declined.
    bool reaches_network = false;
    std::vector<std::string> devices{}; ///< Their labels, best first.
    std::vector<std::string> notes{};   ///< What it logged while it opened them.

    /// The oldest plugin ABI that it runs on, such as "1.0". The file must have loaded.
    [[nodiscard]] std::string abi() const;
};

class Survey {
public:
    /// Throws an Error for settings that would stop a job. Only transports are opened: a modex would
    /// join a job, and a collective plugin needs one.
    Survey();

    /// The core's settings, and then each plugin's.
    [[nodiscard]] std::vector<Setting> all_settings() const;

    Settings settings;
    Catalog catalog;
    std::vector<Entry> entries;
};

} // namespace weft::info
