// Shows a plan without carrying it out.
#pragma once

#include "plan/request.hpp"

namespace weft::run {

/// As a table, or as JSON.
std::string dry_run(const Options &options, Request request);

std::string plan_as_table(const Options &options, const Request &request,
                          const std::vector<Place> &places);

} // namespace weft::run
