#include "coll/roster.hpp"

#include "codec.hpp"
#include "job.hpp"

namespace weft {
namespace {

std::list<CollPlugin> opened_plugins;

struct Listed {
    uint64_t protocol = 0;
    std::map<std::string, Setting> settings;
};

std::string open_and_list() {
    Writer manifest;
    for (Plugin *plugin : job->catalog.usable(WEFT_KIND_COLL)) {
        CollPlugin &coll = opened_plugins.emplace_back(coll_services(*plugin->services), plugin,
                                                       plugin->library->ops<weft_coll_ops>());
        if (coll.ops.open(&coll, &coll.handle) != WEFT_OK) {
            plugin->problem = plugin->services->take_reason();
            opened_plugins.pop_back();
            continue;
        }
        manifest.text(plugin->name).number(plugin->library->descriptor().protocol);
        manifest.number(plugin->services->settings().size());
        for (const Setting &setting : plugin->services->settings()) {
            manifest.text(setting.name).text(setting.text).raw(setting.number);
        }
    }
    return manifest.take();
}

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

const std::string &own_manifest() {
    static const std::string manifest = open_and_list();
    return manifest;
}

void agree_on_plugins(Roster &roster, std::span<const std::string> manifests) {
    for (CollPlugin &coll : opened_plugins) {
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

void close_coll_plugins() {
    for (const CollPlugin &coll : opened_plugins) { coll.ops.close(coll.handle); }
    opened_plugins.clear();
}

} // namespace weft
