// What the library tells people about a job.
#pragma once

#include <span>
#include <string>
#include <vector>

struct weft_comm;

namespace weft {

class Waiter;

/// Such as "0-3,7", for rising numbers.
std::string format_ranges(std::span<const uint64_t> numbers);

// WEFT_REPORT and WEFT_STATS (choices.cpp).
void report_transports();
void report_collectives(const weft_comm &comm);
void report_traffic();

// Who waits for what (hang.cpp).
void report_hang(const Waiter &waiter);
std::vector<std::string> report_for_launcher();

} // namespace weft
