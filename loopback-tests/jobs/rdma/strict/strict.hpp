// What the two strict libraries share. Each stands between a plugin and the real library, makes a
// software device behave as some hardware does, and says on standard error what it was asked.
#pragma once

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace strict {

inline std::string variable(const char *name, const char *otherwise = "") {
    const char *value = getenv(name);
    return value != nullptr ? value : otherwise;
}

inline void note(const std::string &event) {
    fprintf(stderr, "strict %s: %s\n", variable("PMI_RANK", "0").c_str(), event.c_str());
}

/// What hardware would answer with a crash, or with damage that shows much later.
inline void demand(bool holds, const char *what) {
    if (holds) { return; }
    note(std::string("violation: ") + what);
    abort();
}

template <class Function> Function *from_library(const std::string &file, const char *name) {
    void *library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    demand(library != nullptr, "the real library cannot be loaded");
    return reinterpret_cast<Function *>(dlsym(library, name));
}

} // namespace strict
