// WEFT_* settings, from the site's file and then the environment.
#pragma once

#include <weft/plugin/plugin.h>

#include <map>
#include <string>
#include <vector>

#include "base/site_file.hpp"

namespace weft {

struct Setting {
    std::string name;
    std::string text;
    int64_t number = 0;
    std::string origin;
    std::string help;
    bool secret = false;
    bool is_number = false; ///< `number` says all that `text` does.
};

/// Values that the program itself has set, by variable.
using Overrides = std::map<std::string, std::string>;

class Settings {
public:
    /// Reads and checks the core's settings. `library_dir` is the folder that holds libweft.
    explicit Settings(std::string library_dir, const Overrides &overrides = {});

    /// The value of `prefix` + the parameter's name. Throws an Error if it is not valid.
    [[nodiscard]] Setting resolve(const std::string &prefix, const weft_parameter &parameter) const;

    /// One of the core's settings, by its name without "WEFT_".
    [[nodiscard]] const Setting &operator[](std::string_view name) const;

    [[nodiscard]] const std::vector<Setting> &core() const { return core_; }
    [[nodiscard]] const std::map<std::string, Assignment> &assigned() const { return assigned_; }
    [[nodiscard]] const std::string &library_dir() const { return library_dir_; }

    /// How much WEFT_LOG asks of a plugin, or of "core". 0 is nothing.
    [[nodiscard]] int log_level(std::string_view name) const;

private:
    std::string library_dir_;
    std::map<std::string, Assignment> assigned_;
    std::vector<Setting> core_;
};

/// The folder of the shared object that holds `symbol`: pass it one of libweft's functions.
std::string folder_of(const void *symbol);

} // namespace weft
