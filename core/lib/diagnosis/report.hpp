// What the library tells people about a job.
#pragma once

#include "windows/windows.hpp"

namespace weft {

/// What went through one device of a transport, or one plugin of collectives.
struct Carried {
    std::string plugin;
    uint64_t count; ///< Of messages or calls.
    uint64_t bytes;
    bool is_collective = false;
};

// WEFT_REPORT and WEFT_STATS (choices.cpp).
void report_transports(const Communicators &communicators);
void report_collectives(const Team &team);
void report_traffic(Collectives &collectives);
std::vector<Carried> carried_by_plugins(Collectives &collectives);

/// Says who waits for what, after WEFT_HANG_SECONDS and when the launcher asks (hang.cpp).
void report_hangs(Windows &windows);

} // namespace weft
