// What a shared object exports, imports and needs.
#pragma once

#include <string>
#include <vector>

namespace conform {

struct Linkage {
    explicit Linkage(const std::string &path);

    std::vector<std::string> exports;
    std::vector<std::string> imports;
    std::vector<std::string> libraries;

    /// The newest symbol version of each family, such as GLIBC_2.34 and GLIBCXX_3.4.29.
    std::vector<std::string> versions;
};

} // namespace conform
