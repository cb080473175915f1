#include "options/table.hpp"

#include <filesystem>

#include "options/foreign.hpp"
#include "plan/node_list.hpp"

namespace weft::run {
namespace {

void assign(Environment &exports, const std::string &name, const std::string &value) {
    if (name.empty() || name.find('=') != name.npos) {
        refuse("{} is not a variable's name", quote(name));
    }
    exports[name] = value;
}

void export_variable(Use &use) {
    const std::string &word = use.values[0];
    if (const size_t equals = word.find('='); equals != word.npos) {
        assign(use.exports(), word.substr(0, equals), word.substr(equals + 1));
    } else if (use.environment.contains(word)) {
        assign(use.exports(), word, use.environment.at(word));
    } else {
        use.options.warnings.push_back(fmt::format("-x: {} is not set", quote(word)));
    }
}

void check_protocol(Use &use) {
    const std::string name = lower(use.values[0]);
    if (name != "pmi" && name != "mpich2-pmi" && name != "mpich2") {
        refuse("weftrun serves only \"pmi\", not {}", quote(use.values[0]));
    }
}

void export_listed(Environment &exports, const Use &use) {
    for (const std::string_view name : split(use.values[0], ", ")) {
        if (const auto found = use.environment.find(std::string(name));
            found != use.environment.end()) {
            exports.insert(*found);
        }
    }
}

void add_hosts(Use &use) {
    use.context.hosts += (use.context.hosts.empty() ? "" : ",") + use.values[0];
}

void choose_launcher(Use &use) {
    const std::map<std::string, std::string> programs = {{"ssh", ""},          {"rsh", "rsh"},
                                                         {"lsf", "blaunch"},   {"sge", "qrsh -inherit"},
                                                         {"pbs", "pbs_tmrsh"}, {"pbsdsh", "pbs_tmrsh"}};
    const std::string name = lower(use.values[0]);
    if (programs.contains(name)) {
        use.options.way = Way::command;
        if (use.options.launch_program.empty()) { use.options.launch_program = programs.at(name); }
    } else if (lists("slurm fork", name)) {
        use.options.way = name == "fork" ? Way::fork : Way::automatic;
    } else {
        refuse("{} is not one of ssh, rsh, slurm, lsf, sge, pbs and fork; use --launch-agent",
               quote(name));
    }
}

/// FOLDER[:nocopy][,nojobid]
void set_output_folder(Use &use) {
    OutputOptions &output = use.options.output;
    output.folder = use.values[0];
    for (;;) {
        const size_t end = output.folder.find_last_of(":,");
        const std::string word = lower(output.folder.substr(end + 1));
        if (end == std::string::npos || !lists("nocopy nojobid", word)) { return; }
        output.folder_only |= word == "nocopy";
        output.folder_has_jobs &= word != "nojobid";
        output.folder.erase(end);
    }
}

/// Open MPI 5's list of ways to show output.
void set_output(Use &use) {
    for (const std::string_view way : split(use.values[0], ",")) {
        const std::string name = lower(way.substr(0, way.find_first_of("=:")));
        if (name.starts_with("tag") || name == "rank") {
            use.options.tag_output = true;
        } else if (name.starts_with("merge")) {
            use.options.output.merges_errors = true;
        } else if (lists("dir directory file filename", name) && way.size() > name.size() + 1) {
            apply_form(use.options, use.environment, "--output-filename {}",
                       way.substr(name.size() + 1));
        } else if (!lists("timestamp raw", name)) {
            refuse("{} is not one of tag, merge and dir=FOLDER", quote(way));
        }
    }
}

void set_display(Use &use) {
    for (const std::string_view what : split(use.values[0], ",")) {
        (lower(what).starts_with("bind") ? use.options.report_bindings : use.options.display_map) =
            true;
    }
}

void set_input(Use &use) {
    if (!lists("0 none", use.values[0])) {
        refuse("only rank 0 can have it; let the others read a file");
    }
    use.options.has_input = use.values[0] == "0";
}

void set_ports(Use &use) {
    const auto ends = split(use.values[0], ":-");
    if (ends.size() != 2) { refuse("expected FIRST:LAST, found {}", quote(use.values[0])); }
    const int64_t first = number(ends[0], "a port", 1, UINT16_MAX);
    use.options.port_count = static_cast<int>(number(ends[1], "a port", first, UINT16_MAX) - first + 1);
    use.options.first_port = static_cast<int>(first);
}

/// Intel's SIZE[:LAYOUT], or an object.
void set_pin_domain(Use &use) {
    const std::string domain = lower(use.values[0].substr(0, use.values[0].find(':')));
    if (lists("omp auto", domain) || use.options.policy.binding == Binding::none) { return; }
    if (to_number(domain)) { return use.options.policy.set_mapping(":hwtcpus:pe=" + domain); }
    const std::string object = domain.starts_with("cache")
                                   ? fmt::format("l{}cache", domain.size() > 5 ? domain[5] : '3')
                                   : domain;
    use.options.policy.set_binding(object);
    if (object != "node") { use.options.policy.set_mapping(object); }
}

void set_profile(Use &use) {
    use.options.exports["WEFT_PROFILE"] =
        use.values.empty() ? "1" : std::filesystem::absolute(use.values[0]).string();
}

template <bool Options::*flag> void set_flag(Use &use) { use.options.*flag = true; }
template <std::string Options::*text> void set_text(Use &use) { use.options.*text = use.values[0]; }
template <std::string OutputOptions::*text> void set_pattern(Use &use) {
    use.options.output.*text = use.values[0];
}

constexpr Option option_table[] = {
    {"For each program:"},
    {"n np c", "N", "Start N ranks (default: fill every slot)",
     [](Use &u) { u.context.ranks = u.count(max_ranks); }},
    {"host H", "LIST", "Use these hosts: a,b:2,node[01-04]", add_hosts},
    {"hosts hostlist", "LIST", "", [](Use &u) { add_hosts(u), u.options.policy.wraps = true; }},
    {"wdir wd gwdir", "DIR", "Start in this directory",
     [](Use &u) { u.context.directory = u.values[0]; }},
    {"x", "NAME[=VALUE]", "Set a variable; before the first program, for all", export_variable},
    {"env", "NAME VALUE", "", [](Use &u) { assign(u.context.exports, u.values[0], u.values[1]); }},
    {"genv", "NAME VALUE", "", [](Use &u) { assign(u.options.exports, u.values[0], u.values[1]); }},
    {"envlist", "NAMES", "",
     [](Use &u) { export_listed(u.context.exports, u), u.context.only_exports = true; }},
    {"genvlist", "NAMES", "",
     [](Use &u) { export_listed(u.options.exports, u), u.options.only_exports = true; }},
    {"envnone", "", "", [](Use &u) { u.context.only_exports = true; }},
    {"genvnone", "", "", set_flag<&Options::only_exports>},
    {"path gpath", "FOLDERS", "",
     [](Use &u) { u.exports()["PATH"] = u.values[0] + ':' + value_of(u.environment, "PATH"); }},
    {"app configfile", "FILE", "Read the programs from a file, one on each line",
     set_text<&Options::app_file>, true},

    {"Placement:"},
    {"hostfile machinefile", "FILE", "Read hosts and their slots from a file",
     set_text<&Options::hostfile>, true},
    {"f", "FILE", "", [](Use &u) { u.options.hostfile = u.values[0], u.options.policy.wraps = true; },
     true},
    {"default-hosts", "LIST", "", set_text<&Options::default_hosts>},
    {"default-hostfile", "FILE", "", set_text<&Options::default_hostfile>},
    {"rankfile rf", "FILE", "Read each rank's host and cores from a file",
     [](Use &u) { u.options.policy.rankfile = u.values[0]; }, true},
    {"map-by", "POLICY", "slot, node, seq, OBJECT[:span] or ppr:N:OBJECT; then [:PE=n]",
     [](Use &u) { u.options.policy.set_mapping(u.values[0]); }, true},
    {"N npernode ppn", "N", "Put N ranks on each host",
     [](Use &u) { u.options.policy.per_node = u.count(max_ranks); }, true},
    {"default-per-node", "N", "",
     [](Use &u) {
         u.options.policy.default_per_node = u.values[0].starts_with("all") ? 0 : u.count(max_ranks);
     }},
    {"rank-by", "ORDER", "slot, node, fill or span",
     [](Use &u) { u.options.policy.set_ranking(u.values[0]); }, true},
    {"bind-to", "OBJECT", "none, hwthread, core, l1cache to l3cache, numa or package",
     [](Use &u) { u.options.policy.set_binding(u.values[0]); }, true},
    {"cpu-set cpu-list", "LIST", "Use only these cores of each host: 0-3,8",
     [](Use &u) { u.options.policy.cpu_set = parse_list(u.values[0], max_cpus); }, true},
    {"pin-domain", "DOMAIN", "", set_pin_domain},
    {"oversubscribe", "", "Allow more ranks than slots",
     [](Use &u) { u.options.policy.oversubscribe = true; }},
    {"report-bindings", "", "Draw the cores that each rank got", set_flag<&Options::report_bindings>},
    {"display-map", "", "Show the plan, and then run it", set_flag<&Options::display_map>},
    {"display", "WHAT", "", set_display},
    {"dry-run", "", "Show the plan, and contact no host", set_flag<&Options::dry_run>},
    {"json", "", "Show that plan as JSON", set_flag<&Options::json>},
    {"topology", "HOSTS=HWLOC", "For a dry run: an XML file or a synthetic description",
     [](Use &u) { u.options.topologies.push_back(u.values[0]); }},

    {"Running:"},
    {"launch-agent", "COMMAND", "Reach hosts with this, not with ssh or srun",
     set_text<&Options::launch_agent>},
    {"launcher bootstrap", "NAME", "", choose_launcher},
    {"launcher-exec bootstrap-exec", "FILE", "",
     [](Use &u) { u.options.launch_program = for_shell(u.values[0]); }},
    {"bootstrap-exec-args", "ARGUMENTS", "", set_text<&Options::launch_arguments>},
    {"port-range", "FIRST:LAST", "", set_ports},
    {"launch-timeout", "SECONDS", "How long a host has to answer (default: 60)",
     [](Use &u) { u.options.launch_seconds = u.count(INT32_MAX); }},
    {"timeout", "SECONDS", "Then report who waits for whom, and end the job",
     [](Use &u) { u.options.timeout_seconds = u.count(INT32_MAX); }},
    {"keep-going", "", "Do not end the job when a rank fails", set_flag<&Options::keep_going>},
    {"with-ft", "ulfm", "", [](Use &u) { u.options.keep_going = !is_false(u.values[0]); }},
    {"profile", "[FILE]", "Show where the time went; FILE ends in .json or .html", set_profile},
    {"tag-output prepend-rank l", "", "Start each line of output with its rank",
     set_flag<&Options::tag_output>},
    {"prepend-pattern", "PATTERN", "", set_pattern<&OutputOptions::tag_pattern>},
    {"output-filename", "FOLDER", "Also write each rank's output to files", set_output_folder},
    {"outfile-pattern", "PATTERN", "", set_pattern<&OutputOptions::out_pattern>},
    {"errfile-pattern", "PATTERN", "", set_pattern<&OutputOptions::err_pattern>},
    {"merge-stderr-to-stdout", "", "", [](Use &u) { u.options.output.merges_errors = true; }},
    {"output", "WAYS", "", set_output},
    {"stdin", "RANK", "", set_input},
    {"replace-mpi", "", "Run a program built for another MPI on Weft", set_flag<&Options::replace_mpi>},
    {"mca gmca", "NAME VALUE", "Give a setting by Open MPI's name: btl, grpcomm, coll...",
     [](Use &u) { apply_mca(u.options, u.environment, u.values[0], u.values[1]); }},
    {"comm", "pmi", "", check_protocol},
    {"help h", "", "Show this text", set_flag<&Options::help>},
    {"version V", "", "Show the version", set_flag<&Options::version>},
};

} // namespace

std::span<const Option> own_options() { return option_table; }

} // namespace weft::run
