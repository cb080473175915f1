// The collective plugins that a communicator's members all have, and the settings that they agree on.
#pragma once

#include <list>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "plugins/catalog.hpp"

namespace weft {

struct CollPlugin : weft_coll_host {
    Plugin *plugin = nullptr;
    weft_coll_ops ops{};
    weft_coll *handle = nullptr;
    uint64_t calls = 0, bytes = 0; ///< That it took.
};

struct Roster {
    struct Entry {
        CollPlugin *coll;
        std::vector<Setting> settings; ///< The last is its priority.
        std::vector<weft_value> values{};
    };

    std::list<Entry> entries;                       ///< By falling priority.
    std::map<std::string, std::string> passed_over; ///< This process's other plugins, and why.
    bool uniform = true;                            ///< All members have the same plugins and settings.
    bool crowded = false;
    bool reproducible = false;
    bool checked = false;
};

/// The plugins' names, protocols and settings, for the other members.
std::string write_manifest(const std::list<CollPlugin> &plugins);

/// Keeps the plugins that every manifest has, with the settings of the first.
void agree_on_plugins(Roster &roster, std::list<CollPlugin> &plugins,
                      std::span<const std::string> manifests);

/// The host's side of the collective ABI.
weft_coll_host coll_services(const weft_host &base);

} // namespace weft
