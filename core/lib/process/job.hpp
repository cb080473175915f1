// This process's place in its job, from weft_init to weft_finalize.
#pragma once

#include "coll/collectives.hpp"
#include "diagnosis/profile.hpp"
#include "dynamic/spawn.hpp"
#include "messages/worker.hpp"
#include "recovery/consensus.hpp"
#include "recovery/recovery.hpp"
#include "windows/windows.hpp"

namespace weft {

/// The one that holds libweft.
std::string own_folder();

/// One member for each floor, from the lowest.
struct Job {
    Settings settings;
    Catalog catalog;
    Modex modex;
    Network network;
    Messenger messenger;
    Worker worker{messenger.requests};
    Communicators communicators;
    Collectives collectives;
    Windows windows;
    Ports ports;
    Spawner spawner;
    Consensus consensus{communicators};
    Revocations revocations{collectives};
    std::optional<Profile> profile;

    /// Loads the plugins and opens the modex.
    Job(Requests &requests, Blocks &blocks, Control &control, const Overrides &overrides);

    /// Returns when every rank has come, and a spawned job has met its parents.
    void join();

    /// Returns only once nothing that this process sent can be lost, with why that failed if it did.
    std::optional<Error> leave();

    /// Such as "rank 3: ".
    [[nodiscard]] std::string log_prefix() const;

private:
    std::optional<Error> take_leave();
    void close();
};

} // namespace weft
