// Where this weftrun is installed. Other hosts must have it under the same path.
#pragma once

#include <filesystem>

#include "base/site_file.hpp"
#include "text.hpp"

namespace weft::run {

class Install {
public:
    /// The file itself, also when it runs through a link named mpiexec.
    [[nodiscard]] std::string self() const { return self_; }

    /// The module for LD_AUDIT that sends a program's MPI calls to Weft.
    [[nodiscard]] std::string mpi_replacer() const {
        return prefix_ / WEFT_LIBDIR / "weft/replace-mpi.so";
    }

    /// From the environment, or else the site's file. Empty if it is in neither.
    [[nodiscard]] std::string setting(const Environment &environment, const std::string &name) const {
        if (environment.contains(name)) { return environment.at(name); }
        return site_.contains(name) ? site_.at(name).value : "";
    }

private:
    std::filesystem::path self_ = std::filesystem::read_symlink("/proc/self/exe");
    std::filesystem::path prefix_ = self_.parent_path().parent_path();
    std::map<std::string, Assignment> site_ = read_site_file(prefix_);
};

} // namespace weft::run
