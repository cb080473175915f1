// Trials in which the suite plays the host of a collective plugin, with teams that it makes up.
#pragma once

#include <functional>

#include "rank.hpp"

namespace conform {

void survey_coll(Rank &rank);
void check_coll_reasons(Rank &rank);
void check_agreement(Rank &rank);
void reopen_coll(Rank &rank, const std::function<void()> &while_open);

} // namespace conform
