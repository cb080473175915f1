// The rules of plugin.h, which hold for every kind.
#include <dlfcn.h>

#include <sys/mman.h>
#include <unistd.h>
#include <weft/plugin/ext/rma.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <set>
#include <weft/kit/fd.hpp>

#include "base/text.hpp"
#include "base/values.hpp"
#include "linkage.hpp"
#include "rank.hpp"
#include "rule.hpp"

namespace conform {
namespace {

namespace fs = std::filesystem;

bool spelt_with(std::string_view word, std::string_view letters) {
    return !word.empty() && word.find_first_not_of(letters) == word.npos;
}

void check_descriptor(Rank &rank) {
    const weft_plugin &plugin = rank.library().descriptor();
    const std::string name = plugin.name;
    rank.require(spelt_with(name, "abcdefghijklmnopqrstuvwxyz0123456789") && name.size() <= 31,
                 "a name of 1 to 31 lower-case letters and digits", name);
    const std::string file = fmt::format("weft_{}_{}.so", weft::kind_name(plugin.kind), name);
    const std::string actual = fs::path(rank.options.plugin).filename();
    rank.require(actual == file, "the file to be named " + file, actual);
    rank.require(*plugin.version != '\0', "a version", "an empty one");
    rank.require(plugin.priority >= 0 && plugin.priority <= 1000, "a priority from 0 to 1000",
                 std::to_string(plugin.priority));
}

void check_exports(Rank &rank) {
    // Linkers and sanitizers add these of their own accord.
    const std::set<std::string> allowed{"weft_plugin_v1", "_init", "_fini",
                                        "_edata",         "_end",  "__bss_start"};
    std::vector<std::string> names = Linkage(rank.options.plugin).exports;
    std::erase_if(names, [&](const std::string &name) {
        return allowed.contains(name) || name.starts_with("__odr_asan");
    });
    const size_t count = names.size();
    names.resize(std::min<size_t>(count, 5));
    rank.require(count == 0, "no exported symbol but weft_plugin_v1 (link with plugin.map)",
                 fmt::format("{} more, such as {}", count, weft::join(names)));
}

void check_imports(Rank &rank) {
    const Linkage linkage(rank.options.plugin);
    void *const handle = dlopen(rank.options.plugin.c_str(), RTLD_LAZY | RTLD_LOCAL);
    for (const std::string &name : linkage.imports) {
        rank.require(!name.starts_with("weft_"), "no import from libweft", name);
        // This program's libraries would hide the gap, and a job's may not.
        const bool borrowed = handle != nullptr && dlsym(handle, name.c_str()) == nullptr &&
                              dlsym(RTLD_DEFAULT, name.c_str()) != nullptr;
        rank.require(!borrowed, "every import from a library that it names (link with -z defs)", name);
    }
    for (const std::string &name : linkage.libraries) {
        rank.require(!name.starts_with("libweft."), "no dependency on libweft", name);
    }
}

void check_parameters(Rank &rank) {
    std::set<std::string> names{"PRIORITY"};
    for (const weft_parameter &parameter : rank.library().parameters()) {
        const std::string name = parameter.name;
        rank.require(spelt_with(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"),
                     "names of capitals, digits and underscores", name);
        rank.require(names.insert(name).second, "names that differ, and none called PRIORITY", name);
        rank.require(*parameter.help != '\0', "help for " + name, "none");
        rank.require(parameter.type <= WEFT_PARAMETER_SECRET, "a known type for " + name,
                     std::to_string(parameter.type));
        try {
            weft::parse_value(parameter, name, parameter.default_value);
        } catch (const std::exception &error) {
            rank.fail("a valid default for " + name, error.what());
        }
    }
}

void check_silence(Rank &rank) {
    const weft::kit::Fd capture(weft::kit::check(memfd_create("output", MFD_CLOEXEC), "memfd_create"));
    dup2(capture.get(), STDOUT_FILENO);
    dup2(capture.get(), STDERR_FILENO);
    setenv("WEFT_LOG", "none", 1);
    kind_of(rank.kind).exercise(rank, [] {});
    std::fflush(nullptr);

    std::string text(200, '\0');
    text.resize(weft::kit::check(pread(capture.get(), text.data(), text.size(), 0), "read"));
    rank.require(text.empty(), "nothing on standard output or error; use `log`",
                 fmt::format("{:?}", text));
}

std::vector<sighandler_t> signal_handlers() {
    std::vector<sighandler_t> handlers;
    for (int signal = 0; signal < NSIG; ++signal) {
        struct sigaction action{};
        sigaction(signal, nullptr, &action);
        handlers.push_back(action.sa_handler);
    }
    return handlers;
}

void check_signals(Rank &rank) {
    const std::vector<sighandler_t> before = signal_handlers();
    const auto compare = [&] {
        const std::vector<sighandler_t> now = signal_handlers();
        for (int signal = 1; signal < NSIG; ++signal) {
            rank.require(now[signal] == before[signal], "each signal's action to stay as it was",
                         fmt::format("a new one for signal {} ({})", signal, strsignal(signal)));
        }
    };
    kind_of(rank.kind).exercise(rank, compare);
    compare();
}

/// Counts the process's threads, and its descriptors by what they refer to.
std::map<std::string, int> resources() {
    std::map<std::string, int> counts;
    counts["thread"] = static_cast<int>(std::distance(fs::directory_iterator("/proc/self/task"), {}));
    for (const auto &entry : fs::directory_iterator("/proc/self/fd")) {
        std::error_code closed;
        std::string target = fs::read_symlink(entry, closed);
        std::erase_if(target, [](unsigned char letter) { return std::isdigit(letter); });
        ++counts["descriptor of " + target];
    }
    return counts;
}

void require_no_more(Rank &rank, std::map<std::string, int> before, std::string_view after) {
    // A thread that has been joined stays listed for a moment.
    for (int turn = 0; turn < 1000 && resources()["thread"] > before["thread"]; ++turn) {
        rank.still_going();
        usleep(1000);
    }
    for (const auto &[what, count] : resources()) {
        rank.require(count <= before[what], fmt::format("nothing left after {}", after),
                     fmt::format("{} x {}", count - before[what], what));
    }
}

void check_reopening(Rank &rank) {
    // The first round is free: a library that the plugin uses may set itself up for good.
    const Exercise cycle = kind_of(rank.kind).cycle;
    cycle(rank, [] {});
    const std::map<std::string, int> before = resources();
    const Suspicion reopening(rank, rank.rule);
    for (int round = 0; round < 4; ++round) {
        cycle(rank, [] {});
    }
    require_no_more(rank, before, "four more rounds of `open` and `close`");
}

void check_leftovers(Rank &rank) {
    const std::map<std::string, int> before = resources();
    kind_of(rank.kind).exercise(rank, [] {});
    require_no_more(rank, before, "`close`");
}

weft_extension_function extension_of(const weft::Library &library) {
    switch (library.descriptor().kind) {
    case WEFT_KIND_TRANSPORT: return library.ops<weft_transport_ops>().extension;
    case WEFT_KIND_MODEX: return library.ops<weft_modex_ops>().extension;
    default: return library.ops<weft_coll_ops>().extension;
    }
}

void check_extension(Rank &rank) {
    const weft_extension_function extension = extension_of(rank.library());
    // To the host, that is NULL for every name. The ranks still have to meet.
    if (extension == nullptr) {
        return kind_of(rank.kind).exercise(rank, [] {});
    }
    const auto ask = [&](std::string name) {
        rank.expect(fmt::format("`extension` to return for {:?}", name));
        const void *table = extension(name.c_str());
        std::fill(name.begin(), name.end(), 'x');
        return table;
    };
    const void *const first = ask(WEFT_RMA_EXTENSION);
    const auto compare = [&] {
        // Most are what a careless comparison takes for a name that exists.
        for (const char *name :
             {"", "rma", "rma/", "rma/0", "rma/1000", "rma/1x", "RMA/1", "no-such/1"}) {
            rank.require(ask(name) == nullptr, fmt::format("NULL for the unknown name {:?}", name),
                         "a table");
        }
        rank.require(ask(WEFT_RMA_EXTENSION) == first,
                     "the same answer for " WEFT_RMA_EXTENSION " before, during and after use",
                     "another");
    };
    compare();
    kind_of(rank.kind).exercise(rank, compare);
    compare();
}

std::vector<std::string> functions_not_offered(const weft::Library &library) {
    std::vector<std::string> names;
    const auto look = [&](auto *function, const char *name) {
        if (function == nullptr) { names.emplace_back(name); }
    };
    if (library.descriptor().kind == WEFT_KIND_TRANSPORT) {
        const auto ops = library.ops<weft_transport_ops>();
        look(ops.reach, "reach");
        look(ops.arm, "arm");
        look(ops.expose, "expose");
        look(ops.get, "get");
        look(ops.put, "put");
        look(ops.register_memory, "register_memory");
    } else if (library.descriptor().kind == WEFT_KIND_MODEX) {
        look(library.ops<weft_modex_ops>().abort, "abort");
        look(library.ops<weft_modex_ops>().spawn, "spawn");
    } else {
        look(library.ops<weft_coll_ops>().arm, "arm");
    }
    return names;
}

void survey_parameters(Rank &rank) {
    const weft_plugin &plugin = rank.library().descriptor();
    const std::string prefix = weft::variable_prefix(weft::kind_name(plugin.kind), plugin.name);
    for (const weft_parameter &parameter : rank.library().parameters()) {
        std::string value = "(not valid)"; // The plugin's first `open` says why.
        try {
            value = weft::Settings(library_folder()).resolve(prefix, parameter).text;
        } catch (const std::exception &) {} // NOLINT(bugprone-empty-catch)
        const char *sort = parameter.type == WEFT_PARAMETER_SECRET ? "secret" : "parameter";
        rank.fact(fmt::format("{} {}{}", sort, prefix, parameter.name), value);
    }
}

} // namespace

void survey_file(Rank &rank) {
    try {
        rank.library();
    } catch (const std::exception &error) { rank.untested(error.what()); }
    const weft_plugin &plugin = rank.library().descriptor();
    rank.fact("kind-number", std::to_string(plugin.kind));
    rank.fact("kind", weft::kind_name(plugin.kind));
    rank.fact("name", plugin.name);
    rank.fact("version", plugin.version);
    rank.fact("protocol", std::to_string(plugin.protocol));
    rank.fact("lacks", weft::join(functions_not_offered(rank.library())));

    survey_parameters(rank);

    const Linkage linkage(rank.options.plugin);
    std::vector<std::string> needs{fmt::format("plugin ABI {}.{}", WEFT_ABI_MAJOR, plugin.abi_minor)};
    needs.insert(needs.end(), linkage.versions.begin(), linkage.versions.end());
    needs.insert(needs.end(), linkage.libraries.begin(), linkage.libraries.end());
    rank.fact("needs", weft::join(needs));
}

const Kind &kind_of(int kind) {
    return kind == WEFT_KIND_TRANSPORT ? transport_kind()
           : kind == WEFT_KIND_MODEX   ? modex_kind()
                                       : coll_kind();
}

Rules rules_for(int kind) {
    const Kind &own = kind_of(kind);
    const auto as = [](Trial where, void (*play)(Rank &)) {
        where.play = play;
        return where;
    };
    std::vector reopening{as(own.repeated, check_reopening)};
    // Under its launcher a modex opens only once.
    if (kind == WEFT_KIND_MODEX) { reopening.push_back(as(own.ordinary, check_leftovers)); }
    Rules rules{
        {"P-DESCRIPTOR",
         "the descriptor is complete and matches the file's name",
         {{check_descriptor}}},
        {"P-EXPORT", "only the descriptor is exported", {{check_exports}}},
        {"P-IMPORT", "nothing is imported from libweft", {{check_imports}}},
        {"P-PARAMETERS", "parameters have names, help and valid defaults", {{check_parameters}}},
        {"P-REASON", "a refusal comes with its reason", {own.reasons}},
        {"P-REOPEN", "opening and closing leaks no descriptor or thread", reopening},
        {"P-SILENT", "nothing is printed", {as(own.ordinary, check_silence)}},
        {"P-SIGNALS", "no signal handler is installed", {as(own.ordinary, check_signals)}},
        {"P-THREADS", "each call may come from another thread", {own.threads}},
        {"P-EXTENSION",
         "extensions are known by their exact names, and stay",
         {as(own.ordinary, check_extension)}},
    };
    rules.insert(rules.end(), own.rules.begin(), own.rules.end());
    return rules;
}

Rule rule_named(int kind, std::string_view id) {
    for (Rule &rule : rules_for(kind)) {
        if (rule.id == id) { return std::move(rule); }
    }
    throw std::invalid_argument(fmt::format("there is no rule {}", id));
}

} // namespace conform
