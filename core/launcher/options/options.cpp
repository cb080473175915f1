// Launchers' options have long names after one dash, take two values, and repeat for each program.
// General parsers allow none of that, so a table and a loop do it here.
#include "options/options.hpp"

#include <algorithm>
#include <filesystem>

#include "options/foreign.hpp"
#include "options/table.hpp"
#include "plan/user_files.hpp"

namespace weft::run {
namespace {

using Argument = Words::const_iterator;
using Given = std::map<const Option *, Words>;

/// Takes the values that follow an option, after any that it has behind an equals sign.
void take_values(Words &values, std::string_view wanted, Argument &next, Argument end) {
    if (wanted == "[FILE]") {
        const std::string word = next == end ? "" : lower(*next);
        if (values.empty() &&
            lists(".json .html .htm .txt .csv", std::filesystem::path(word).extension().string())) {
            values.push_back(*next++);
        }
        return;
    }
    const size_t count = split(wanted, " ").size();
    while (values.size() < count && next != end) {
        values.push_back(*next++);
        // Hydra also takes NAME=VALUE.
        if (const size_t equals = values[0].find('=');
            wanted == "NAME VALUE" && values.size() == 1 && equals != std::string::npos) {
            values = {values[0].substr(0, equals), values[0].substr(equals + 1)};
        }
    }
    if (values.size() != count || (count > 0 && values[0].empty())) {
        refuse("takes {}", count == 0 ? "no value" : wanted);
    }
}

void parse_option(Use use, Argument &next, Argument end, Given &earlier);

void apply_words(Options &options, const Environment &environment, const Words &words) {
    Context context;
    Given none;
    for (auto next = words.begin(); next != words.end();) {
        parse_option({options, context, environment, {}}, next, words.end(), none);
    }
}

Words fill_in(std::string_view form, const Words &values) {
    Words words;
    for (const std::string_view word : split(form, " ")) {
        const size_t place = word.find("{}");
        words.emplace_back(word);
        if (place != word.npos) { words.back().replace(place, 2, values.at(0)); }
    }
    if (values.size() > 1) { words.insert(words.end(), values.begin(), values.end()); }
    return words;
}

/// Applies the option at `next`, and moves past it and its values.
void parse_option(Use use, Argument &next, Argument end, Given &earlier) {
    const std::string_view word = *next++;
    const std::string_view name = word.substr(0, word.find('='));
    const std::string_view bare = name.substr(name.starts_with("--") ? 2 : 1);
    const auto own = own_options();
    const auto option =
        std::ranges::find_if(own, [&](const Option &o) { return o.apply && lists(o.names, bare); });
    const ForeignOption *foreign = option == own.end() ? find_foreign_option(bare) : nullptr;
    if (option == own.end() && !foreign) {
        refuse("unknown option {}; see weftrun --help", quote(name));
    }
    if (foreign && foreign->fate == ForeignOption::refused) {
        refuse("{} is not supported; {}", name, foreign->text);
    }

    if (name != word) { use.values.emplace_back(word.substr(name.size() + 1)); }
    try {
        constexpr std::string_view counted[] = {"", "VALUE", "NAME VALUE"};
        take_values(use.values, foreign ? counted[foreign->values] : option->values, next, end);
    } catch (const Refusal &refusal) { refuse("{} {}", name, refusal.what()); }
    if (!foreign && option->single &&
        earlier.try_emplace(&*option, use.values).first->second != use.values) {
        refuse("{} is for the whole job, and is given as both {} and {}", name,
               quote(earlier[&*option][0]), quote(use.values[0]));
    }
    try {
        if (!foreign) { return option->apply(use); }
        const Words words = fill_in(foreign->text, use.values);
        Given none;
        for (auto at = words.begin(); foreign->fate == ForeignOption::works && at != words.end();) {
            parse_option({use.options, use.context, use.environment, {}}, at, words.end(), none);
        }
    } catch (const Refusal &refusal) { refuse("{}: {}", name, refusal.what()); }
}

/// Adds the programs that colons separate, each starting from `common`. Returns a last part that has
/// none.
std::optional<Context> parse_programs(Options &options, const Environment &environment,
                                      const Words &words, const Context &common, Given &earlier) {
    const auto end = words.end();
    for (auto next = words.begin();; ++next) {
        Context context = common;
        context.hosts.clear();
        while (next != end && next->starts_with('-') && *next != "--") {
            parse_option({options, context, environment, {}}, next, end, earlier);
        }
        if (context.hosts.empty()) { context.hosts = common.hosts; }
        if (next != end && *next == "--") { ++next; }
        for (; next != end && *next != ":"; ++next) {
            context.argv.push_back(*next == "\\:" ? ":" : *next);
        }
        if (context.argv.empty() && next == end) { return context; }
        if (context.argv.empty()) { refuse("no program to run; see weftrun --help"); }
        if (context.argv[0].starts_with("\u2013") || context.argv[0].starts_with("\u2014")) {
            refuse("{} starts with a dash of typesetting; type - in its place", quote(context.argv[0]));
        }
        options.contexts.push_back(std::move(context));
        if (next == end) { return {}; }
    }
}

void parse_app_file(Options &options, const Environment &environment, Context common, Given &earlier) {
    const std::string path = options.app_file;
    common.is_in_file = true;
    for_each_command(read_user_file(path), path, [&](const Words &words) {
        // A line may have only options for the whole job.
        const auto rest = parse_programs(options, environment, words, common, earlier);
        if (rest && rest->ranks != common.ranks) {
            refuse("no program follows {}", quote(words.back()));
        }
        if (rest) { common = *rest; }
    });
    if (options.contexts.empty()) { refuse("{} names no program", path); }
}

/// What depends on several options, in whichever order they came.
void conclude(Options &options) {
    // Intel's scripts often give its launcher's variables by -genv.
    Environment exported = options.exports;
    std::erase_if(exported, [](const auto &entry) { return !entry.first.starts_with("I_MPI_"); });
    apply_foreign_variables(options, exported);
    if (options.hostfile.empty() && options.contexts[0].hosts.empty()) {
        options.contexts[0].hosts = options.default_hosts;
    }
    options.policy.conclude();
    if (options.first_port > 0) {
        const int last = options.port_count > 0
                             ? std::min(options.first_port + options.port_count - 1, UINT16_MAX)
                             : UINT16_MAX;
        options.exports.emplace("WEFT_TRANSPORT_TCP_PORTS",
                                fmt::format("{}-{}", options.first_port, last));
    }
    // Slurm sets Hydra's variables to its own srun and its options.
    const bool is_srun =
        options.launch_program.ends_with("srun") || options.launch_arguments.starts_with("--");
    if (options.launch_agent.empty() && !is_srun &&
        !(options.launch_program + options.launch_arguments).empty()) {
        options.launch_agent = options.launch_program.empty() ? "ssh" : options.launch_program;
    }
    if (!options.launch_agent.empty() && !is_srun && !options.launch_arguments.empty()) {
        options.launch_agent += ' ' + options.launch_arguments;
    }
    if (!options.dry_run && (options.json || !options.topologies.empty())) {
        refuse("{} goes with --dry-run", options.json ? "--json" : "--topology");
    }
}

} // namespace

void apply_form(Options &options, const Environment &environment, std::string_view form,
                std::string_view value) {
    apply_words(options, environment, fill_in(form, {std::string(value)}));
}

Options parse_options(const Words &arguments, const Environment &environment) {
    Options options;
    Given earlier;
    apply_foreign_variables(options, environment);
    const std::optional<Context> rest = parse_programs(options, environment, arguments, {}, earlier);
    if (options.help || options.version) { return options; }
    if (!options.app_file.empty()) {
        if (!options.contexts.empty()) {
            refuse("--app gives the programs, so {} cannot follow", quote(options.contexts[0].argv[0]));
        }
        parse_app_file(options, environment, *rest, earlier);
    } else if (rest) {
        refuse("no program to run; see weftrun --help");
    }
    conclude(options);
    return options;
}

std::string usage() {
    std::string text =
        "Usage: weftrun [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
        "Starts a parallel job. Every option takes one dash or two.\n";
    for (const Option &option : own_options()) {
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
