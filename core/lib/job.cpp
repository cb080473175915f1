#include "job.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "coll/bell.hpp"
#include "coll/call.hpp"
#include "comm.hpp"
#include "diagnosis/control.hpp"
#include "diagnosis/report.hpp"
#include "dynamic/join.hpp"
#include "messages/memory.hpp"
#include "messages/protocol.hpp"
#include "peers/directory.hpp"
#include "progress.hpp"

namespace weft {
namespace {

/// The ranks that the launcher put on this host, or all of them if it does not say.
std::vector<uint32_t> neighbours(const weft_job_info &info) {
    std::vector<uint32_t> ranks;
    for (uint32_t rank = 0; rank < info.ranks; ++rank) {
        if (info.hosts == nullptr || info.hosts[rank] == info.hosts[info.rank]) {
            ranks.push_back(rank);
        }
    }
    return ranks;
}

/// A connection takes a descriptor, and the usual soft limit is far below the hard one.
void allow_descriptors(rlim_t wanted) {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= wanted) { return; }
    limit.rlim_cur = std::min(wanted, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

/// One card more than this process has CPUs shows whether its neighbours crowd them. Later cards, and
/// each communicator's first collective, complete the picture.
void sample_neighbours(const std::vector<uint32_t> &ranks) {
    const size_t cpus = count_cpus(job->card.cpus);
    if (ranks.size() <= cpus || engine.crowded) { return; }
    for (size_t i = 0; i <= cpus; ++i) {
        try {
            directory.find({job->card.name.job, ranks[i]}).card();
        } catch (const Error &) { // NOLINT(bugprone-empty-catch): a send to it will report this
        }
    }
}

void publish_card() {
    const weft_job_info &info = job->modex.info();
    const std::vector<uint32_t> here = neighbours(info);
    const bool mapped = info.hosts != nullptr || info.ranks == 1;
    job->census.survey(mapped ? here.size() : 1);
    job->count(job->card.name, job->card.machine, job->card.cpus);

    const bool one_host = mapped && here.size() == info.ranks && info.parent == nullptr &&
                          job->settings["HOST_ID"].text.empty();
    job->devices =
        open_devices(WEFT_SCOPE_PROCESS | WEFT_SCOPE_HOST | (one_host ? 0 : WEFT_SCOPE_NETWORK));
    for (const auto &device : job->devices) { job->card.endpoints.push_back(device->endpoint()); }
    engine.hot.reserve(job->devices.size());

    job->modex.put("card", encode(job->card));
    job->modex.start_fence();
    job->await_modex("init");
    job->modex.check(WEFT_ERR_LAUNCHER);
    sample_neighbours(here);
}

/// A link that came up late can end without a goodbye, so a death gets a moment to prove harmless.
bool fence_is_hopeless() {
    static Clock::time_point deadline = Clock::time_point::max();
    if (directory.casualty() == nullptr) { return false; }
    deadline = std::min(deadline, Clock::now() + std::chrono::milliseconds(500));
    return Clock::now() > deadline;
}

/// Waits for the job's other ranks, and says why if they do not all come.
std::optional<Error> last_fence() {
    if (directory.casualty() == nullptr) {
        job->modex.start_fence();
        job->await_modex("finalize", fence_is_hopeless);
        try {
            job->modex.check(WEFT_ERR_LAUNCHER);
            return std::nullopt;
        } catch (const Error &error) {
            if (directory.casualty() == nullptr) { return error; }
        }
    }
    return directory.casualty()->failure;
}

/// Returns only once nothing that this process sent can be lost.
std::optional<Error> take_leave() {
    const Activity leaving{.name = "finalize"};
    wait(leaving, [] { return !calls_running() && directory.all(&Peer::drained); });
    job->leaving = true;
    announce_departure();
    directory.for_each([](Peer &peer) { peer.say_goodbye(); });

    // Ranks of this job take their messages before they enter the fence. Other jobs may take longer.
    wait(leaving, [] { return !owes_other_jobs(); });
    std::optional<Error> failure = last_fence();
    directory.for_each([&](Peer &peer) {
        if (failure || peer.foreign()) { peer.hang_up(); }
    });
    wait(leaving,
         [] { return directory.all([](const Peer &peer) { return peer.dead || peer.settled(); }); });
    return failure;
}

void release_job() {
    free_communicators();
    close_coll_plugins();
    close_bell();
    close_ports();
    forget_messages();
    forget_memory();
    engine.hot.clear();
    job->devices.clear();
    directory.clear();
    job->modex.close();
    control::close();
    delete std::exchange(job, nullptr);
}

} // namespace

Job::Job()
    : settings(folder_of(reinterpret_cast<const void *>(&join_job))),
      catalog(settings, Catalog::Purpose::job), modex(catalog),
      card(survey_machine(settings["HOST_ID"].text)) {
    card.name = {fingerprint(modex.info().name), modex.info().rank};
    fill_random(card.secret.data(), card.secret.size());
}

void Job::count(weft_name name, uint64_t machine, std::string_view cpus) {
    if (machine != card.machine) { return; }
    census.add(name, cpus);
    engine.set_crowded(census.crowded());
}

void Job::expose() {
    for (const auto &device : devices) {
        device->expose();
        card.endpoints[device->index] = device->endpoint();
    }
}

void Job::await_modex(const char *activity, bool (*give_up)()) {
    const int fd = modex.info().fd;
    Activity waiting{.name = activity, .fd = fd, .polled = fd < 0, .patient = false};
    wait(waiting, [&] {
        waiting.polled = fd < 0 || directory.casualty() != nullptr;
        return modex.poll() || (give_up != nullptr && give_up());
    });
}

void join_job(bool threaded) {
    control::open();
    job = new Job;
    try {
        const weft_job_info &info = job->modex.info();
        Services::log_prefix = fmt::format("rank {}: ", info.rank);
        if (info.rank == 0) {
            for (const std::string &line : job->catalog.warnings(job->settings)) { print_line(line); }
        }
        allow_descriptors(2 * rlim_t{info.ranks} + 512);
        engine.configure(job->settings);
        Credit::configure(static_cast<uint64_t>(job->settings["UNEXPECTED_LIMIT"].number), info.ranks);
        make_first_communicators();
        publish_card();
        if (job->settings["REPORT"].number != 0 && info.rank == 0) { report_transports(); }
        if (info.parent != nullptr) { job->parent = &join_parent(info.parent); }
        control::say("joined");
        if (threaded) { engine.allow_threads(); }
    } catch (...) {
        // The modex stays open, so that the launcher sees this rank's exit as the failure that it is.
        [[gnu::used]] static Job *abandoned = nullptr;
        abandoned = std::exchange(job, nullptr);
        throw;
    }
}

void leave_job() {
    const std::optional<Error> failure = take_leave();
    if (job->settings["STATS"].number != 0) { report_traffic(); }
    release_job();
    if (failure) { throw Error(*failure); }
}

std::string describe(weft_name name, std::string_view host) {
    std::string text = fmt::format("rank {}", name.rank);
    if (name.job != job->card.name.job) { text += fmt::format(" of job {:x}", name.job); }
    return host.empty() ? text : fmt::format("{} on {}", text, host);
}

} // namespace weft
