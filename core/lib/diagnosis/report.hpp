// What the library tells people about a job.
#pragma once

#include "windows/windows.hpp"

namespace weft {

// WEFT_REPORT and WEFT_STATS (choices.cpp).
void report_transports(const Communicators &communicators);
void report_collectives(const Team &team);
void report_traffic(Network &network);

/// Says who waits for what, after WEFT_HANG_SECONDS and when the launcher asks (hang.cpp).
void report_hangs(Windows &windows);

} // namespace weft
