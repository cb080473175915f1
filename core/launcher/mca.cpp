// Open MPI's names for Weft's settings, so that existing job scripts keep their meaning.
#include <algorithm>

#include "options.hpp"

namespace weft::run {
namespace {

using Synonym = std::pair<std::string_view, std::string_view>;

constexpr Synonym frameworks[] = {{"btl", "transport"},
                                  {"transport", "transport"},
                                  {"grpcomm", "modex"},
                                  {"modex", "modex"},
                                  {"coll", "coll"}};
constexpr Synonym components[] = {
    {"vader", "sm"}, {"ofi", "libfabric"}, {"han", "hier"}, {"hierarch", "hier"}};

/// Scripts exclude these to steer Open MPI. Weft would refuse them as unknown.
constexpr std::string_view foreign_components[] = {"adapt",  "cuda", "fca", "hcoll", "ml",   "portals4",
                                                   "smcuda", "ucc",  "uct", "ugni",  "usnic"};

template <size_t size>
std::optional<std::string_view> translate(const Synonym (&table)[size], std::string_view name) {
    for (const auto &[theirs, ours] : table) {
        if (name == theirs) { return ours; }
    }
    return std::nullopt;
}

std::string plugin_list(std::string_view list) {
    const std::string lowered = lower(list);
    Words names;
    for (const std::string_view name : split(lowered, ", ^")) {
        names.emplace_back(translate(components, name).value_or(name));
    }
    if (list.find('^') == list.npos) { return join(names, ","); }
    for (const std::string_view foreign : foreign_components) { std::erase(names, foreign); }
    return names.empty() ? "" : fmt::format("^{}", join(names, ","));
}

} // namespace

void apply_mca(Options &options, std::string_view name, std::string_view value) {
    const std::string key = lower(name);
    if (key == "plm_rsh_agent" || key == "plm_ssh_agent" || key == "orte_rsh_agent") {
        options.launch_agent = value;
        return;
    }
    if (key == "rmaps_base_oversubscribe") {
        options.policy.oversubscribe = value != "0" && lower(value) != "false";
        return;
    }

    const auto parts = split(key, "_");
    const auto kind = parts.empty() ? std::nullopt : translate(frameworks, parts[0]);
    if (!kind || parts.size() == 2 || (parts.size() > 2 && parts[1] == "base")) {
        options.warnings.push_back(
            fmt::format("--mca {} means nothing to Weft, and is ignored", quote(name)));
        return;
    }
    Words words = {"weft", std::string(*kind)};
    words.insert(words.end(), parts.begin() + 1, parts.end());
    if (parts.size() > 1) { words[2] = translate(components, parts[1]).value_or(parts[1]); }
    std::string variable = join(words, "_");
    std::transform(variable.begin(), variable.end(), variable.begin(),
                   [](unsigned char c) { return std::toupper(c); });
    options.exports[variable] = parts.size() == 1 ? plugin_list(value) : std::string(value);
}

} // namespace weft::run
