#include "coll/roster.hpp"

#include "base/codec.hpp"

namespace weft {
namespace {

struct Listed {
    uint64_t protocol = 0;
    std::map<std::string, Setting> settings;
};

std::map<std::string, Listed> read_manifest(std::string_view bytes) {
    std::map<std::string, Listed> plugins;
    for (Reader in(bytes); !in.empty();) {
        Listed &listed = plugins[std::string(in.text())];
        listed.protocol = in.number();
        for (uint64_t count = in.number(); count > 0; --count) {
            Setting &setting = listed.settings[std::string(in.text())];
            setting.text = in.text();
            setting.number = in.raw<int64_t>();
        }
    }
    return plugins;
}

} // namespace

std::string write_manifest(const std::list<CollPlugin> &plugins) {
    Writer manifest;
    for (const CollPlugin &coll : plugins) {
        const Plugin &plugin = *coll.plugin;
        manifest.text(plugin.name).number(plugin.library->descriptor().protocol);
        manifest.number(plugin.services->settings().size());
        for (const Setting &setting : plugin.services->settings()) {
            manifest.text(setting.name).text(setting.text).raw(setting.number);
        }
    }
    return manifest.take();
}

void agree_on_plugins(Roster &roster, std::list<CollPlugin> &plugins,
                      std::span<const std::string> manifests) {
    for (CollPlugin &coll : plugins) {
        roster.entries.push_back({&coll, coll.plugin->services->settings()});
    }
    for (size_t member = 0; member < manifests.size(); ++member) {
        const std::map<std::string, Listed> theirs = read_manifest(manifests[member]);
        roster.entries.remove_if([&](Roster::Entry &entry) {
            const Plugin &plugin = *entry.coll->plugin;
            const auto listed = theirs.find(plugin.name);
            const uint32_t protocol = plugin.library->descriptor().protocol;
            if (listed == theirs.end() || listed->second.protocol != protocol) {
                roster.passed_over[plugin.name] =
                    listed == theirs.end()
                        ? fmt::format("rank {} does not have it", member)
                        : fmt::format("rank {} has protocol {}, and this process has protocol {}",
                                      member, listed->second.protocol, protocol);
                return true;
            }
            for (Setting &setting : entry.settings) {
                const auto first = listed->second.settings.find(setting.name);
                if (member > 0 || first == listed->second.settings.end()) { continue; }
                setting.text = first->second.text;
                setting.number = first->second.number;
            }
            return false;
        });
    }

    roster.entries.sort([](const Roster::Entry &a, const Roster::Entry &b) {
        const int64_t lead = a.settings.back().number - b.settings.back().number;
        return lead != 0 ? lead > 0 : a.coll->plugin->name < b.coll->plugin->name;
    });
    for (Roster::Entry &entry : roster.entries) {
        for (const Setting &setting : entry.settings) {
            entry.values.push_back({setting.text.c_str(), setting.number});
        }
    }
}

} // namespace weft
