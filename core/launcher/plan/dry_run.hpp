// Shows a plan without carrying it out.
#pragma once

#include "plan/request.hpp"

namespace weft::run {

/// As a table, or as JSON.
std::string dry_run(const Options &options, Request request);

} // namespace weft::run
