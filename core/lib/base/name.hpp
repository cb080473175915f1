// The names of processes, as keys.
#pragma once

#include <weft/plugin/transport.h>

#include <compare>

inline bool operator==(const weft_name &a, const weft_name &b) {
    return a.job == b.job && a.rank == b.rank;
}
inline std::strong_ordering operator<=>(const weft_name &a, const weft_name &b) {
    return a.job != b.job ? a.job <=> b.job : a.rank <=> b.rank;
}
