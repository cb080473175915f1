// The trials of ext/rma.h.
#pragma once

#include "rank.hpp"

namespace conform {

// copies.cpp
void check_rma_info(Rank &rank);
void check_rma_data(Rank &rank);
void check_rma_visible(Rank &rank);
void check_rma_busy(Rank &rank);
void check_rma_death(Rank &rank);
void check_rma_upcalls(Rank &rank);
void check_rma_passive(Rank &rank);
void check_rma_wake(Rank &rank);

// atomics.cpp
void check_rma_atomics(Rank &rank);

// grants.cpp
void check_rma_grants(Rank &rank);
void check_rma_bounds(Rank &rank);
void check_rma_withdrawal(Rank &rank);

} // namespace conform
