#include "plugins/loader.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <ltdl.h>
#include <sys/stat.h>

#include <filesystem>
#include <vector>
#include <weft/kit/fd.hpp>

#include "error.hpp"

namespace weft {
namespace {

template <class... Args> Error unusable(fmt::format_string<Args...> format, Args &&...args) {
    return {WEFT_ERR_SETTING, format, std::forward<Args>(args)...};
}

/// The dynamic linker maps a file by its headers, and raises SIGBUS if it is shorter than they say.
void check_complete(const std::string &path) {
    const kit::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || fstat(file.get(), &status) < 0) { throw unusable("{}", std::strerror(errno)); }

    ElfW(Ehdr) header{};
    if (pread(file.get(), &header, sizeof header, 0) < SELFMAG ||
        std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
        throw unusable("not a shared object: it has no ELF header");
    }
    const auto size = static_cast<uint64_t>(status.st_size);
    uint64_t needed = sizeof header;
    if (size >= needed && header.e_phentsize != sizeof(ElfW(Phdr))) {
        throw unusable("not a shared object for this kind of machine");
    }

    std::vector<ElfW(Phdr)> segments(header.e_phnum);
    const size_t table = std::span(segments).size_bytes();
    needed = std::max({needed, uint64_t{header.e_phoff + table},
                       uint64_t{header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize}});
    if (pread(file.get(), segments.data(), table, static_cast<off_t>(header.e_phoff)) > 0) {
        for (const auto &segment : segments) {
            needed = std::max<uint64_t>(needed, segment.p_offset + segment.p_filesz);
        }
    }
    if (size < needed) { throw unusable("truncated: it has {} of {} bytes", size, needed); }
}

/// libltdl binds lazily, and says "file not found" whatever went wrong. Binding everything first finds
/// a missing symbol now, and with the linker's own words.
std::unique_ptr<void, int (*)(void *)> bind_now(const std::string &path) {
    void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle != nullptr) { return {handle, dlclose}; }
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
    check_complete(absolute);
    const auto bound = bind_now(absolute);
    lt_dlinit();
    handle_.reset(lt_dlopen(absolute.c_str()));
    if (!handle_) {
        const std::string reason = lt_dlerror();
        lt_dlexit();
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
