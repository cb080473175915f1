// libpmix, loaded on demand: with hwloc and libevent, linking it would slow every job's start.
#pragma once

#include <fmt/core.h>
#include <pmix.h>

#include <weft/kit/import.hpp>

namespace weft::pmix {

struct Library {
    kit::Import file;
    WEFT_IMPORT(file, PMIx_, Abort);
    WEFT_IMPORT(file, PMIx_, Commit);
    WEFT_IMPORT(file, PMIx_, Error_string);
    WEFT_IMPORT(file, PMIx_, Fence_nb);
    WEFT_IMPORT(file, PMIx_, Finalize);
    WEFT_IMPORT(file, PMIx_, Get);
    WEFT_IMPORT(file, PMIx_, Init);
    WEFT_IMPORT(file, PMIx_, Put);
    WEFT_IMPORT(file, PMIx_, Spawn_nb);
    WEFT_IMPORT(file, PMIx_, Value_destruct);

    explicit Library(const char *name) : file(name) {}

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
