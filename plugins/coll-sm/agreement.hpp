// What ranks settle by messages, before they have memory to share.
#pragma once

#include <algorithm>
#include <span>

#include <weft/kit/coll_comm.hpp>

namespace weft::sm {

/// Leaves the largest of all ranks' values with each.
template <class Value> kit::Task agree_on_largest(kit::Comm comm, Value &value) {
    for (int distance = 1; distance < comm.size(); distance *= 2) {
        Value theirs{};
        co_await comm.exchange(
            kit::to(comm.ahead(distance), std::as_bytes(std::span(&value, 1))),
            kit::from(comm.behind(distance), std::as_writable_bytes(std::span(&theirs, 1))));
        value = std::max(value, theirs);
    }
}

} // namespace weft::sm
