#include "plugins/loader.hpp"

#include <dlfcn.h>
#include <ltdl.h>

#include <filesystem>

#include "base/error.hpp"
#include "plugins/shared_object.hpp"

namespace weft {
namespace {

template <class... Args> Error unusable(fmt::format_string<Args...> format, Args &&...args) {
    return {WEFT_ERR_SETTING, format, std::forward<Args>(args)...};
}

/// What libltdl cannot do. It binds lazily, so that a missing symbol would crash the job later, and it
/// says "file not found" whatever went wrong. Binding at once throws the linker's own words.
void check_binding(const std::string &path) {
    if (void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
        dlclose(handle);
        return;
    }
    std::string_view reason = dlerror();
    if (reason.starts_with(path + ": ")) { reason.remove_prefix(path.size() + 2); }
    throw unusable("{}", reason);
}

const void *find_descriptor(lt_dlhandle handle) {
    const auto symbol = [&](int major) {
        return lt_dlsym(handle, fmt::format("weft_plugin_v{}", major).c_str());
    };
    if (const void *descriptor = symbol(WEFT_ABI_MAJOR)) { return descriptor; }
    for (int major = 0; major < 100; ++major) {
        if (symbol(major) != nullptr) {
            throw unusable("built for plugin ABI {}, and this Weft has ABI {}.{}", major,
                           WEFT_ABI_MAJOR, WEFT_ABI_MINOR);
        }
    }
    throw unusable("not a Weft plugin: it lacks the symbol weft_plugin_v{}", WEFT_ABI_MAJOR);
}

void require(std::initializer_list<std::pair<bool, const char *>> members) {
    for (const auto &[present, name] : members) {
        if (!present) { throw unusable("its descriptor lacks `{}`", name); }
    }
}

} // namespace

const char *kind_name(weft_kind kind) {
    return kind == WEFT_KIND_TRANSPORT ? "transport" : kind == WEFT_KIND_MODEX ? "modex" : "coll";
}

Library::Library(const std::string &path) {
    const std::string absolute = std::filesystem::absolute(path);
    if (!inspect_shared_object(absolute).binds_now) { check_binding(absolute); }
    lt_dlinit();
    handle_.reset(lt_dlopen(absolute.c_str()));
    if (!handle_) {
        const std::string reason = lt_dlerror();
        lt_dlexit();
        check_binding(absolute);
        throw unusable("{}", reason);
    }
    descriptor_ = read_sized<weft_plugin>(find_descriptor(handle_.get()));
    check_descriptor();
}

void Library::Unload::operator()(lt_dlhandle handle) const {
    lt_dlclose(handle);
    lt_dlexit();
}

#define MEMBER(table, member) std::pair((table).member != nullptr, #member)

void Library::check_descriptor() const {
    if (descriptor_.abi_minor > WEFT_ABI_MINOR) {
        throw unusable("it needs plugin ABI {0}.{1}, and this Weft has ABI {0}.{2}", WEFT_ABI_MAJOR,
                       descriptor_.abi_minor, WEFT_ABI_MINOR);
    }
    require({MEMBER(descriptor_, name), MEMBER(descriptor_, version), MEMBER(descriptor_, ops)});
    if (descriptor_.parameter_count > 0) { require({MEMBER(descriptor_, parameters)}); }
    for (const weft_parameter &parameter : parameters()) {
        require({MEMBER(parameter, name), MEMBER(parameter, default_value), MEMBER(parameter, help)});
    }

    if (descriptor_.kind == WEFT_KIND_TRANSPORT) {
        const auto table = ops<weft_transport_ops>();
        require({MEMBER(table, open), MEMBER(table, close), MEMBER(table, connect),
                 MEMBER(table, disconnect), MEMBER(table, send), MEMBER(table, progress)});
        if (table.register_memory != nullptr) { require({MEMBER(table, deregister_memory)}); }
    } else if (descriptor_.kind == WEFT_KIND_MODEX) {
        const auto table = ops<weft_modex_ops>();
        require({MEMBER(table, open), MEMBER(table, close), MEMBER(table, put), MEMBER(table, fence),
                 MEMBER(table, progress), MEMBER(table, get)});
    } else if (descriptor_.kind == WEFT_KIND_COLL) {
        const auto table = ops<weft_coll_ops>();
        require({MEMBER(table, open), MEMBER(table, close), MEMBER(table, attach),
                 MEMBER(table, detach), MEMBER(table, start), MEMBER(table, progress),
                 MEMBER(table, abandon)});
    } else {
        throw unusable("its kind, {}, is unknown", static_cast<int>(descriptor_.kind));
    }
}

#undef MEMBER

} // namespace weft
