// Parameters and errors for plugins written in C++.
#pragma once

#include <weft/plugin/plugin.h>

#include <concepts>
#include <exception>
#include <span>
#include <stdexcept>
#include <string_view>
#include <weft/kit/shortage.hpp>

namespace weft::kit {

/// Thrown to answer WEFT_DECLINED with a reason. Any other exception answers WEFT_FAILED.
struct Declined : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Keeps exceptions on the plugin's side of the ABI.
template <class Body> weft_result guarded(const weft_host &host, Body &&body) noexcept {
    try {
        return body();
    } catch (const Declined &reason) {
        host.explain(&host, "%s", reason.what());
        return WEFT_DECLINED;
    } catch (const std::exception &error) {
        host.explain(&host, "%s", Reason(error).c_str());
        return WEFT_FAILED;
    }
}

/// The last member of a table, for a class with `static const void *extension(std::string_view name)`.
template <class Plugin> constexpr weft_extension_function extensions_of() {
    if constexpr (requires {
                      { Plugin::extension(std::string_view()) } -> std::same_as<const void *>;
                  }) {
        return [](const char *name) noexcept { return Plugin::extension(name); };
    }
    return nullptr;
}

/// Null if the host does not know the name, or is too old to know any.
template <class Table> const Table *host_extension(const weft_host &host, const char *name) {
    if (!WEFT_HAS(weft_host, &host, extension) || host.extension == nullptr) { return nullptr; }
    return static_cast<const Table *>(host.extension(&host, name));
}

constexpr weft_parameter text(const char *name, const char *value, const char *help) {
    return {name, WEFT_PARAMETER_TEXT, value, help, 0, 0, nullptr};
}

constexpr weft_parameter secret(const char *name, const char *help) {
    return {name, WEFT_PARAMETER_SECRET, "", help, 0, 0, nullptr};
}

constexpr weft_parameter integer(const char *name, const char *value, int64_t minimum, int64_t maximum,
                                 const char *help) {
    return {name, WEFT_PARAMETER_INTEGER, value, help, minimum, maximum, nullptr};
}

constexpr weft_parameter bytes(const char *name, const char *value, int64_t minimum, int64_t maximum,
                               const char *help) {
    return {name, WEFT_PARAMETER_BYTES, value, help, minimum, maximum, nullptr};
}

constexpr weft_parameter boolean(const char *name, const char *value, const char *help) {
    return {name, WEFT_PARAMETER_BOOLEAN, value, help, 0, 1, nullptr};
}

constexpr weft_parameter choice(const char *name, const char *value, const char *choices,
                                const char *help) {
    return {name, WEFT_PARAMETER_CHOICE, value, help, 0, 0, choices};
}

struct Identity {
    const char *name = nullptr;
    const char *version = nullptr;
    uint32_t protocol = 1;
    int32_t priority = 0;
    uint32_t flags = 0;
    std::span<const weft_parameter> parameters = {};
};

constexpr weft_plugin describe(weft_kind kind, const Identity &identity, const void *ops) {
    return {.size = sizeof(weft_plugin),
            .abi_minor = 0,
            .kind = kind,
            .name = identity.name,
            .version = identity.version,
            .protocol = identity.protocol,
            .priority = identity.priority,
            .flags = identity.flags,
            .parameter_count = static_cast<uint32_t>(identity.parameters.size()),
            .parameters = identity.parameters.data(),
            .ops = ops};
}

} // namespace weft::kit
