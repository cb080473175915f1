// Slurm's compact notations for hosts and their task counts.
#pragma once

#include "text.hpp"

namespace weft::run {

inline constexpr int max_hosts = 100'000;
inline constexpr int max_ranks = 1'000'000;

/// "a,b[001,003],r[1-2]n[01-02]". Brackets around an IPv6 address are kept as they are.
Words expand_node_list(std::string_view list);

/// "8,2(x2)" gives 8, 2, 2.
std::vector<int> expand_counts(std::string_view list);

} // namespace weft::run
