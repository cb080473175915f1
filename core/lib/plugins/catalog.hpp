// Finds the plugin files, and applies the user's choice among them.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "base/settings.hpp"
#include "plugins/loader.hpp"
#include "plugins/services.hpp"

namespace weft {

struct Plugin {
    weft_kind kind; ///< From the file's name, as is `name`.
    std::string name;
    std::string path;
    std::string problem{};                ///< Why it is not used. Empty if it is.
    bool hidden = false;                  ///< By an earlier file of the same name.
    std::unique_ptr<Library> library{};   ///< Null if it did not load, or was not asked to.
    std::unique_ptr<Services> services{}; ///< With `library`, unless it is hidden.

    [[nodiscard]] bool usable() const { return problem.empty(); }
};

class Catalog {
public:
    /// A job loads only what it may use. A listing loads every file, and is not stopped by a broken
    /// one.
    enum class Purpose { job, listing };

    /// Throws an Error for an unknown name, a bad value, or a broken file that a job asked for.
    Catalog(const Settings &settings, Purpose purpose);

    [[nodiscard]] const std::vector<std::string> &folders() const { return folders_; }

    /// Every file, in the order of the search.
    std::deque<Plugin> &plugins() { return plugins_; }

    /// Those that may be opened, by falling priority and then by name.
    std::vector<Plugin *> usable(weft_kind kind);

    /// Makes each line that a plugin logs begin with `prefix`.
    void set_log_prefix(const std::string &prefix);

    /// One line for each variable that nothing reads, with the nearest name.
    [[nodiscard]] std::vector<std::string> warnings(const Settings &settings) const;

private:
    void search(const std::string &folder);
    void select(const Settings &settings, weft_kind kind, Purpose purpose);

    std::vector<std::string> folders_;
    std::deque<Plugin> plugins_;
};

} // namespace weft
