// The options and variables of Open MPI's mpirun, Hydra and Intel's mpiexec. docs/job-scripts.md lists
// them.
#pragma once

#include "options/options.hpp"

namespace weft::run {

struct ForeignOption {
    enum Fate { works, harmless, refused };

    std::string_view names;
    size_t values;
    Fate fate;
    std::string_view text{}; ///< The options that it stands for, or what to use instead.
};

const ForeignOption *find_foreign_option(std::string_view name);

/// They are defaults, so they come before the command line. One that cannot be used gets a warning.
void apply_foreign_variables(Options &options, const Environment &environment);

/// One of Open MPI's parameters, from --mca.
void apply_mca(Options &options, const Environment &environment, std::string_view name,
               std::string_view value);

/// The same, from a variable. A site sets these for all of its MPIs, so most are passed over in
/// silence.
void apply_mca_variable(Options &options, const Environment &environment, std::string_view name,
                        std::string_view value);

bool is_false(std::string_view value);

} // namespace weft::run
