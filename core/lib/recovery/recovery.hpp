// What follows when another process dies or finalizes early: no wait goes on for ever because of it.
#pragma once

#include "coll/collectives.hpp"

namespace weft {

/// Has the launcher's news of deaths, and peers' of their departures, fail what depends on them.
void watch_for_losses(Collectives &collectives);

/// A collective in shared memory has no message that could fail. So a process that finalizes tells its
/// neighbours how many it has run, and a later one breaks the communicator.
void announce_departure(Communicators &communicators);

/// Members may be caught in their first agreement when one revokes the communicator. All the others
/// join it, or those would be left with no agreement for its duplicates.
class Revocations final : public Work {
public:
    explicit Revocations(Collectives &collectives);

    bool run() override;
    Sleep arm() override { return Sleep::never; }

private:
    Collectives &collectives_;
    std::vector<uint64_t> fresh_;
};

} // namespace weft
