#include "base/settings.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <weft/kit/plugin.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace weft {
namespace {

constexpr weft_parameter core_parameters[] = {
    kit::text("TRANSPORT", "", "Transports to use (sm,tcp) or to leave out (^openib)"),
    kit::text("MODEX", "", "Modex plugins to use or to leave out"),
    kit::text("COLL", "", "Collective plugins to use or to leave out"),
    kit::text("PLUGIN_PATH", "", "Folders to search for plugins first, separated by colons"),
    kit::text("HOST_ID", "", "Processes with the same text count as being on one host"),
    kit::boolean("COLL_REPRODUCIBLE", "0", "Give reductions the same bits for any placement"),
    kit::bytes("UNEXPECTED_LIMIT", "256M", 0, int64_t{1} << 40,
               "Memory for payloads that arrive before their receive"),
    kit::boolean("PROGRESS_THREAD", "1", "Move messages while the program computes"),
    kit::boolean("WINDOW_SHARED_MEMORY", "1",
                 "Let the ranks of a host map each other's allocated windows"),
    kit::integer("SPIN_MICROSECONDS", "50", 0, 1'000'000'000, "How long a wait spins before it yields"),
    kit::integer("YIELD_MICROSECONDS", "2000", 0, 1'000'000'000,
                 "How long a wait yields before it sleeps"),
    kit::boolean("FAILOVER", "1", "Carry on by another link when one to another host fails"),
    kit::integer("FAILOVER_TIMEOUT", "0", 0, 86400,
                 "Seconds with no route until a peer is lost; 0 for the transport's limit, or 60"),
    kit::integer("SPAWN_TIMEOUT", "60", 1, 86400, "Seconds that spawned processes have to join"),
    kit::boolean("REPORT", "0", "Print which plugins serve the job, and why"),
    kit::boolean("STATS", "0", "Print what each plugin carried at exit"),
    kit::text("PROFILE", "",
              "Print where the time went: 1, or also a file to write, as .json or .html"),
    kit::boolean("CHECK", "0", "Turn mismatched collectives into errors"),
    kit::integer("HANG_SECONDS", "0", 0, 1'000'000, "Print what a rank waits for after this long"),
    kit::text("LOG", "", "none, warning, info or debug, for all or by plugin (tcp=debug,sm=info)"),
    kit::text("LAUNCH_AGENT", "", "The command with which weftrun reaches other hosts"),
    kit::integer("LAUNCH_FANOUT", "64", 1, 100'000,
                 "Past so many hosts, weftrun's agents start each other"),
    kit::integer("CONTROL_FD", "-1", -1, INT32_MAX, "Set by weftrun: the control channel"),
};

constexpr weft_parameter log_levels = kit::choice("", "", "none,warning,info,debug", "");

std::string prefix_above(std::filesystem::path library_dir) {
    for ([[maybe_unused]] const auto &part : std::filesystem::path(WEFT_LIBDIR)) {
        library_dir = library_dir.parent_path();
    }
    return library_dir;
}

} // namespace

Settings::Settings(std::string library_dir, const Overrides &overrides)
    : library_dir_(std::move(library_dir)) {
    try {
        assigned_ = read_site_file(prefix_above(library_dir_));
    } catch (const std::runtime_error &error) { throw Error(WEFT_ERR_SETTING, "{}", error.what()); }

    for (char **entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const size_t equals = text.find('=');
        if (!text.starts_with("WEFT_") || equals == text.npos) { continue; }
        assigned_[std::string(text.substr(0, equals))] = {*entry + equals + 1, "environment"};
    }
    for (const auto &[name, text] : overrides) { assigned_[name] = {text, "the program"}; }
    for (const weft_parameter &parameter : core_parameters) {
        core_.push_back(resolve("WEFT_", parameter));
    }
    (void)log_level("core");
}

Setting Settings::resolve(const std::string &prefix, const weft_parameter &parameter) const {
    Setting setting{prefix + parameter.name, parameter.default_value, 0, "default", parameter.help};
    std::string variable = setting.name;
    if (const auto found = assigned_.find(setting.name);
        found != assigned_.end() && !trim(found->second.value).empty()) {
        setting.text = trim(found->second.value);
        setting.origin = found->second.origin;
        if (setting.origin != "environment") { variable = setting.origin + ": " + variable; }
    }
    setting.secret = parameter.type == WEFT_PARAMETER_SECRET;
    setting.is_number = parameter.type == WEFT_PARAMETER_INTEGER ||
                        parameter.type == WEFT_PARAMETER_BYTES ||
                        parameter.type == WEFT_PARAMETER_BOOLEAN;
    setting.number = parse_value(parameter, variable, setting.text);
    return setting;
}

const Setting &Settings::operator[](std::string_view name) const {
    const auto named = [&](const Setting &setting) { return setting.name.substr(5) == name; };
    return core_.at(
        static_cast<size_t>(std::find_if(core_.begin(), core_.end(), named) - core_.begin()));
}

int Settings::log_level(std::string_view name) const {
    int64_t general = WEFT_LOG_WARNING;
    int64_t specific = -1;
    std::string list = (*this)["LOG"].text;
    std::erase(list, ' ');
    for (const std::string &item : split_list(list)) {
        const size_t equals = item.find('=');
        const int64_t level = parse_value(log_levels, "WEFT_LOG", item.substr(equals + 1));
        if (equals == item.npos) {
            general = level;
        } else if (item.substr(0, equals) == name) {
            specific = level;
        }
    }
    return static_cast<int>(specific >= 0 ? specific : general);
}

std::string folder_of(const void *symbol) {
    Dl_info info{};
    dladdr(symbol, &info);
    return std::filesystem::canonical(info.dli_fname).parent_path();
}

} // namespace weft
