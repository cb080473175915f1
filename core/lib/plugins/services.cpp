#include "plugins/services.hpp"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <utility>
#include <weft/kit/plugin.hpp>

#include "base/hash.hpp"
#include "base/text.hpp"

namespace weft {
namespace {

WEFT_PRINTF(1, 0) std::string print_to_string(const char *format, va_list arguments) {
    std::array<char, 4096> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    return text.data();
}

} // namespace

std::string variable_prefix(std::string_view kind, std::string_view plugin) {
    return upper_case(fmt::format("WEFT_{}_{}_", kind, plugin));
}

Services::Services(const Library &library, const Settings &settings, bool named)
    : weft_host{.size = sizeof(weft_host),
                .values = nullptr,
                .requested = named ? 1U : 0U,
                .explain = on_explain,
                .log = on_log,
                .random = fill_random,
                .hash = keyed_hash,
                .extension = [](const weft_host *, const char *) -> const void * { return nullptr; }},
      name_(library.descriptor().name), log_level_(settings.log_level(name_)) {
    const std::string prefix = variable_prefix(kind_name(library.descriptor().kind), name_);
    for (const weft_parameter &parameter : library.parameters()) {
        settings_.push_back(settings.resolve(prefix, parameter));
    }
    const std::string priority = std::to_string(library.descriptor().priority);
    settings_.push_back(settings.resolve(
        prefix, kit::integer("PRIORITY", priority.c_str(), 0, 1000, "The highest is tried first")));

    for (const Setting &setting : settings_) {
        values_.push_back({setting.text.c_str(), setting.number});
    }
    values = values_.data();
}

std::string Services::take_reason() {
    return reason_.empty() ? "the plugin gave no reason" : std::exchange(reason_, {});
}

void Services::on_explain(const weft_host *host, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    static_cast<const Services *>(host)->reason_ = print_to_string(format, arguments);
    va_end(arguments);
}

void Services::on_log(const weft_host *host, weft_log_level level, const char *format, ...) {
    const auto &self = *static_cast<const Services *>(host);
    if (static_cast<int>(level) > self.log_level_) { return; }
    va_list arguments;
    va_start(arguments, format);
    print_line(
        fmt::format("{}{}: {}", self.log_prefix, self.name_, print_to_string(format, arguments)));
    va_end(arguments);
}

} // namespace weft
