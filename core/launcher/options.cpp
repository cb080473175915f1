// Launchers' options have long names after one dash, take two values, and repeat for each program.
// General parsers allow none of that, so a table and a loop do it here.
#include "options.hpp"

#include <algorithm>

#include "plan/node_list.hpp"

namespace weft::run {
namespace {

/// One use of an option.
struct Use {
    Options &options;
    Context &context;
    const Environment &environment;
    Words values;

    [[nodiscard]] int count(int most) const {
        return static_cast<int>(number(values[0], "the value", 1, most));
    }

    /// Before the first program, it is for them all.
    Environment &exports() { return options.contexts.empty() ? options.exports : context.exports; }
};

struct Option {
    std::string_view names; ///< The first is the one that help shows. Without `apply`, a heading.
    std::string_view values{};
    std::string_view help{}; ///< Empty for those that only other launchers' scripts need.
    void (*apply)(Use &) = nullptr;
    bool single = false; ///< A job has one value, so a second must not replace it unseen.
};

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

template <bool Options::*flag> void set_flag(Use &use) { use.options.*flag = true; }

constexpr Option option_table[] = {
    {"For each program:"},
    {"n np c", "N", "Start N ranks (default: fill every slot)",
     [](Use &u) { u.context.ranks = u.count(max_ranks); }},
    {"host H hosts", "LIST", "Use these hosts: a,b:2,node[01-04]",
     [](Use &u) { u.context.hosts += (u.context.hosts.empty() ? "" : ",") + u.values[0]; }},
    {"wdir wd", "DIR", "Start in this directory", [](Use &u) { u.context.directory = u.values[0]; }},
    {"x", "NAME[=VALUE]", "Set a variable; before the first program, for all", export_variable},
    {"env", "NAME VALUE", "", [](Use &u) { assign(u.context.exports, u.values[0], u.values[1]); }},
    {"genv", "NAME VALUE", "", [](Use &u) { assign(u.options.exports, u.values[0], u.values[1]); }},

    {"Placement:"},
    {"hostfile machinefile f", "FILE", "Read hosts and their slots from a file",
     [](Use &u) { u.options.hostfile = u.values[0]; }, true},
    {"map-by", "POLICY", "slot, node, OBJECT[:span] or ppr:N:OBJECT; then [:PE=n]",
     [](Use &u) { u.options.policy.set_mapping(u.values[0]); }, true},
    {"N npernode ppn", "N", "Put N ranks on each host",
     [](Use &u) { u.options.per_node = u.count(max_ranks); }, true},
    {"rank-by", "ORDER", "slot, node, fill or span",
     [](Use &u) { u.options.policy.set_ranking(u.values[0]); }, true},
    {"bind-to", "OBJECT", "none, hwthread, core, l1cache to l3cache, numa or package",
     [](Use &u) { u.options.policy.set_binding(u.values[0]); }, true},
    {"oversubscribe", "", "Allow more ranks than slots",
     [](Use &u) { u.options.policy.oversubscribe = true; }},
    {"report-bindings", "", "Draw the cores that each rank got", set_flag<&Options::report_bindings>},
    {"dry-run", "", "Show the plan, and contact no host", set_flag<&Options::dry_run>},
    {"json", "", "Show that plan as JSON", set_flag<&Options::json>},
    {"topology", "HOSTS=HWLOC", "For a dry run: an XML file or a synthetic description",
     [](Use &u) { u.options.topologies.push_back(u.values[0]); }},
    {"hetero-nodes", "", "", [](Use &) {}},

    {"Running:"},
    {"launch-agent", "COMMAND", "Reach hosts with this, not with ssh or srun",
     [](Use &u) { u.options.launch_agent = u.values[0]; }},
    {"launch-timeout", "SECONDS", "How long a host has to answer (default: 60)",
     [](Use &u) { u.options.launch_seconds = u.count(INT32_MAX); }},
    {"timeout", "SECONDS", "Then report who waits for whom, and end the job",
     [](Use &u) { u.options.timeout_seconds = u.count(INT32_MAX); }},
    {"keep-going", "", "Do not end the job when a rank fails", set_flag<&Options::keep_going>},
    {"tag-output prepend-rank l", "", "Start each line of output with its rank",
     set_flag<&Options::tag_output>},
    {"replace-mpi", "", "Run a program built for MPICH or Intel MPI on Weft",
     set_flag<&Options::replace_mpi>},
    {"mca gmca", "NAME VALUE", "Give a setting by Open MPI's name: btl, grpcomm, coll...",
     [](Use &u) { apply_mca(u.options, u.values[0], u.values[1]); }},
    {"comm", "pmi", "", check_protocol},
    {"allow-run-as-root", "", "", [](Use &) {}},
    {"help h", "", "Show this text", set_flag<&Options::help>},
    {"version V", "", "Show the version", set_flag<&Options::version>},
};

const Option &find_option(std::string_view word) {
    const std::string_view name = word.substr(word.starts_with("--") ? 2 : 1);
    for (const Option &option : option_table) {
        const auto names = split(option.names, " ");
        if (option.apply && std::find(names.begin(), names.end(), name) != names.end()) {
            return option;
        }
    }
    refuse("unknown option {}; see weftrun --help", quote(word));
}

using Argument = Words::const_iterator;

/// Applies the option at `next`, and moves past it and its values.
void parse_option(Use use, Argument &next, Argument end, std::map<const Option *, Words> &earlier) {
    const std::string_view word = *next++;
    const std::string_view name = word.substr(0, word.find('='));
    const Option &option = find_option(name);
    const size_t wanted = split(option.values, " ").size();
    if (name != word) { use.values.emplace_back(word.substr(name.size() + 1)); }
    while (use.values.size() < wanted && next != end) { use.values.push_back(*next++); }
    if (use.values.size() != wanted || (wanted > 0 && use.values[0].empty())) {
        refuse("{} takes {}", name, wanted == 0 ? "no value" : option.values);
    }
    if (option.single && earlier.try_emplace(&option, use.values).first->second != use.values) {
        refuse("{} is for the whole job, and is given as both {} and {}", name,
               quote(earlier[&option][0]), quote(use.values[0]));
    }
    try {
        option.apply(use);
    } catch (const Refusal &refusal) { refuse("{}: {}", name, refusal.what()); }
}

} // namespace

Options parse_options(const Words &arguments, const Environment &environment) {
    Options options;
    std::map<const Option *, Words> earlier;
    const auto end = arguments.end();
    for (auto next = arguments.begin();; ++next) {
        Context context;
        while (next != end && next->starts_with('-') && *next != "--") {
            parse_option({options, context, environment, {}}, next, end, earlier);
        }
        if (options.help || options.version) { return options; }
        if (next != end && *next == "--") { ++next; }
        for (; next != end && *next != ":"; ++next) {
            context.argv.push_back(*next == "\\:" ? ":" : *next);
        }
        if (context.argv.empty()) { refuse("no program to run; see weftrun --help"); }
        options.contexts.push_back(std::move(context));
        if (next == end) { break; }
    }
    if (options.per_node > 0) { options.policy.set_per_node(options.per_node); }
    if (!options.dry_run && (options.json || !options.topologies.empty())) {
        refuse("{} goes with --dry-run", options.json ? "--json" : "--topology");
    }
    return options;
}

std::string usage() {
    std::string text =
        "Usage: weftrun [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
        "Starts a parallel job. Every option takes one dash or two.\n";
    for (const Option &option : option_table) {
        if (!option.apply) { text += fmt::format("\n{}\n", option.names); }
        if (option.help.empty()) { continue; }
        const std::string_view name = split(option.names, " ")[0];
        const std::string form =
            fmt::format("{}{} {}", name.size() > 1 ? "--" : "-", name, option.values);
        text += fmt::format("  {:26}{}\n", form, option.help);
    }
    return text + "\nSIGUSR1 or Ctrl-\\ reports what the ranks wait for. See weftrun(1) for more.\n";
}

} // namespace weft::run
