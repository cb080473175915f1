// Loads a library when it is first needed. Every process reads every plugin's descriptor, so a plugin
// that links a library makes all jobs pay for it.
#pragma once

#include <dlfcn.h>

#include <weft/kit/plugin.hpp>

namespace weft::kit {

/// Stays loaded for good, since few libraries survive being unloaded. Throws Declined.
class Import {
public:
    explicit Import(const char *file) : handle_(found(dlopen(file, RTLD_NOW | RTLD_LOCAL))) {}

    template <class Function> Function *find(const char *name) const {
        return reinterpret_cast<Function *>(found(dlsym(handle_, name)));
    }

private:
    static void *found(void *result) {
        if (result == nullptr) { throw Declined(dlerror()); }
        return result;
    }

    void *handle_;
};

} // namespace weft::kit

/// Declares the member `name`, which points to the function `prefix##name` of the Import `library`.
#define WEFT_IMPORT(library, prefix, name)                                                             \
    decltype(prefix##name) *const name = (library).find<decltype(prefix##name)>(#prefix #name)
