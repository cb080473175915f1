// libpmix, loaded on demand: with hwloc and libevent, linking it would slow every job's start.
#pragma once

#include <dlfcn.h>
#include <fmt/core.h>
#include <pmix.h>

#include <weft/kit/plugin.hpp>

namespace weft::pmix {

class Library {
    void *handle_; // Never closed: the library keeps thread-local state past PMIx_Finalize.

    template <class Function> Function *find(const char *name) {
        void *symbol = handle_ != nullptr ? ::dlsym(handle_, name) : nullptr;
        if (symbol == nullptr) {
            throw kit::Declined(fmt::format(
                "{}; install PMIx 4.2 or later, or name it in WEFT_MODEX_PMIX_LIBRARY", failure()));
        }
        return reinterpret_cast<Function *>(symbol);
    }

    static const char *failure() {
        const char *reason = ::dlerror();
        return reason != nullptr ? reason : "libpmix cannot be loaded";
    }

public:
    explicit Library(const char *file) : handle_(::dlopen(file, RTLD_NOW | RTLD_LOCAL)) {}

#define WEFT_PMIX_FUNCTION(name) decltype(&PMIx_##name) name = find<decltype(PMIx_##name)>("PMIx_" #name)
    WEFT_PMIX_FUNCTION(Abort);
    WEFT_PMIX_FUNCTION(Commit);
    WEFT_PMIX_FUNCTION(Error_string);
    WEFT_PMIX_FUNCTION(Fence_nb);
    WEFT_PMIX_FUNCTION(Finalize);
    WEFT_PMIX_FUNCTION(Get);
    WEFT_PMIX_FUNCTION(Init);
    WEFT_PMIX_FUNCTION(Put);
    WEFT_PMIX_FUNCTION(Spawn_nb);
    WEFT_PMIX_FUNCTION(Value_destruct);
#undef WEFT_PMIX_FUNCTION

    void check(pmix_status_t status, const char *what) const {
        if (status != PMIX_SUCCESS) {
            throw std::runtime_error(fmt::format("{} failed: {}", what, Error_string(status)));
        }
    }
};

/// A directive that is true. PMIx's own macros for this call the library by name.
inline pmix_info_t flag(const char *key) {
    pmix_info_t info{};
    std::string_view(key).copy(info.key, PMIX_MAX_KEYLEN);
    info.value.type = PMIX_BOOL;
    info.value.data.flag = true;
    return info;
}

/// A directive that borrows `value`.
inline pmix_info_t text(const char *key, std::string &value) {
    pmix_info_t info = flag(key);
    info.value.type = PMIX_STRING;
    info.value.data.string = value.data();
    return info;
}

} // namespace weft::pmix
