// Which of several equal adapters a rank takes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::libfabric {

/// The sum of the rank's digits in base `adapters`. A plain remainder would do for neighbours, but
/// ranks that are dealt to sockets in turn would then all take the same one of their socket's adapters.
constexpr size_t adapter_for(uint64_t local_rank, size_t adapters) {
    size_t sum = 0;
    for (; local_rank > 0 && adapters > 1; local_rank /= adapters) { sum += local_rank % adapters; }
    return sum % adapters;
}

} // namespace weft::libfabric
