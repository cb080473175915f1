// weft-info: the command line, and its output as text and as JSON.
#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "optional_parts.hpp"
#include "preflight.hpp"
#include "survey.hpp"

namespace weft::info {
namespace {

using Json = nlohmann::ordered_json;

void print_plugins(const Survey &survey) {
    constexpr const char *row = "{:<10} {:<10} {:<8} {:<4} {:>8}  {}\n";
    fmt::print("Weft {}, plugin ABI {}.{}\nSearched: {}\n\n", weft_version(), WEFT_ABI_MAJOR,
               WEFT_ABI_MINOR, join(survey.catalog.folders()));
    fmt::print(row, "KIND", "NAME", "VERSION", "ABI", "PRIORITY", "STATE AND PATH");
    for (const Entry &entry : survey.entries) {
        const Plugin &plugin = entry.plugin;
        const std::string state = !entry.reason.empty()   ? "not usable: " + entry.reason
                                  : entry.devices.empty() ? "usable"
                                                          : "usable: " + join(entry.devices);
        fmt::print(row, kind_name(plugin.kind), plugin.name,
                   plugin.library ? plugin.library->descriptor().version : "-",
                   plugin.library ? entry.abi() : "-",
                   plugin.services ? std::to_string(plugin.services->priority()) : "-", state);
        fmt::print(row, "", "", "", "", "", plugin.path);
    }
    for (const OptionalPart &part : parts_not_built(survey)) {
        fmt::print(row, part.kind, part.name, "-", "-", "-",
                   fmt::format("not built: install {}, and build Weft again", join(part.packages)));
    }
}

void print_settings(const Survey &survey) {
    for (const Setting &setting : survey.all_settings()) {
        fmt::print("{}={}  ({})\n    {}\n", setting.name, setting.text, setting.origin, setting.help);
    }
}

void print_findings(const std::vector<Finding> &findings) {
    constexpr const char *row = "{:<8} {:<18} {}\n";
    for (const Finding &finding : findings) {
        fmt::print(row, finding.level_name(), finding.subject, finding.detail);
        if (!finding.remedy.empty()) { fmt::print(row, "", "", "Remedy: " + finding.remedy); }
    }
}

Json to_json(const Entry &entry) {
    const Plugin &plugin = entry.plugin;
    return {{"kind", kind_name(plugin.kind)},
            {"name", plugin.name},
            {"path", plugin.path},
            {"version", plugin.library ? Json(plugin.library->descriptor().version) : Json()},
            {"abi", plugin.library ? Json(entry.abi()) : Json()},
            {"protocol", plugin.library ? Json(plugin.library->descriptor().protocol) : Json()},
            {"priority", plugin.services ? Json(plugin.services->priority()) : Json()},
            {"usable", entry.reason.empty()},
            {"reason", entry.reason.empty() ? Json() : Json(entry.reason)},
            {"devices", entry.devices}};
}

void print_json(const Survey &survey, bool with_settings, const std::vector<Finding> &findings) {
    Json all = {{"version", weft_version()},
                {"abi", fmt::format("{}.{}", WEFT_ABI_MAJOR, WEFT_ABI_MINOR)},
                {"folders", survey.catalog.folders()},
                {"plugins", Json::array()},
                {"not_built", Json::array()}};
    for (const Entry &entry : survey.entries) { all["plugins"].push_back(to_json(entry)); }
    for (const OptionalPart &part : parts_not_built(survey)) {
        all["not_built"].push_back(
            {{"kind", part.kind}, {"name", part.name}, {"packages", part.packages}});
    }
    for (const Setting &setting : with_settings ? survey.all_settings() : std::vector<Setting>()) {
        all["settings"].push_back({{"name", setting.name},
                                   {"value", setting.text},
                                   {"origin", setting.origin},
                                   {"help", setting.help}});
    }
    for (const Finding &finding : findings) {
        all["checks"].push_back({{"subject", finding.subject},
                                 {"level", finding.level_name()},
                                 {"detail", finding.detail},
                                 {"remedy", finding.remedy.empty() ? Json() : Json(finding.remedy)}});
    }
    // Paths and values need not be UTF-8.
    fmt::print("{}\n", all.dump(2, ' ', false, Json::error_handler_t::replace));
}

int run(bool params, bool check, bool json) {
    const Survey survey;
    for (const std::string &warning : survey.catalog.warnings(survey.settings)) {
        fmt::print(stderr, "weft-info: {}\n", warning);
    }
    const std::vector<Finding> findings = check ? preflight(survey) : std::vector<Finding>();
    if (json) {
        print_json(survey, params, findings);
    } else if (params || check) {
        if (params) { print_settings(survey); }
        print_findings(findings);
    } else {
        print_plugins(survey);
    }
    const auto is_problem = [](const Finding &finding) {
        return finding.level == Finding::Level::problem;
    };
    return std::any_of(findings.begin(), findings.end(), is_problem) ? 1 : 0;
}

} // namespace
} // namespace weft::info

int main(int argc, char **argv) {
    bool params = false;
    bool check = false;
    bool json = false;
    CLI::App app(
        "Lists the Weft plugins that a job started here would find, and whether each is usable.",
        "weft-info");
    app.add_flag("--params", params, "List every setting: its value, where that was set, and its help");
    app.add_flag("--check", check,
                 "Check that this host is fit for jobs, and give a remedy for each problem");
    app.add_flag("--json", json, "Print one JSON object instead of text");
    app.set_version_flag("--version", weft_version());
    try {
        app.parse(argc, argv);
        return weft::info::run(params, check, json);
    } catch (const CLI::ParseError &error) {
        return app.exit(error) == 0 ? 0 : 2;
    } catch (const std::exception &error) {
        fmt::print(stderr, "weft-info: {}\n", error.what());
        return 1;
    }
}
