// weftrun's own options.
#pragma once

#include <span>

#include "options/options.hpp"

namespace weft::run {

/// One use of an option.
struct Use {
    Options &options;
    Context &context;
    const Environment &environment;
    Words values;

    [[nodiscard]] int count(int most) const {
        return static_cast<int>(number(values[0], "the value", 1, most));
    }

    /// Before the first program, it is for them all, except on a line of a file.
    Environment &exports() {
        return options.contexts.empty() && !context.is_in_file ? options.exports : context.exports;
    }
};

struct Option {
    std::string_view names; ///< The first is the one that help shows. Without `apply`, a heading.
    std::string_view values{};
    std::string_view help{}; ///< Empty for those that only other launchers' scripts need.
    void (*apply)(Use &) = nullptr;
    bool single = false; ///< A job has one value, so a second must not replace it unseen.
};

std::span<const Option> own_options();

} // namespace weft::run
