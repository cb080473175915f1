#include "options.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>
#include <weft/plugin/transport.h>

#include <CLI/CLI.hpp>
#include <filesystem>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "coll/operations.hpp"

namespace conform {
namespace {

std::string shell_word(const std::string &text) {
    const auto plain = [](unsigned char c) { return std::isalnum(c) || std::strchr("_-+=/.,:", c); };
    if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) { return text; }
    std::string word = "'";
    for (const char letter : text) { word += letter == '\'' ? "'\\''" : std::string(1, letter); }
    return word + "'";
}

void add_role(CLI::App &app, Role &role) {
    CLI::App *hidden = app.add_option_group("");
    hidden->add_option("--as-rule", role.rule);
    hidden->add_option("--as-kind", role.kind);
    hidden->add_option("--as-trial", role.trial);
    hidden->add_option("--as-rank", role.rank);
    hidden->add_option("--as-ranks", role.ranks);
    hidden->add_option("--as-scope", role.scope);
    hidden->add_option("--as-job", role.job);
    hidden->add_option("--as-earlier", role.earlier);
}

} // namespace

bool Options::selects(const std::string &rule) const {
    bool included = std::all_of(filter.begin(), filter.end(),
                                [](const std::string &pattern) { return pattern.starts_with('^'); });
    for (const std::string &pattern : filter) {
        const bool excludes = pattern.starts_with('^');
        if (fnmatch(pattern.c_str() + (excludes ? 1 : 0), rule.c_str(), FNM_CASEFOLD) != 0) {
            continue;
        }
        if (excludes) { return false; }
        included = true;
    }
    return included;
}

std::vector<std::string> Options::shared_arguments() const {
    std::vector<std::string> words{fmt::format("--seed={}", seed)};
    if (salt != 0) { words.push_back(fmt::format("--salt={}", salt)); }
    if (impairment) {
        words.push_back(fmt::format("--loss={}", impairment->percent));
        words.push_back(fmt::format("--delay={}", impairment->milliseconds));
    }
    if (quick) { words.emplace_back("--quick"); }
    if (timeout != 1) { words.push_back(fmt::format("--timeout={}", timeout)); }
    if (exhaustive) { words.emplace_back("--exhaustive"); }
    if (devices != std::vector<uint32_t>{0}) {
        words.push_back(fmt::format("--device={},{}", devices.front(), devices.back()));
    }
    for (const std::string &setting : peer_settings) { words.push_back("--peer-env=" + setting); }
    if (!operations.empty()) { words.push_back("--operations=" + weft::join(operations, ",")); }
    if (!hosts.empty()) { words.push_back("--hosts=" + weft::join(hosts, ",")); }
    words.push_back(std::filesystem::absolute(plugin));
    return words;
}

std::vector<std::string> Options::arguments_for(const Role &part) const {
    std::vector<std::string> words = shared_arguments();
    words.insert(words.end(),
                 {"--as-rule=" + part.rule, fmt::format("--as-kind={}", part.kind),
                  fmt::format("--as-trial={}", part.trial), fmt::format("--as-rank={}", part.rank),
                  fmt::format("--as-ranks={}", part.ranks), fmt::format("--as-scope={}", part.scope),
                  fmt::format("--as-job={}", part.job)});
    if (!part.earlier.empty()) { words.push_back("--as-earlier=" + part.earlier); }
    return words;
}

std::string Options::command_for(const std::string &rule, const Secrets &secrets) const {
    const auto is_secret = [&](const std::string &setting) {
        return secrets.contains(setting.substr(0, setting.find('=')));
    };
    Options shown = *this;
    std::erase_if(shown.peer_settings, is_secret);
    std::vector<std::string> words;
    for (char **entry = environ; *entry != nullptr; ++entry) {
        const std::string text = *entry;
        const size_t equals = text.find('=');
        if (text.starts_with("WEFT_") && equals != text.npos && !is_secret(text)) {
            words.push_back(text.substr(0, equals + 1) + shell_word(text.substr(equals + 1)));
        }
    }
    words.insert(words.end(), {shell_word(program_invocation_name), "--filter=" + rule});
    if (scope != 0) {
        words.push_back(fmt::format("--scope={}", scope == WEFT_SCOPE_PROCESS ? "process"
                                                  : scope == WEFT_SCOPE_HOST  ? "host"
                                                                              : "network"));
    }
    for (const std::string &word : shown.shared_arguments()) { words.push_back(shell_word(word)); }
    if (!launcher.empty()) { words.emplace_back("--"); }
    for (const std::string &word : launcher) { words.push_back(shell_word(word)); }
    return weft::join(words, " ");
}

Options parse_options(int argc, char **argv) {
    Options options;
    CLI::App app("Checks a Weft plugin against the rules of the plugin ABI.", "weft-conform");
    app.footer("After --, a command that starts a job for a modex plugin: -- srun --mpi=pmix -n 4\n"
               "The plugin's parameters come from the environment, as in a job.\n"
               "Exit status: 0 conforms, 1 does not, 2 not a plugin or bad usage, 77 not tested.");
    app.set_version_flag("--version", "weft-conform " CONFORM_VERSION);
    const auto add_list = [&](const char *name, auto &values, const char *help) {
        return app.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
    };
    const std::map<std::string, uint32_t> scopes{
        {"process", WEFT_SCOPE_PROCESS}, {"host", WEFT_SCOPE_HOST}, {"network", WEFT_SCOPE_NETWORK}};
    std::string scope;
    Impairment impairment;

    app.add_option("PLUGIN", options.plugin, "The file, weft_<kind>_<name>.so");
    app.add_flag("--list", options.list, "List the rules and exit");
    add_list("--filter", options.filter, "Rules to check or, after ^, to omit: 'T-BULK-*,^*-ONCE'");
    const CLI::Option *seed =
        app.add_option("--seed", options.seed, "Varies the data, sizes, timing and `random` (1)");
    const CLI::Option *salt =
        app.add_option("--salt", options.salt, "Varies `random` alone (new each run without --seed)");
    app.add_option("--timeout", options.timeout, "Multiplies the 10 s after which a wait is a hang")
        ->check(CLI::Range(0.01, 1000.0).description(""))
        ->type_name("FACTOR");
    app.add_flag("--json", options.json, "Print the report as JSON");
    app.add_option("--junit", options.junit, "Also write the report as JUnit XML")->type_name("FILE");
    app.add_option("--report", options.report, "Also write adapters, versions and results, to send on")
        ->type_name("FILE");
    CLI::Option *hosts =
        add_list("--hosts", options.hosts, "Run the ranks on these hosts, through weftrun");
    app.add_option("--scope", scope, "Transport: test only this scope")->check(CLI::IsMember(scopes));
    add_list("--device", options.devices, "Transport: the device's index; A,B gives the peers B");
    app.add_option("--peer-env", options.peer_settings, "Transport: a variable for all ranks but 0")
        ->allow_extra_args(false)
        ->type_name("NAME=VALUE")
        ->check([](const std::string &text) { return text.find('=') == text.npos ? "no `=`" : ""; });
    const CLI::Option *loss =
        app.add_option("--loss", impairment.percent, "Transport: all rules lose so many packets")
            ->transform([](const std::string &text) {
                return text.substr(0, text.size() - text.ends_with('%'));
            })
            ->check(CLI::Range(0.0, 50.0).description(""))
            ->type_name("PERCENT")
            ->excludes(hosts);
    const CLI::Option *delay = app.add_option("--delay", impairment.milliseconds,
                                              "Transport: all rules delay packets (1 with --loss)")
                                   ->check(CLI::Range(0.0, 1000.0).description(""))
                                   ->type_name("MILLISECONDS")
                                   ->excludes(hosts);
    CLI::Option *exhaustive = app.add_flag("--exhaustive", options.exhaustive,
                                           "Transport: send every size, however long it takes");
    app.add_flag("--quick", options.quick, "Transport: leave out the long run, crowd, pause and loss")
        ->excludes(exhaustive);
    add_list("--operations", options.operations, "Collectives: test only these, such as bcast,scan")
        ->check(CLI::IsMember(std::vector<std::string>(operation_names.begin(), operation_names.end()))
                    .description(""));
    add_role(app, options.role);

    char **end = std::find(argv, argv + argc, std::string_view("--"));
    options.launcher.assign(std::min(end + 1, argv + argc), argv + argc);
    try {
        app.parse(static_cast<int>(end - argv), argv);
        if (options.plugin.empty() && !options.list) { throw CLI::RequiredError("PLUGIN"); }
    } catch (const CLI::ParseError &error) { std::exit(app.exit(error) == 0 ? conforms : unusable); }
    if (!scope.empty()) { options.scope = scopes.at(scope); }
    if (!*loss) { impairment.percent = 0; }
    if (*loss || *delay) { options.impairment = impairment; }
    // A plugin may name its sockets by `random`, and two plain runs side by side must not collide.
    if (!*seed && !*salt) { options.salt = weft::random_number(); }
    return options;
}

} // namespace conform
