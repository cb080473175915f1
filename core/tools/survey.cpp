#include "survey.hpp"

#include <fmt/core.h>
#include <weft/weft.h>

#include <array>
#include <cstdarg>
#include <cstdio>

#include "base/hash.hpp"

namespace weft::info {
namespace {

/// A plugin's services, but for the log, which is kept as well as printed.
struct RecordingHost : weft_host {
    const Services &services;
    std::vector<std::string> &notes;

    RecordingHost(const Services &real, std::vector<std::string> &log_lines)
        : weft_host(real), services(real), notes(log_lines) {
        explain = on_explain;
        log = on_log;
    }

    WEFT_PRINTF(1, 0) static std::string expand(const char *format, va_list arguments) {
        std::array<char, 4096> text{};
        std::vsnprintf(text.data(), text.size(), format, arguments);
        return text.data();
    }

    WEFT_PRINTF(2, 3) static void on_explain(const weft_host *host, const char *format, ...) {
        const Services &real = static_cast<const RecordingHost *>(host)->services;
        va_list arguments;
        va_start(arguments, format);
        real.explain(&real, "%s", expand(format, arguments).c_str());
        va_end(arguments);
    }

    WEFT_PRINTF(3, 4)
    static void on_log(const weft_host *host, weft_log_level level, const char *format, ...) {
        const auto &self = *static_cast<const RecordingHost *>(host);
        va_list arguments;
        va_start(arguments, format);
        const std::string text = expand(format, arguments);
        va_end(arguments);
        self.services.log(&self.services, level, "%s", text.c_str());
        if (level != WEFT_LOG_DEBUG) { self.notes.push_back(text); }
    }
};

/// Opens the devices as a job across hosts would, and closes them. With no `progress`, no upcall comes.
void try_devices(Entry &entry) {
    constexpr uint32_t most_devices = 64;
    Services &services = *entry.plugin.services;
    const RecordingHost base(services, entry.notes);
    weft_transport_host host{};
    host.size = sizeof host;
    host.base = &base;
    fill_random(&host.self.job, sizeof host.self.job);
    host.scopes = WEFT_SCOPE_PROCESS | WEFT_SCOPE_HOST | WEFT_SCOPE_NETWORK;
    host.crowded = [](const weft_transport_host *) { return 0; };
    host.sign = [](const weft_transport_host *, const weft_peer *, weft_bytes, uint8_t proof[16]) {
        fill_random(proof, 16);
    };

    const auto ops = entry.plugin.library->ops<weft_transport_ops>();
    std::vector<weft_device *> devices;
    for (uint32_t index = 0; index < most_devices; ++index) {
        weft_device *device = nullptr;
        weft_device_info info{};
        info.size = sizeof info;
        if (const weft_result result = ops.open(&host, index, &device, &info); result != WEFT_OK) {
            entry.stops_jobs = result == WEFT_FAILED;
            if (index == 0 || entry.stops_jobs) { entry.reason = services.take_reason(); }
            break;
        }
        devices.push_back(device);
        entry.devices.emplace_back(info.label != nullptr ? info.label : std::to_string(index));
        entry.reaches_network |= (info.scopes & WEFT_SCOPE_NETWORK) != 0;
    }
    for (weft_device *device : devices) { ops.close(device); }
}

} // namespace

std::string Entry::abi() const {
    return fmt::format("{}.{}", WEFT_ABI_MAJOR, plugin.library->descriptor().abi_minor);
}

Survey::Survey()
    : settings(folder_of(reinterpret_cast<const void *>(weft_version))),
      catalog(settings, Catalog::Purpose::listing) {
    for (const weft_kind kind : {WEFT_KIND_TRANSPORT, WEFT_KIND_MODEX, WEFT_KIND_COLL}) {
        for (const Plugin *plugin : catalog.usable(kind)) {
            Entry &entry = entries.emplace_back(Entry{*plugin, ""});
            if (kind == WEFT_KIND_TRANSPORT) { try_devices(entry); }
        }
        for (const Plugin &plugin : catalog.plugins()) {
            if (plugin.kind == kind && !plugin.usable()) {
                entries.push_back({plugin, plugin.problem});
            }
        }
    }
}

std::vector<Setting> Survey::all_settings() const {
    std::vector<Setting> all = settings.core();
    for (const Entry &entry : entries) {
        if (const Services *services = entry.plugin.services.get()) {
            all.insert(all.end(), services->settings().begin(), services->settings().end());
        }
    }
    for (Setting &setting : all) {
        if (setting.secret && !setting.text.empty()) { setting.text = "(hidden)"; }
    }
    return all;
}

} // namespace weft::info
