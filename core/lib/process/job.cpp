#include "process/job.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "base/text.hpp"
#include "diagnosis/report.hpp"
#include "dynamic/join.hpp"
#include "messages/protocol.hpp"

namespace weft {
namespace {

/// A connection takes a descriptor, and the usual soft limit is far below the hard one.
void allow_descriptors(rlim_t wanted) {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= wanted) { return; }
    limit.rlim_cur = std::min(wanted, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

} // namespace

std::string own_folder() { return folder_of(reinterpret_cast<const void *>(&allow_descriptors)); }

Job::Job(Requests &requests, Blocks &blocks, Control &control, const Overrides &overrides)
    : settings(own_folder(), overrides), catalog(settings, Catalog::Purpose::job), modex(catalog),
      network(requests.engine, control, settings, catalog, modex), messenger(network, requests, blocks),
      communicators(messenger), collectives(communicators), windows(collectives), ports(messenger),
      spawner(network, ports) {}

std::string Job::log_prefix() const { return fmt::format("rank {}: ", network.card.name.rank); }

void Job::join() {
    const weft_job_info &info = modex.info();
    catalog.set_log_prefix(log_prefix());
    if (info.rank == 0) {
        for (const std::string &line : catalog.warnings(settings)) { print_line(line); }
    }
    allow_descriptors(2 * rlim_t{info.ranks} + 512);
    network.engine.configure(settings);
    watch_for_losses(collectives);
    report_hangs(windows);
    network.join();

    const bool reports = settings["REPORT"].number != 0 && info.rank == 0;
    if (reports) { report_transports(communicators); }
    if (Profile::is_wanted(settings)) { profile.emplace(collectives); }
    collectives.on_attached = [this, reports](Team &team) {
        if (reports && &team.comm == communicators.world) { report_collectives(team); }
        if (profile) { profile->on_attached(team); }
    };
    if (info.parent != nullptr) {
        const Swap connect = [&](const std::string &ours) { return ports.connect(info.parent, ours); };
        communicators.parent = &join_groups(collectives, *communicators.world, 0, "connect", connect);
        communicators.parent->name = "parent";
    }
    network.control.say("joined");
}

std::optional<Error> Job::leave() {
    if (profile) { profile->conclude(); }
    std::optional<Error> failure = take_leave();
    if (settings["STATS"].number != 0) { report_traffic(collectives); }
    close();
    return failure;
}

std::optional<Error> Job::take_leave() {
    Engine &engine = network.engine;
    Directory &directory = network.directory;
    const Activity leaving{.name = "finalize"};

    // A chain that the program has let go of may have a message yet to start.
    engine.poll();
    wait(engine, leaving, [&] {
        return collectives.running_calls == 0 && consensus.idle() && windows.drained() &&
               worker.idle() && directory.all(&Peer::drained);
    });
    worker.stop();
    network.leaving = true;
    announce_departure(communicators);
    directory.for_each([](Peer &peer) { peer.say_goodbye(); });

    // Ranks of this job take their messages before they enter the fence. Other jobs may take longer.
    wait(engine, leaving, [&] { return !owes_peers(messenger); });
    std::optional<Error> failure = network.last_fence();
    directory.for_each([&](Peer &peer) {
        if (failure || peer.foreign()) { peer.hang_up(); }
    });
    const auto is_quiet = [](const Peer &peer) { return peer.dead || peer.settled(); };
    wait(engine, leaving, [&] { return directory.all(is_quiet); });
    return failure;
}

/// From the top floor down, since each may hold what belongs to one below.
void Job::close() {
    ports.close_all();
    windows.clear();
    communicators.clear();
    collectives.close();
    messenger.clear();
    network.engine.clear();
    network.close();
    modex.close();
}

} // namespace weft
