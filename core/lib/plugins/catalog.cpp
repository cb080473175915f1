#include "plugins/catalog.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace weft {
namespace {

constexpr weft_kind plugin_kinds[] = {WEFT_KIND_TRANSPORT, WEFT_KIND_MODEX, WEFT_KIND_COLL};

bool contains(const std::vector<std::string> &names, const std::string &name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

/// WEFT_TRANSPORT, WEFT_MODEX or WEFT_COLL.
struct Selection {
    const Setting &setting;
    std::vector<std::string> names{};
    bool excludes = setting.text.starts_with('^');

    explicit Selection(const Setting &list) : setting(list) {
        std::string text = list.text;
        if (!excludes && text.find('^') != text.npos) {
            throw Error(WEFT_ERR_SETTING, "{}={:?} both includes and excludes; use a,b or ^a,b",
                        list.name, text);
        }
        std::erase(text, '^');
        names = split_list(text);
    }

    [[nodiscard]] bool requests(const std::string &name) const {
        return !excludes && contains(names, name);
    }
    [[nodiscard]] bool forbids(const std::string &name) const {
        return excludes && contains(names, name);
    }
    [[nodiscard]] bool omits(const std::string &name) const {
        return !excludes && !names.empty() && !contains(names, name);
    }
};

void load(Plugin &plugin) {
    try {
        auto library = std::make_unique<Library>(plugin.path);
        const weft_plugin &descriptor = library->descriptor();
        if (descriptor.kind != plugin.kind || descriptor.name != plugin.name) {
            plugin.problem = fmt::format("the file must be named weft_{}_{}.so",
                                         kind_name(descriptor.kind), descriptor.name);
            return;
        }
        plugin.library = std::move(library);
    } catch (const Error &error) { plugin.problem = error.what(); }
}

} // namespace

Catalog::Catalog(const Settings &settings, Purpose purpose) {
    // An empty entry is skipped: unlike in PATH, it never means the current directory.
    std::istringstream path(settings["PLUGIN_PATH"].text);
    for (std::string folder; std::getline(path, folder, ':');) {
        if (!trim(folder).empty()) { search(std::string(trim(folder))); }
    }
    search(settings.library_dir() + "/weft/plugins");
    search(fmt::format("/usr/lib/weft-{}/plugins", WEFT_ABI_MAJOR));
    for (const weft_kind kind : plugin_kinds) { select(settings, kind, purpose); }
}

void Catalog::search(const std::string &folder) {
    if (contains(folders_, folder)) { return; }
    folders_.push_back(folder);

    std::error_code absent;
    std::map<std::string, std::string> files;
    for (const auto &entry : std::filesystem::directory_iterator(folder, absent)) {
        if (entry.path().extension() == ".so") { files[entry.path().stem()] = entry.path(); }
    }
    for (const weft_kind kind : plugin_kinds) {
        const std::string prefix = fmt::format("weft_{}_", kind_name(kind));
        for (const auto &[stem, path] : files) {
            if (stem.starts_with(prefix)) {
                plugins_.push_back({kind, stem.substr(prefix.size()), path});
            }
        }
    }
}

void Catalog::select(const Settings &settings, weft_kind kind, Purpose purpose) {
    const Selection selection(settings[upper_case(kind_name(kind))]);
    const std::string choice = fmt::format("{}={}", selection.setting.name, selection.setting.text);
    std::vector<std::string> found;
    std::map<std::string, std::string> winners;

    for (Plugin &plugin : plugins_) {
        if (plugin.kind != kind) { continue; }
        if (!contains(found, plugin.name)) { found.push_back(plugin.name); }
        plugin.hidden = winners.contains(plugin.name);
        const bool forbidden = selection.forbids(plugin.name);
        if (purpose == Purpose::listing || !(plugin.hidden || forbidden)) { load(plugin); }

        if (plugin.hidden) {
            plugin.problem = "hidden by " + winners[plugin.name];
        } else if (plugin.library) {
            winners[plugin.name] = plugin.path;
            plugin.services =
                std::make_unique<Services>(*plugin.library, settings, selection.requests(plugin.name));
            const bool baseline = (plugin.library->descriptor().flags & WEFT_PLUGIN_BASELINE) != 0;
            if (selection.omits(plugin.name) && !baseline) { plugin.problem = "left out by " + choice; }
        } else if (selection.requests(plugin.name) && purpose == Purpose::job) {
            throw Error(WEFT_ERR_SETTING, "{} asks for {}, which cannot be used: {}", choice,
                        plugin.path, plugin.problem);
        }
        if (forbidden && plugin.usable()) { plugin.problem = "left out by " + choice; }
    }

    for (const std::string &name : selection.names) {
        if (contains(found, name)) { continue; }
        throw Error(WEFT_ERR_SETTING, "{}: there is no {} plugin {:?}; the plugins are: {}", choice,
                    kind_name(kind), name, join(found));
    }
}

std::vector<Plugin *> Catalog::usable(weft_kind kind) {
    std::vector<Plugin *> chosen;
    for (Plugin &plugin : plugins_) {
        if (plugin.kind == kind && plugin.usable()) { chosen.push_back(&plugin); }
    }
    std::sort(chosen.begin(), chosen.end(), [](const Plugin *a, const Plugin *b) {
        const int32_t lead = a->services->priority() - b->services->priority();
        return lead != 0 ? lead > 0 : a->name < b->name;
    });
    return chosen;
}

void Catalog::set_log_prefix(const std::string &prefix) {
    for (const Plugin &plugin : plugins_) {
        if (plugin.services) { plugin.services->log_prefix = prefix; }
    }
}

std::vector<std::string> Catalog::warnings(const Settings &settings) const {
    std::vector<std::string> known;
    std::vector<std::string> loaded;
    for (const Setting &setting : settings.core()) { known.push_back(setting.name); }
    for (const Plugin &plugin : plugins_) {
        if (!plugin.services) { continue; }
        loaded.push_back(variable_prefix(kind_name(plugin.kind), plugin.name));
        for (const Setting &setting : plugin.services->settings()) { known.push_back(setting.name); }
    }

    // One weft.conf may serve hosts that have different plugins.
    const auto for_absent_plugin = [&](const std::string &name) {
        return std::any_of(std::begin(plugin_kinds), std::end(plugin_kinds), [&](weft_kind kind) {
            const std::string start = fmt::format("weft_{}_", kind_name(kind));
            const size_t end = name.find('_', start.size());
            return lower_case(name).starts_with(start) && end != name.npos &&
                   !contains(loaded, name.substr(0, end + 1));
        });
    };

    std::vector<std::string> lines;
    for (const auto &[name, assignment] : settings.assigned()) {
        if (contains(known, name) || for_absent_plugin(name)) { continue; }
        lines.push_back(fmt::format("{} ({}) is not a setting; did you mean {}?", name,
                                    assignment.origin, nearest(name, known)));
    }
    return lines;
}

} // namespace weft
