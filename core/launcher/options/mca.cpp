// Open MPI's names for Weft's settings, so that existing job scripts keep their meaning.
#include <algorithm>

#include "options/foreign.hpp"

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

/// Scripts name these to steer Open MPI. Weft would refuse them as unknown.
constexpr std::string_view foreign_components = "accelerator adapt cuda fca ftagree hcoll libnbc ml "
                                                "monitoring portals4 smcuda sync ucc uct ugni usnic";

// clang-format off
/// Parameters that stand for options. One without a value is for a parameter that is true.
constexpr Synonym option_forms[] = {
    {"plm_rsh_agent plm_ssh_agent orte_rsh_agent", "--launch-agent {}"},
    {"plm_rsh_args plm_ssh_args", "-bootstrap-exec-args {}"},
    {"orte_default_hostfile prte_default_hostfile", "--default-hostfile {}"},
    {"orte_default_dash_host prte_default_dash_host", "--default-hosts {}"},
    {"rmaps_base_n_pernode rmaps_ppr_n_pernode", "--default-per-node {}"},
    {"rmaps_base_pernode rmaps_ppr_pernode", "--default-per-node 1"},
    {"rmaps_base_n_persocket rmaps_ppr_n_persocket", "-npersocket {}"},
    {"rmaps_base_pattern rmaps_ppr_pattern", "-ppr {}"},
    {"rmaps_base_bynode", "-bynode"},
    {"rmaps_base_bycore", "-bycore"},
    {"rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "-cpus-per-proc {}"},
    {"hwloc_base_bind_to_core", "-bind-to-core"},
    {"hwloc_base_bind_to_socket", "-bind-to-socket"},
    {"orte_rankfile rmaps_rank_file_path", "--rankfile {}"},
    {"rmaps_base_mapping_policy rmaps_default_mapping_policy", "--map-by {}"},
    {"rmaps_base_ranking_policy rmaps_default_ranking_policy", "--rank-by {}"},
    {"hwloc_base_binding_policy hwloc_default_binding_policy", "--bind-to {}"},
    {"hwloc_base_cpu_set hwloc_base_cpu_list hwloc_default_cpu_list", "--cpu-set {}"},
    {"hwloc_base_use_hwthreads_as_cpus", "--use-hwthread-cpus"},
    {"hwloc_base_report_bindings", "--report-bindings"},
    {"rmaps_base_no_schedule_local", "--nolocal"},
    {"orte_tag_output", "--tag-output"},
    {"orte_output_filename", "--output-filename {}"},
    {"orte_enable_recovery mpi_ft_enable", "--keep-going"},
};
// clang-format on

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
        if (name == "smcuda" && list.find('^') == list.npos) { names.emplace_back("sm"); }
        names.emplace_back(translate(components, name).value_or(name));
    }
    std::erase_if(names, [](const std::string &name) { return lists(foreign_components, name); });
    return fmt::format("{}{}", names.empty() || list.find('^') == list.npos ? "" : "^",
                       join(names, ","));
}

/// Whether it is one that the launcher itself follows.
bool apply_to_launcher(Options &options, const Environment &environment, const std::string &key,
                       std::string_view value) {
    for (const auto &[keys, form] : option_forms) {
        if (!lists(keys, key)) { continue; }
        if (form.ends_with("{}") || !is_false(value)) { apply_form(options, environment, form, value); }
        return true;
    }
    if (key == "rmaps_base_oversubscribe") {
        options.policy.oversubscribe = !is_false(value);
    } else if (lists("btl_tcp_port_min_v4 btl_tcp_port_min_v6", key)) {
        options.first_port = static_cast<int>(number(value, key, 1, UINT16_MAX));
    } else if (lists("btl_tcp_port_range_v4 btl_tcp_port_range_v6", key)) {
        options.port_count = static_cast<int>(number(value, key, 1, UINT16_MAX));
    } else if (key == "mca_base_env_list") {
        for (const std::string_view variable : split(value, ";")) {
            apply_form(options, environment, "-x {}", variable);
        }
    } else {
        return false;
    }
    return true;
}

} // namespace

void apply_mca_variable(Options &options, const Environment &environment, std::string_view name,
                        std::string_view value) {
    const std::string key = lower(name);
    if (apply_to_launcher(options, environment, key, value)) { return; }
    // With another pml, Open MPI does not use the btls, and the list may lack what a job needs.
    const std::string pml = value_of(environment, "OMPI_MCA_pml");
    const bool uses_btls = pml.empty() || pml == "ob1" || pml.starts_with('^');
    if (lists("btl_tcp_if_include btl_tcp_if_exclude", key) || (key == "btl" && uses_btls) ||
        (key == "coll" && value.starts_with('^'))) {
        apply_mca(options, environment, key, value);
    }
}

void apply_mca(Options &options, const Environment &environment, std::string_view name,
               std::string_view value) {
    const std::string key = lower(name);
    if (apply_to_launcher(options, environment, key, value)) { return; }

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
