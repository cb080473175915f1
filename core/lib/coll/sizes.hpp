// What the members of a collective must agree on, in forms that they can compare.
#pragma once

#include <string>

#include "coll/call.hpp"

namespace weft {

/// weft_call::sizes. `parent` is the call that it is nested in, if any.
uint64_t common_sizes(const Call &call, const Call *parent);

/// The same for the members of one group, who know more alike than the two of an intercommunicator.
uint64_t group_sizes(const Call &call);

/// Such sizes in words, such as "400 bytes".
std::string describe_sizes(uint64_t sizes);

/// The operation, and on an intracommunicator its length and root, in words.
std::string signature(const Call &call);

/// In a v form, the bytes for and from one rank. They are 0 in the others.
struct Flow {
    uint64_t sent = 0;
    uint64_t expected = 0;
};
Flow flow_with(const Call &call, int rank);

} // namespace weft
