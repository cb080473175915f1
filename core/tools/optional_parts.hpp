// The parts that come with Weft's source, but that a build leaves out if it lacks their packages.
#pragma once

#include <vector>

#include "survey.hpp"

namespace weft::info {

struct OptionalPart {
    const char *kind; ///< A kind of plugin, or "mpi".
    const char *name;
    std::vector<std::string> packages; ///< Debian's names.
    const char *file = nullptr;        ///< Beside libweft. Null for a plugin, which may be anywhere.
};

/// Those that this install lacks. A plugin that was built on its own and dropped in counts as there.
std::vector<OptionalPart> parts_not_built(const Survey &survey);

} // namespace weft::info
