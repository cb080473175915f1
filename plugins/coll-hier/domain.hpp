// Finds the part of its host that this process is bound to.
#pragma once

#include <cstdint>

namespace weft::hier {

/// In the order of the parameter's choices.
enum class DomainKind { smallest, package, numa, none };

/// A number that is equal for processes of one host that are bound within the same package or NUMA
/// node. It is 0 for a process that is not, or when hwloc is absent.
uint32_t own_domain(DomainKind kind);

} // namespace weft::hier
